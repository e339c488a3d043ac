//! Where Claude Code's rule files are, and how to recognise them.

use std::sync::Arc;

use super::{Place, Settings, convert};
use crate::import::importer::{Format, Inputs, Match, Rules, downcast, without_bom};
use crate::import::{Conversion, Error, Importer, Locations, Origin, UserDir, outline::Outline};
use crate::{Host, claude_code::ClaudeCode};

pub(crate) static IMPORTER: Importer = Importer {
    locations: Locations {
        user_dirs: &[UserDir { variable: "CLAUDE_CONFIG_DIR", default: ".claude", subdir: "" }],
        project_dir: ".claude",
        rule_dirs: &["agents", "rules"],
        package_dirs: &[],
        user_files: &["settings.json"],
        project_files: &[".claude/settings.json", ".claude/settings.local.json"],
        loose_file: None,
        default_files: None,
    },
    format: &ClaudeCodeFormat,
};

struct ClaudeCodeFormat;

impl Format for ClaudeCodeFormat {
    fn recognise(&self, file: &Outline, _is_placed: bool) -> Option<Match> {
        let is_settings = file.path.ends_with("settings.json") && !file.has_key("permission");
        (file.is_json() && (file.has_key("permissions") || is_settings)).then_some(Match::Typical)
    }

    fn read(&self, text: &str, origin: Origin, _is_placed: bool) -> Result<Arc<dyn Rules>, Error> {
        Ok(Arc::new(Settings::read(without_bom(text), &pattern_root(origin))?))
    }

    fn convert(&self, inputs: &Inputs) -> Conversion {
        let place = Place { is_default: inputs.is_default, shared: inputs.is_shared };
        convert(&downcast(&inputs.wider), &downcast(&inputs.own), place)
    }
}

impl Rules for Settings {}

/// Where a file's `/path` patterns start: `.` for a project's file, and its own directory for a
/// user's.
fn pattern_root(origin: Origin) -> String {
    let (Some(dir), Some(home)) = (origin.dir, origin.home) else { return ".".to_owned() };
    // A second account's directory is named like `~/.claude-work`.
    let is_account = dir.parent() == Some(home)
        && dir.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".claude"));
    match dir.strip_prefix(home) {
        _ if !is_account && origin.placed != Some(&ClaudeCode as &dyn Host) => ".".to_owned(),
        Ok(rest) => format!("~/{}", rest.display()),
        Err(_) => dir.display().to_string(),
    }
}
