//! Where pi's rule files are, and how to recognise them.

use std::sync::Arc;

use super::{Config, convert};
use crate::import::importer::{AgentRules, Format, Inputs, Match, ReadyPolicy, Rules, downcast};
use crate::import::{Conversion, Error, Importer, Locations, Origin, UserDir, outline::Outline};
use crate::import::{DefaultFiles, front_matter::FrontMatter};

const PACKAGE: &str = "pi-permission-system";
const KEYS: &str = "yoloMode shellTools commandEffects piInfrastructureReadPaths debugLog \
    permissionReviewLog authorizerChain promptTimeoutMs";
const SURFACES: &str = "path path_read path_write external_directory_read \
    external_directory_write secrets find ls mcp web_fetch web_search todo";

pub(crate) static IMPORTER: Importer = Importer {
    locations: Locations {
        user_dirs: &[UserDir { variable: "PI_CODING_AGENT_DIR", default: ".pi/agent", subdir: "" }],
        project_dir: ".pi",
        rule_dirs: &["agent", "agents"],
        package_dirs: &["extensions", PACKAGE],
        user_files: &["extensions/pi-permission-system/config.json", "agents/*.md"],
        project_files: &[".pi/extensions/pi-permission-system/config.json", ".pi/agents/*.md"],
        loose_file: None,
        default_files: Some(DefaultFiles {
            config: "extensions/pi-permission-system/config.json",
            agents_dir: "agents",
        }),
    },
    format: &PiFormat,
};

struct PiFormat;

impl Format for PiFormat {
    fn owns_dir(&self, dir: &str, _parent: Option<&str>) -> bool {
        dir == PACKAGE
    }

    fn recognise(&self, file: &Outline, _is_placed: bool) -> Option<Match> {
        if file.has_key(KEYS) || file.has_surface(SURFACES) {
            return Some(Match::UniqueKey);
        }
        // This format is also byleave's own.
        file.is_json().then_some(Match::Fallback)
    }

    fn read(&self, text: &str, _origin: Origin, is_placed: bool) -> Result<Arc<dyn Rules>, Error> {
        Ok(Arc::new(Config::read(text, is_placed)?))
    }

    fn agent_reader(&self) -> Option<fn(&FrontMatter, &str) -> AgentRules> {
        Some(|front, _path| Ok(Config::of_agent(front)?.map(|rules| Arc::new(rules) as _)))
    }

    fn convert(&self, inputs: &Inputs) -> Conversion {
        convert(&downcast(&inputs.own), inputs.is_default)
    }
}

impl Rules for Config {
    fn as_policy(&self) -> Option<ReadyPolicy<'_>> {
        let Self { text, file, notes } = self;
        Some(ReadyPolicy { text, file, notes, settings: self.settings() })
    }
}
