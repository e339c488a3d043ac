//! The specifier of a `Read(…)` or `Edit(…)` rule: a gitignore pattern with an anchor.

use crate::import::Loss;
use byleave_policy::syntax::paths;

/// Each `**` doubles the patterns.
const MAX_DOUBLE_STARS: usize = 4;

/// What an allow matches: `patterns` less `excess`.
pub(super) struct Allowed {
    pub patterns: Vec<String>,
    /// What `patterns` match only because a `*` or `?` here also matches a slash.
    pub excess: Vec<String>,
}

/// Patterns for an allow, which match no more than the specifier.
pub(super) fn allowing(specifier: &str, root: &str) -> Result<Allowed, Loss> {
    let plain = specifier.replace("\\[", "").replace("\\]", "");
    if plain.contains(['[', '\\']) {
        return Err(Loss::LeftOut("a policy's patterns have no classes and no escapes"));
    }
    let specifier = specifier.replace('\\', "");
    let (anchor, mut segments) = split(&specifier, root);
    if !specifier.contains('/') {
        segments.insert(0, "**");
    }
    let climbs = segments.iter().take_while(|segment| **segment == "..").count();
    if climbs > 0 && segments.get(climbs).is_none_or(|segment| *segment == "**") {
        return Err(Loss::LeftOut("it would match every directory above; give an absolute path"));
    }
    if segments.iter().filter(|segment| **segment == "**").count() > MAX_DOUBLE_STARS {
        return Err(Loss::LeftOut("it has too many **"));
    }
    let mut excess = Vec::new();
    for (index, crossing) in crossings(&segments) {
        let mut segments: Vec<&str> = segments.clone();
        segments.splice(index..=index, [crossing.as_str()]);
        excess.extend(spell(anchor, &segments));
    }
    let mut patterns = spell(anchor, &segments);
    // What matches a directory matches all that is in it.
    if segments.last().is_some_and(|name| !name.contains(['*', '?', '.'])) {
        patterns.extend(spell(anchor, &[&segments[..], &["**"]].concat()));
    }
    Ok(Allowed { patterns: with_real_tmp(patterns), excess: with_real_tmp(excess) })
}

/// Each segment with a wildcard, once for each way in which that could take in a slash.
fn crossings(segments: &[&str]) -> Vec<(usize, String)> {
    let is_deep = |index: Option<usize>| index.and_then(|index| segments.get(index)) == Some(&"**");
    let mut crossings = Vec::new();
    for (index, segment) in segments.iter().enumerate().filter(|(_, segment)| **segment != "**") {
        let segment = segment.replace("**", "*");
        for (at, wildcard) in segment.match_indices(['*', '?']) {
            let (Some(before), Some(after)) = (segment.get(..at), segment.get(at + 1..)) else {
                continue;
            };
            // Next to a `**` or at the end, a `*` may as well cross directories.
            let is_harmless = wildcard == "*"
                && ((before.is_empty() && is_deep(index.checked_sub(1)))
                    || (after.is_empty()
                        && (is_deep(Some(index + 1)) || index + 1 == segments.len())));
            if !is_harmless {
                let slash = if wildcard == "*" { "*/*" } else { "/" };
                crossings.push((index, format!("{before}{slash}{after}")));
            }
        }
    }
    crossings
}

/// An allow must match where a path leads, and on macOS `/tmp` is a link.
fn with_real_tmp(mut patterns: Vec<String>) -> Vec<String> {
    let linked = patterns.iter().filter(|pattern| paths::below("/tmp", pattern).is_some());
    let real: Vec<_> = linked.map(|pattern| format!("/private{pattern}")).collect();
    patterns.extend(real);
    patterns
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
    Ok(with_real_tmp(vec![format!("{}/*", path.trim_end_matches('/')), path]))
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
