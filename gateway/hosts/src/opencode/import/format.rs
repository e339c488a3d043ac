//! Where OpenCode's rule files are, and how to recognise them.

use std::sync::Arc;

use super::{Config, convert};
use crate::import::front_matter::FrontMatter;
use crate::import::importer::{AgentRules, Format, Inputs, Match, Rules, downcast, without_bom};
use crate::import::{Conversion, Error, Importer, Locations, Origin, UserDir, outline::Outline};

const KEYS: &str = "agent mode tools provider plugin mcp model small_model default_agent \
    instructions autoupdate share formatter lsp theme keybinds";
const SURFACES: &str =
    "webfetch websearch codesearch glob list todowrite todoread doom_loop lsp question";
const EITHER: &str = "it could be pi's or OpenCode's, which read the same rules differently";

pub(crate) static IMPORTER: Importer = Importer {
    locations: Locations {
        user_dirs: &[
            UserDir { variable: "XDG_CONFIG_HOME", default: ".config", subdir: "opencode" },
            UserDir { variable: "OPENCODE_CONFIG_DIR", default: ".opencode", subdir: "" },
        ],
        project_dir: ".opencode",
        rule_dirs: &["agent", "agents", "mode", "modes"],
        package_dirs: &[],
        user_files: &[
            "config.json",
            "opencode.json",
            "opencode.jsonc",
            "agent/*.md",
            "agents/*.md",
        ],
        project_files: &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
            ".opencode/agent/*.md",
            ".opencode/agents/*.md",
        ],
        loose_file: Some("opencode"),
        default_files: None,
    },
    format: &OpenCodeFormat,
};

struct OpenCodeFormat;

impl Format for OpenCodeFormat {
    fn owns_name(&self, name: &str) -> bool {
        matches!(name, "opencode.json" | "opencode.jsonc")
    }

    fn owns_dir(&self, dir: &str, parent: Option<&str>) -> bool {
        dir == "opencode" && matches!(parent, Some(".config" | "etc"))
    }

    fn recognise(&self, file: &Outline, is_placed: bool) -> Option<Match> {
        // Here `edit` also covers `write`, which pi would leave to the fallback.
        let leaves_writes_open = file.action("*") == Some("allow")
            && file.action("edit").is_some_and(|action| action != "allow")
            && file.action("write").is_none();
        if file.is_json() && (is_placed || file.schema.contains("opencode.ai")) {
            Some(Match::Certain)
        } else if file.has_key(KEYS) && file.has_key("permission") {
            Some(Match::CommonKey)
        } else if file.has_key(KEYS) {
            Some(Match::Ambiguous("it has no `permission`"))
        } else {
            (file.has_surface(SURFACES) || leaves_writes_open).then_some(Match::Ambiguous(EITHER))
        }
    }

    fn recognises_agent(&self, front: &FrontMatter) -> bool {
        front.has("mode")
    }

    fn read(&self, text: &str, origin: Origin, _is_placed: bool) -> Result<Arc<dyn Rules>, Error> {
        Ok(Arc::new(Config::read(without_bom(text), origin.path)?))
    }

    fn agent_reader(&self) -> Option<fn(&FrontMatter, &str) -> AgentRules> {
        Some(|front, path| Ok(Config::of_agent(front, path)?.map(|rules| Arc::new(rules) as _)))
    }

    fn convert(&self, inputs: &Inputs) -> Conversion {
        convert(&downcast(&inputs.wider), &downcast(&inputs.own))
    }
}

impl Rules for Config {
    fn by_agent(&self) -> Vec<(String, Arc<dyn Rules>)> {
        self.agents().map(|(name, rules)| (name, Arc::new(rules) as _)).collect()
    }
}
