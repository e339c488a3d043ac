//! Allow rules that expose a secret.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Written;
use crate::file::SECRETS;
use crate::file::json::Fault;
use crate::rules::Rules;
use crate::rules::secrets::{Secrets, names_secret};
use crate::{Action, Layer, PolicyFile, STARTER, paths};

const OPENING: &[&str] = &["path", "path_read", "path_write", "read", "write", "edit", "grep"];

static STARTER_RULES: LazyLock<Rules> =
    LazyLock::new(|| compile(PolicyFile::parse(STARTER.as_bytes()).unwrap_or_default()));

fn compile(file: PolicyFile) -> Rules {
    Rules::compile(&[Layer { scope: String::new(), version: 0, file }])
}

pub(super) fn opened(file: &PolicyFile, written: &[Written]) -> Vec<Fault> {
    let rules = compile(file.clone());
    let secrets = if rules.secrets.has_files() { &rules.secrets } else { &STARTER_RULES.secrets };
    let on_paths = |action| {
        written.iter().filter(move |rule| rule.action == action && OPENING.contains(&rule.surface))
    };
    let denied = on_paths(Action::Deny).filter(|rule| secret_behind(secrets, rule).is_some());
    let denied = Vec::from_iter(denied);
    // A file with such denies of its own is in pi's style, where an exception is no surprise.
    if denied.is_empty() || rules.secrets.has_files() {
        return on_paths(Action::Allow).filter_map(|rule| by_name(secrets, rule)).collect();
    }
    let mut allows: HashMap<_, _> =
        on_paths(Action::Allow).map(|rule| ((rule.surface, rule.pattern), rule)).collect();
    let mut faults = Vec::new();
    for deny in denied {
        let example = example(deny.pattern);
        let spellings = [format!("./{example}"), example];
        let sets = rules.path.iter().filter(|set| set.surface.starts_with(deny.surface));
        for winner in sets.filter_map(|set| set.last(&spellings)).map(|rule| &rule.source) {
            let is_broad = !names_secret(&winner.pattern, deny.pattern);
            let key = (winner.surface.as_str(), winner.pattern.as_str());
            let Some(allow) = is_broad.then(|| allows.remove(&key)).flatten() else { continue };
            let message =
                format!("`{}` lifts the deny on the secret `{}`", allow.pattern, deny.pattern);
            let hint = format!("move that deny to `{SECRETS}`, where no broad allow lifts it");
            faults.push(Fault::new(allow.offset, message, hint));
        }
    }
    faults
}

fn by_name(secrets: &Secrets, allow: &Written) -> Option<Fault> {
    let secret = secret_behind(secrets, allow).filter(|it| names_secret(allow.pattern, it))?;
    let message = format!("`{}` lifts the deny on the secret `{secret}`", allow.pattern);
    let hint = format!("remove it or, if the file holds no secret, allow it under `{SECRETS}`");
    Some(Fault::new(allow.offset, message, hint))
}

/// The `secrets` pattern for a file that the rule matches.
fn secret_behind<'a>(secrets: &'a Secrets, rule: &Written) -> Option<&'a str> {
    let shortest = paths::expand_home(rule.pattern, "").replace('*', "");
    [example(rule.pattern), shortest].iter().find_map(|path| {
        let secret = secrets.of_file(Some(paths::basename(path)), &[path])?;
        Some(secret.rule.source.pattern.as_str())
    })
}

fn example(pattern: &str) -> String {
    paths::expand_home(pattern, "").replace(['*', '?'], "x")
}
