//! The managed settings that outrank the file which `install --managed` writes. Claude Code uses
//! only its highest managed source, unless that source says to merge them.

use std::path::{Path, PathBuf};

use crate::{Account, trust::parse_json};

pub(super) const LINUX_DIR: &str = "/etc/claude-code";
const PROFILE: &str = "com.anthropic.claudecode.plist";

/// Where a file will be, if `install --managed --root` writes it below another directory.
pub(super) fn in_place(file: &Path) -> PathBuf {
    match (file.parent(), file.file_name()) {
        (Some(dir), Some(name)) if dir.ends_with(LINUX_DIR.trim_start_matches('/')) => {
            Path::new(LINUX_DIR).join(name)
        }
        _ => file.to_owned(),
    }
}

pub(super) fn outranked_by(root: &Path, account: Account<'_>) -> Option<PathBuf> {
    let profiles = root.join("Library/Managed Preferences");
    let user = (account.env)("SUDO_USER").or_else(|| (account.env)("USER"));
    // The host's copy of the server-managed settings, then the MDM profiles.
    let sources = [account.config_dir.join("remote-settings.json")]
        .into_iter()
        .chain(user.map(|user| profiles.join(user).join(PROFILE)))
        .chain([profiles.join(PROFILE)]);
    let is_empty = |text: &str| {
        let settings = parse_json(text).unwrap_or_default();
        text.trim().is_empty() || settings.as_object().is_some_and(|keys| keys.is_empty())
    };
    let (source, text) = sources
        .filter_map(|file| Some((file.clone(), account.disk.read(&file).ok()??)))
        .find(|(_, text)| !is_empty(text))?;
    // A profile may be binary, where strings still stand as plain text.
    let merges = text.contains("managedSourcesBehavior") && text.contains("merge");
    let calls_byleave = text.contains("byleave") && text.contains("PreToolUse");
    (!merges && !calls_byleave).then_some(source)
}
