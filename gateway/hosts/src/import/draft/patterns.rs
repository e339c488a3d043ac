//! How two patterns relate, and how other hosts' path patterns are anchored.

use byleave_policy::syntax::{HostPattern, NETWORK, paths, wildcard};

/// A final ` *` is optional, so such a pattern has two forms.
fn forms(pattern: &str) -> impl Iterator<Item = &str> {
    let pattern = pattern.trim_end();
    [pattern].into_iter().chain(pattern.strip_suffix(" *"))
}

/// Whether `wider` surely matches every value that `narrower` does.
pub(crate) fn includes(wider: &str, narrower: &str) -> bool {
    // Read as a value, a `*` is one character, which a `?` must not be taken to cover.
    let comparable = !(wider.contains('?') && narrower.contains('*'));
    wider == narrower
        || (comparable && forms(narrower).all(|form| wildcard::matches(wider.trim_end(), form)))
}

pub(crate) fn same(left: &str, right: &str) -> bool {
    includes(left, right) && includes(right, left)
}

/// Whether one value may match both patterns.
pub(crate) fn overlap(surface: &str, left: &str, right: &str) -> bool {
    let meet = |left: &str, right: &str| {
        forms(left).any(|left| forms(right).any(|right| share_a_value(left, right)))
    };
    if matches!(surface, "bash" | "skill") {
        return meet(left, right);
    }
    if surface == NETWORK {
        let spelt = |text| HostPattern::parse(text).map_or("*".to_owned(), |it| it.to_string());
        return meet(&spelt(left), &spelt(right));
    }
    if surface == "mcp" {
        let spelt = |name: &str| match name.contains([':', '*']) {
            true => name.replace([':', '-'], "_"),
            false => format!("*{}*", name.replace('-', "_")),
        };
        return meet(&spelt(left), &spelt(right));
    }
    // The project and the home may be anywhere, so one path has a spelling from each.
    match (anchored(left), anchored(right)) {
        ((one, left), (other, right)) if one == other => meet(left, right),
        ((_, left), (_, right)) => meet(&format!("*{left}"), &format!("*{right}")),
    }
}

/// Where a path pattern starts, and the rest of it.
fn anchored(pattern: &str) -> (char, &str) {
    match paths::after_home(pattern) {
        Some(rest) => ('~', rest.trim_start_matches('/')),
        None if pattern.starts_with('/') => ('/', pattern),
        None => ('.', pattern.trim_start_matches("./")),
    }
}

fn share_a_value(left: &str, right: &str) -> bool {
    let fit = |(left, right): (char, char)| left == right || left == '?' || right == '?';
    match (left.contains('*'), right.contains('*')) {
        // The stars can take up whatever the other has in the middle, so only the ends can differ.
        (true, true) => {
            let no_star = |(left, right): &(char, char)| *left != '*' && *right != '*';
            left.chars().zip(right.chars()).take_while(no_star).all(fit)
                && left.chars().rev().zip(right.chars().rev()).take_while(no_star).all(fit)
        }
        (false, false) => {
            left.chars().count() == right.chars().count()
                && left.chars().zip(right.chars()).all(fit)
        }
        (true, false) => wildcard::matches(left, right) || right.contains('?'),
        (false, true) => share_a_value(right, left),
    }
}

/// The patterns for one that a host matches against the path from the project's root.
pub(crate) fn from_project(pattern: &str) -> Vec<String> {
    match pattern.trim_start_matches('*') {
        _ if pattern.starts_with("../") || pattern.starts_with("./") => vec![pattern.to_owned()],
        rest if rest == pattern => vec![format!("./{pattern}")],
        "" => vec!["*".to_owned()],
        ending if !ending.contains(['*', '?', '/']) => vec![format!("*{ending}")],
        // Left open, it would also match the directories above the project.
        rest => vec![format!("./*{rest}"), format!("../*{rest}")],
    }
}
