//! A confined command's environment.

use std::{collections::BTreeMap, env, ffi::OsString};

use super::tables::UNUSABLE_VARIABLES;
use crate::{launch::Launch, rules::Files};

/// Settings of git's that may hold a password.
const GIT_SIGN_INS: [&str; 3] = ["credential.", "http.", "url."];

pub struct Variables {
    pub kept: BTreeMap<OsString, OsString>,
    /// The names of those that the rules hide.
    pub hidden: Vec<String>,
}

impl Variables {
    /// This process's variables as `launch` changes them, without the secret ones and byleave's own.
    pub fn new(files: &Files, launch: &Launch, git_settings: Vec<(String, String)>) -> Self {
        let mut kept = BTreeMap::from_iter(env::vars_os());
        for (name, value) in launch.variables.clone() {
            match value {
                Some(value) => kept.insert(name, value),
                None => kept.remove(&name),
            };
        }
        let mut git = take_git_settings(&mut kept);
        let mut hidden = Vec::new();
        kept.retain(|name, value| {
            let name = name.to_string_lossy();
            let is_dropped = name.starts_with("BYLEAVE_") || UNUSABLE_VARIABLES.contains(&&*name);
            let is_hidden = !is_dropped && files.hides_variable(&name, &value.to_string_lossy());
            hidden.extend(is_hidden.then(|| name.into_owned()));
            !is_dropped && !is_hidden
        });
        kept.insert("TMPDIR".into(), "/tmp".into());
        // Its look for a newer npm would put a connection to a person.
        kept.insert("npm_config_update_notifier".into(), "false".into());

        // Upkeep would outlive a commit, and take the worktrees that it cannot see for deleted.
        let quiet = [("maintenance.auto", "false"), ("gc.auto", "0"), ("core.fsmonitor", "false")];
        git.extend(quiet.map(|(key, value)| (key.into(), value.into())));
        git.extend(git_settings.into_iter().map(|(key, value)| (key.into(), value.into())));
        kept.insert("GIT_CONFIG_COUNT".into(), git.len().to_string().into());
        for (number, (key, value)) in git.into_iter().enumerate() {
            kept.insert(format!("GIT_CONFIG_KEY_{number}").into(), key);
            kept.insert(format!("GIT_CONFIG_VALUE_{number}").into(), value);
        }
        Self { kept, hidden }
    }
}

fn take_git_settings(variables: &mut BTreeMap<OsString, OsString>) -> Vec<(OsString, OsString)> {
    let mut take = |name: String| variables.remove(&OsString::from(name));
    let mut pair = |number: usize| {
        take(format!("GIT_CONFIG_KEY_{number}")).zip(take(format!("GIT_CONFIG_VALUE_{number}")))
    };
    let is_sign_in = |key: &OsString| {
        GIT_SIGN_INS.iter().any(|start| key.to_string_lossy().to_lowercase().starts_with(start))
    };
    (0..).map_while(&mut pair).filter(|(key, _)| !is_sign_in(key)).collect()
}
