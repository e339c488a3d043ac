//! Where Gemini CLI's rule files are, and how to recognise them.

use std::sync::Arc;

use super::{Policy, convert};
use crate::import::importer::{Format, Inputs, Match, Rules, downcast, without_bom};
use crate::import::{Conversion, Error, Importer, Locations, Origin, UserDir, outline::Outline};

pub(crate) static IMPORTER: Importer = Importer {
    locations: Locations {
        user_dirs: &[UserDir { variable: "GEMINI_CLI_HOME", default: "", subdir: ".gemini" }],
        project_dir: ".gemini",
        rule_dirs: &["policies"],
        package_dirs: &[],
        user_files: &[".gemini/policies/*.toml"],
        // The host ignores a project's policies.
        project_files: &[],
        loose_file: None,
        default_files: None,
    },
    format: &GeminiCliFormat,
};

struct GeminiCliFormat;

impl Format for GeminiCliFormat {
    fn recognise(&self, file: &Outline, _is_placed: bool) -> Option<Match> {
        if file.has_statement("[[rule]]") {
            return Some(Match::Certain);
        }
        (!file.is_json() && file.path.ends_with(".toml")).then_some(Match::Typical)
    }

    fn read(&self, text: &str, origin: Origin, _is_placed: bool) -> Result<Arc<dyn Rules>, Error> {
        Ok(Arc::new(Policy::read(without_bom(text), origin)?))
    }

    fn convert(&self, inputs: &Inputs) -> Conversion {
        convert(&downcast(&inputs.wider), &downcast(&inputs.own))
    }
}

impl Rules for Policy {
    fn by_agent(&self) -> Vec<(String, Arc<dyn Rules>)> {
        self.agents().map(|(name, rules)| (name, Arc::new(rules) as _)).collect()
    }
}
