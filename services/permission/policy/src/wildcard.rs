//! The pattern language: `*` is any text, `?` is one character, and a final ` *` is optional.

/// Whether `pattern` covers the whole of `value`.
pub fn matches(pattern: &str, value: &str) -> bool {
    covers(pattern, value) || pattern.strip_suffix(" *").is_some_and(|stem| covers(stem, value))
}

/// Whether `pattern` matches every value.
pub fn is_catch_all(pattern: &str) -> bool {
    pattern.bytes().all(|byte| byte == b'*')
}

/// Whether `wider` surely matches every value that `pattern` does.
pub(crate) fn includes(wider: &str, pattern: &str) -> bool {
    // Read as a value, the pattern's `*` is one character, which a `?` must not be taken to cover.
    let comparable = !(wider.contains('?') && pattern.contains('*'));
    let mut forms = [pattern].into_iter().chain(pattern.strip_suffix(" *"));
    wider == pattern || (comparable && forms.all(|form| matches(wider, form)))
}

/// The runs of plain text that every matching value holds.
pub(crate) fn literals(pattern: &str) -> impl Iterator<Item = &str> {
    let stem = pattern.strip_suffix(" *").unwrap_or(pattern);
    stem.split(['*', '?']).filter(|literal| !literal.is_empty())
}

/// The first and last segments are anchored; taking each other one leftmost needs no backtracking.
fn covers(pattern: &str, value: &str) -> bool {
    let (mut wanted, mut rest) = (pattern.chars(), value.chars());
    loop {
        match wanted.next() {
            None => return rest.as_str().is_empty(),
            Some('*') => break,
            Some(next) if fits(next, rest.next()) => {}
            Some(_) => return false,
        }
    }
    loop {
        match wanted.next_back() {
            None => return true,
            Some('*') => break,
            Some(last) if fits(last, rest.next_back()) => {}
            Some(_) => return false,
        }
    }
    wanted.as_str().split('*').try_fold(rest.as_str(), after_first).is_some()
}

fn strip_start<'a>(segment: &str, value: &'a str) -> Option<&'a str> {
    let mut rest = value.chars();
    let same = segment.chars().all(|wanted| fits(wanted, rest.next()));
    same.then_some(rest.as_str())
}

fn fits(wanted: char, found: Option<char>) -> bool {
    found.is_some_and(|found| wanted == '?' || wanted == found)
}

fn after_first<'a>(value: &'a str, segment: &str) -> Option<&'a str> {
    if segment.contains('?') {
        value.char_indices().find_map(|(start, _)| strip_start(segment, value.get(start..)?))
    } else {
        // Most values do not hold it, which is quicker to learn than where it is.
        value.contains(segment).then(|| value.split_once(segment))?.map(|(_, rest)| rest)
    }
}
