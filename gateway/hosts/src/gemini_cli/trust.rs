//! Gemini CLI's folder trust. Headless, it starts in an untrusted folder only with `--skip-trust`,
//! which leaves out the project's settings but loads its env file.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::json;

use crate::{Account, Folder, Invocation, Launch, LaunchError};

const VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";
const LIST_VARIABLE: &str = "GEMINI_CLI_TRUSTED_FOLDERS_PATH";
const SETTINGS: &str = ".gemini/settings.json";

/// The longest rule that covers the folder decides.
pub(super) fn trusts(folder: &Folder, account: Account<'_>) -> bool {
    let Account { config_dir, env, disk } = account;
    match env(VARIABLE).as_deref() {
        Some("true") => return true,
        Some("false") => return false,
        _ => {}
    }
    let settings = disk.json(&config_dir.join(SETTINGS));
    if settings.pointer("/security/folderTrust/enabled") == Some(&json!(false)) {
        return true;
    }
    let file = env(LIST_VARIABLE).map(PathBuf::from);
    let rules = disk.json(&file.unwrap_or_else(|| config_dir.join(".gemini/trustedFolders.json")));
    let covering = rules.as_object().into_iter().flatten().filter(|(path, level)| {
        let path = Path::new(path);
        let covered = if *level == "TRUST_PARENT" { path.parent() } else { Some(path) };
        covered.is_some_and(|covered| covered.is_absolute() && folder.dir.starts_with(covered))
    });
    let longest = covering.max_by_key(|(path, _)| path.len());
    longest.is_some_and(|(_, level)| level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}

pub(super) fn apply(launch: &Launch<'_>, turn: &mut Invocation) -> Result<(), LaunchError> {
    if launch.trusted {
        turn.env.push((VARIABLE.into(), "true".into()));
        return Ok(());
    }
    turn.push(&["--skip-trust"]);
    // The person's list may cover the place where worktrees are made, so the host gets none.
    let no_list = launch.scratch.join("trustedFolders.json");
    turn.env.push((LIST_VARIABLE.into(), no_list.to_string_lossy().into_owned()));
    let settings = launch.cwd.join(SETTINGS);
    if launch.found(&[SETTINGS]).contains(&settings) {
        // The host starts itself again inside its sandbox, and by then trusts the folder.
        if is_sandboxed(launch) {
            return Err(LaunchError::Untrusted(settings));
        }
        turn.skipped.push(settings);
    }
    // No flag leaves an env file out, but it never replaces a variable that is set, even to nothing.
    let above = Launch { root: None, ..*launch };
    for file in above.found(&[".gemini/.env", ".env"]) {
        let text = launch.disk.read(&file).map_err(|_| LaunchError::Untrusted(file.clone()))?;
        let Some(text) = text else { continue };
        let unset = variables(&text).into_iter().filter(|name| (launch.env)(name).is_none());
        turn.blank.extend(unset.map(str::to_owned));
        turn.skipped.push(file);
    }
    Ok(())
}

fn is_sandboxed(launch: &Launch<'_>) -> bool {
    let own = launch.disk.json(&launch.config_dir.join(SETTINGS));
    own.pointer("/tools/sandbox").is_some_and(|sandbox| sandbox != false)
        || (launch.env)("GEMINI_SANDBOX").is_some_and(|value| value != "false" && value != "0")
        || launch.extra_args.iter().any(|arg| arg == "-s" || arg.starts_with("--sandbox"))
}

/// Every name that the host's dotenv reader could find in a file.
fn variables(text: &str) -> BTreeSet<&str> {
    let is_break = |c| matches!(c, '\n' | '\r' | '\u{2028}' | '\u{2029}');
    let is_space = |c: char| c.is_whitespace() || c == '\u{feff}';
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let lines = text.split(is_break).map(|line| line.trim_matches(is_space));
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    let following = lines.iter().skip(1).chain([&""]);
    let mut names = BTreeSet::new();
    for (line, next) in lines.iter().zip(following) {
        let exported = line.strip_prefix("export").filter(|rest| rest.starts_with(is_space));
        for start in [*line].into_iter().chain(exported) {
            let start = start.trim_start_matches(is_space);
            let (name, rest) =
                start.split_at(start.find(|c| !is_in_name(c)).unwrap_or(start.len()));
            // The `=` may stand on a later line.
            let rest = if rest.is_empty() { next } else { rest.trim_start_matches(is_space) };
            if !name.is_empty() && rest.starts_with(['=', ':']) {
                names.insert(name);
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_of_a_variable_is_found_and_no_value() {
        let text =
            "\u{feff}A=1\r\n  export B = 'x=y'\rC: 3\n# D=4\nE\n\n=5\u{2028}F.g=6\nexport\nH=\nI";
        assert_eq!(Vec::from_iter(super::variables(text)), ["A", "B", "C", "E", "F.g", "H"]);
    }
}
