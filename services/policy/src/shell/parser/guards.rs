//! Text that shuck would misread, or be slow on.

/// shuck searches to the end of the text for each bracket left open, which takes quadratic time.
/// Quoting is ignored here, so the bound is far above what any ordinary text reaches.
pub(super) fn is_far_too_deep(text: &str) -> bool {
    const MAX_OPEN: usize = 5 * crate::MAX_NESTING;
    text.len() > MAX_OPEN
        && [(b'(', b')'), (b'{', b'}'), (b'[', b']')].into_iter().any(|(opener, closer)| {
            let mut open = 0_usize;
            text.bytes().any(|byte| {
                open = (open + usize::from(byte == opener))
                    .saturating_sub(usize::from(byte == closer));
                open > MAX_OPEN
            })
        })
}

/// Shells drop a NUL or stop at it, unlike shuck, which also reads a line again for each
/// here-document that it opens.
pub(super) fn is_unparsable(text: &str) -> bool {
    const MAX_HEREDOCS: usize = 100;
    text.contains('\0') || text.lines().any(|line| line.matches("<<").count() > MAX_HEREDOCS)
}

/// shuck finds the end of an array by counting brackets, and bash by reading its words.
pub(super) fn is_plain_array(text: &str) -> bool {
    let count = |needle: &str| text.matches(needle).count();
    count("{") == count("}")
        && count("(") == count(")")
        && count("(") <= 1 + count("$(") + count("((")
        && !text.contains("<<")
}
