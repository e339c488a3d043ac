//! The specifier of a `Read(…)` or `Edit(…)` rule: a gitignore pattern with an anchor.

use super::Loss;
use crate::paths;

/// Each `**` doubles the patterns.
const MAX_DOUBLE_STARS: usize = 4;

/// Patterns for an allow, which match no more than the specifier.
pub(super) fn allowing(specifier: &str, root: &str) -> Result<Vec<String>, Loss> {
    let (anchor, mut segments) = split(specifier, root);
    if !specifier.contains('/') {
        segments.insert(0, "**");
    }
    let mut deep = false;
    for segment in &segments {
        // After `**/`, a leading `*` may as well cross directories.
        let rest = if deep { segment.trim_start_matches('*') } else { segment };
        deep = *segment == "**";
        if !deep && rest.contains(['*', '?', '[', '\\']) {
            return Err(Loss::LeftOut(
                "only ** has a match here, where * also crosses directories",
            ));
        }
    }
    let climbs = segments.iter().take_while(|segment| **segment == "..").count();
    if climbs > 0 && segments.get(climbs).is_none_or(|segment| *segment == "**") {
        return Err(Loss::LeftOut("it would match every directory above; give an absolute path"));
    }
    if segments.iter().filter(|segment| **segment == "**").count() > MAX_DOUBLE_STARS {
        return Err(Loss::LeftOut("it has too many **"));
    }
    Ok(spell(anchor, &segments))
}

/// Patterns for a deny or ask, which match no less.
pub(super) fn restricting(specifier: &str, root: &str) -> Vec<String> {
    let plain = without_classes(specifier);
    let (anchor, mut segments) = split(&plain, root);
    // A lone name matches at any depth.
    if !plain.starts_with(['/', '~']) && matches!(segments.as_slice(), [_] | [_, "**"]) {
        segments.insert(0, "**");
    }
    let mut patterns = spell(anchor, &segments);
    // `/etc/x` starts from the settings' root, but is often meant as an absolute path.
    if plain.starts_with('/')
        && !plain.starts_with("//")
        && segments.iter().any(|s| !s.contains('*'))
    {
        patterns.extend(spell("", &segments));
    }
    // What matches a directory matches all that is in it.
    let names = patterns.iter().filter(|pattern| !pattern.ends_with('*'));
    let contents: Vec<_> = names.map(|name| format!("{name}/*")).collect();
    patterns.extend(contents);
    patterns
}

/// Patterns for an entry of `additionalDirectories`, which is a plain path.
pub(super) fn directory(path: &str) -> Result<Vec<String>, Loss> {
    let path = paths::normalise(path);
    if path.contains(['*', '?', '\\']) || path.split('/').all(|segment| segment == "..") {
        return Err(Loss::LeftOut("it would match other directories; give an absolute path"));
    }
    Ok(vec![format!("{}/*", path.trim_end_matches('/')), path])
}

fn split<'a>(specifier: &'a str, root: &'a str) -> (&'a str, Vec<&'a str>) {
    let anchors = [("//", ""), ("~/", "~"), ("/", root)].into_iter();
    let mut anchored = anchors.filter_map(|(mark, to)| Some((to, specifier.strip_prefix(mark)?)));
    let (anchor, rest) = anchored.next().unwrap_or((".", specifier));
    let mut segments: Vec<_> = rest.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if specifier.ends_with('/') || segments.is_empty() {
        segments.push("**");
    }
    segments.dedup_by(|left, right| *left == "**" && *right == "**");
    (anchor, segments)
}

/// `a/**/b` is `a/b` or `a/*/b`.
fn spell(anchor: &str, segments: &[&str]) -> Vec<String> {
    let mut patterns = vec![anchor.to_owned()];
    let mut rest = segments.iter().peekable();
    while let Some(&segment) = rest.next() {
        let endings = match (segment, rest.peek()) {
            ("**", Some(next)) if next.starts_with('*') => continue,
            ("**", Some(_)) if patterns.len() < 1 << MAX_DOUBLE_STARS => {
                vec![String::new(), "/*".into()]
            }
            ("**", Some(_)) => vec!["*".into()],
            _ => vec![format!("/{}", segment.replace("**", "*"))],
        };
        let extend =
            |start: &String| endings.iter().map(|end| format!("{start}{end}")).collect::<Vec<_>>();
        patterns = patterns.iter().flat_map(extend).collect();
    }
    let tidy = |pattern: String| {
        pattern.strip_prefix("./../").map(|up| format!("../{up}")).unwrap_or(pattern)
    };
    patterns.into_iter().map(tidy).collect()
}

/// Takes escapes off, and lets `*` stand for a class or braces, read literally or not.
fn without_classes(specifier: &str) -> String {
    let (mut plain, mut rest) = (String::new(), specifier.chars());
    while let Some(next) = rest.next() {
        let close = if next == '[' { ']' } else { '}' };
        match (next, rest.as_str().split_once(close)) {
            ('\\', _) => plain.extend(rest.next()),
            ('[' | '{', Some((_, after))) => {
                plain.push_str("?*");
                rest = after.chars();
            }
            _ => plain.push(next),
        }
    }
    plain
}
