//! The `secrets` surface. It is evaluated apart, so that no broad allow elsewhere overrides it.

use std::sync::Arc;

use super::lookalikes::fold;
use super::{Index, Rule};
use crate::{Action, paths, wildcard};

#[derive(Debug, Clone)]
pub(crate) struct SecretRule {
    pub rule: Arc<Rule>,
    pub unless_tracked: bool,
}

#[derive(Debug)]
pub(crate) struct Secrets {
    /// Patterns without a slash, which match a file's name in any directory.
    names: Index<SecretRule>,
    paths: Index<SecretRule>,
    /// Patterns such as `$NPM_*`, without their dollar sign.
    variables: Index<SecretRule>,
    pub restricts_variables: bool,
}

/// The pattern for variables' names, if this is one.
pub(crate) fn variable_pattern(pattern: &str) -> Option<&str> {
    pattern.strip_prefix('$').filter(|name| !name.contains('/'))
}

impl Secrets {
    pub fn compile(rules: &[SecretRule]) -> Self {
        let (mut names, mut by_path, mut variables) = (Vec::new(), Vec::new(), Vec::new());
        for secret in rules {
            let pattern = &secret.rule.source.pattern;
            let (list, pattern) = match variable_pattern(pattern) {
                Some(name) => (&mut variables, name.to_owned()),
                None if pattern.contains('/') => (&mut by_path, paths::expand_home(pattern, "")),
                None => (&mut names, pattern.clone()),
            };
            list.push((fold(&pattern).into_owned(), secret.clone()));
        }
        Self {
            restricts_variables: variables.iter().any(|(_, it)| it.rule.action != Action::Allow),
            names: Index::from_iter(names),
            paths: Index::from_iter(by_path),
            variables: Index::from_iter(variables),
        }
    }

    pub fn has_files(&self) -> bool {
        !(self.names.is_empty() && self.paths.is_empty())
    }

    /// The rule that makes a path a secret. A directory has no `name`, since it holds no content.
    pub fn of_file(
        &self,
        name: Option<&str>,
        spellings: &[impl AsRef<str>],
    ) -> Option<&SecretRule> {
        let by_name = name.and_then(|name| self.names.last(&fold(name)));
        let by_path = spellings.iter().filter_map(|path| self.paths.last(&fold(path.as_ref())));
        let last = by_path.chain(by_name).max_by_key(|secret| secret.rule.order);
        last.filter(|secret| secret.rule.action != Action::Allow)
    }

    pub fn of_variable(&self, name: &str) -> Option<&Rule> {
        self.variables.last(&fold(name)).map(|secret| secret.rule.as_ref())
    }
}

/// Whether a pattern of another surface names the secret, as `.env` and `fixtures/*.env` do and
/// `./*` does not.
pub fn names_secret(pattern: &str, secret: &str) -> bool {
    let (name, secret_name) = (paths::basename(pattern), paths::basename(secret));
    let spelt_out = name.replace(['*', '?'], "");
    if wildcard::is_catch_all(secret_name) {
        return spelt_out == name
            || paths::expand_home(pattern, "") == paths::expand_home(secret, "");
    }
    spelt_out == name || wildcard::matches(&fold(secret_name), &fold(&spelt_out))
}
