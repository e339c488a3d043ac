//! Where Codex's rule files are, and how to recognise them.

use std::sync::Arc;

use super::{RulesFile, convert};
use crate::import::importer::{Format, Inputs, Match, Rules, downcast, without_bom};
use crate::import::{Conversion, Error, Importer, Locations, Origin, UserDir, outline::Outline};

pub(crate) static IMPORTER: Importer = Importer {
    locations: Locations {
        user_dirs: &[UserDir { variable: "CODEX_HOME", default: ".codex", subdir: "" }],
        project_dir: ".codex",
        rule_dirs: &["rules"],
        package_dirs: &[],
        user_files: &["rules/*.rules"],
        project_files: &[".codex/rules/*.rules"],
        loose_file: None,
        default_files: None,
    },
    format: &CodexFormat,
};

struct CodexFormat;

impl Format for CodexFormat {
    fn owns_name(&self, name: &str) -> bool {
        name.ends_with(".rules")
    }

    fn recognise(&self, file: &Outline, _is_placed: bool) -> Option<Match> {
        (file.has_statement("prefix_rule(") || file.has_statement("network_rule("))
            .then_some(Match::Certain)
    }

    fn read(&self, text: &str, origin: Origin, _is_placed: bool) -> Result<Arc<dyn Rules>, Error> {
        Ok(Arc::new(RulesFile::read(without_bom(text), origin.path)?))
    }

    fn convert(&self, inputs: &Inputs) -> Conversion {
        convert(&downcast(&inputs.wider), &downcast(&inputs.own))
    }
}

impl Rules for RulesFile {}
