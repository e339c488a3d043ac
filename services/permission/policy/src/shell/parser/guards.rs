//! Text that shuck would misread, or be slow on.

/// shuck searches to the end of the text for each bracket left open, which takes quadratic time.
/// Quoting is only guessed at here, so what seems quoted has a bound too, on that product.
pub(super) fn is_far_too_deep(text: &str) -> bool {
    const MAX_OPEN: usize = 5 * crate::MAX_NESTING;
    if text.len() <= MAX_OPEN {
        return false;
    }
    let open = most_open(text);
    open > MAX_OPEN
        && (open.saturating_mul(text.len()) > MAX_OPEN * crate::MAX_COMMAND_BYTES
            || most_open(&without_quoted(text)) > MAX_OPEN)
}

/// shuck takes most of a kilobyte for each word and expansion, and a command can have half a million.
pub(super) fn has_too_many_words(text: &str) -> bool {
    const MAX_WORDS: usize = 150_000;
    let words = || without_quoted(text).matches([' ', '\t', '\n', ';', '&', '|', '<', '>']).count();
    text.len() > MAX_WORDS && words() + text.matches(['$', '`']).count() > MAX_WORDS
}

/// The most brackets of one kind that are open at once.
pub(super) fn most_open(text: &str) -> usize {
    let most = |(opener, closer)| {
        let depths = text.bytes().scan(0_usize, |open, byte| {
            *open =
                (*open + usize::from(byte == opener)).saturating_sub(usize::from(byte == closer));
            Some(*open)
        });
        depths.max()
    };
    [(b'(', b')'), (b'{', b'}'), (b'[', b']')].into_iter().filter_map(most).max().unwrap_or(0)
}

/// Roughly, the text without its here-documents and quotes, but for those that hold many substitutions.
fn without_quoted(mut text: &str) -> String {
    let (mut kept, mut delimiter) = (String::new(), None);
    while let Some((plain, rest)) =
        text.find(['\'', '"', '\\', '<', '\n']).and_then(|at| text.split_at_checked(at))
    {
        kept.push_str(plain);
        let mut characters = rest.chars();
        let (mark, after) = (characters.next(), characters.as_str());
        let (skipped, rest) = match (mark, &delimiter) {
            (Some('\''), _) => ("", after.split_once('\'').map_or("", |(_, rest)| rest)),
            (Some('"'), _) => after.split_once('"').unwrap_or((after, "")),
            (Some('\\'), _) => ("", characters.next().map_or("", |_| characters.as_str())),
            (Some('<'), _) if after.starts_with('<') => {
                let word = after.trim_start_matches(['<', '-', ' ', '\'', '"', '\\']);
                let name = word.split(|next: char| !next.is_alphanumeric() && next != '_').next();
                delimiter = name.map(|name| format!("\n{name}"));
                ("", after.trim_start_matches('<'))
            }
            (Some('\n'), Some(end)) => {
                let parts = rest.split_once(end.as_str()).unwrap_or((after, ""));
                delimiter = None;
                parts
            }
            _ => ("", after),
        };
        if ["$(", "${", "$["]
            .iter()
            .any(|opener| skipped.matches(opener).count() > crate::MAX_NESTING)
        {
            kept.push_str(skipped);
        }
        text = rest;
    }
    kept + text
}

/// Shells drop a NUL or stop at it, unlike shuck, which also reads a line again for each
/// here-document that it opens.
pub(super) fn is_unparsable(text: &str) -> bool {
    const MAX_HEREDOCS: usize = 100;
    text.contains('\0')
        || (text.contains("<<")
            && text.lines().any(|line| line.matches("<<").count() > MAX_HEREDOCS))
}

/// shuck finds the end of an array by counting brackets, and bash by reading its words.
pub(super) fn is_plain_array(text: &str) -> bool {
    let count = |needle: &str| text.matches(needle).count();
    count("{") == count("}")
        && count("(") == count(")")
        && count("(") <= 1 + count("$(") + count("((")
        && !text.contains("<<")
}
