//! The pattern language: `*` is any text, `?` is one character, and a final ` *` is optional.

/// Whether `pattern` covers the whole of `value`.
pub(crate) fn matches(pattern: &str, value: &str) -> bool {
    covers(pattern, value) || pattern.strip_suffix(" *").is_some_and(|stem| covers(stem, value))
}

pub(crate) fn is_catch_all(pattern: &str) -> bool {
    pattern.bytes().all(|byte| byte == b'*')
}

/// The runs of plain text that every matching value holds.
pub(super) fn literals(pattern: &str) -> impl Iterator<Item = &str> {
    let stem = pattern.strip_suffix(" *").unwrap_or(pattern);
    stem.split(['*', '?']).filter(|literal| !literal.is_empty())
}

/// The first and last segments are anchored; taking each other one leftmost needs no backtracking.
fn covers(pattern: &str, value: &str) -> bool {
    let mut segments = pattern.split('*');
    let Some(rest) = segments.next().and_then(|first| strip_start(first, value)) else {
        return false;
    };
    let Some(last) = segments.next_back() else { return rest.is_empty() };
    strip_end(last, rest).and_then(|rest| segments.try_fold(rest, after_first)).is_some()
}

fn strip_start<'a>(segment: &str, value: &'a str) -> Option<&'a str> {
    let mut rest = value.chars();
    let same = segment.chars().all(|wanted| fits(wanted, rest.next()));
    same.then_some(rest.as_str())
}

fn strip_end<'a>(segment: &str, value: &'a str) -> Option<&'a str> {
    let mut rest = value.chars();
    let same = segment.chars().rev().all(|wanted| fits(wanted, rest.next_back()));
    same.then_some(rest.as_str())
}

fn fits(wanted: char, found: Option<char>) -> bool {
    found.is_some_and(|found| wanted == '?' || wanted == found)
}

fn after_first<'a>(value: &'a str, segment: &str) -> Option<&'a str> {
    if segment.contains('?') {
        value.char_indices().find_map(|(start, _)| strip_start(segment, value.get(start..)?))
    } else {
        value.split_once(segment).map(|(_, rest)| rest)
    }
}
