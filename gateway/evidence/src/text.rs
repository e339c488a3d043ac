//! Making an agent's or a person's text safe to show, in a terminal or a page.

/// Whether a terminal would act on this character or hide it, instead of showing it.
pub fn is_hazard(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{00ad}' | '\u{061c}' | '\u{180e}' | '\u{feff}'
            | '\u{200b}' | '\u{200e}' | '\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}'
            | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e007f}')
}

fn escape(text: &str, keep_tabs: bool) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hazard(c) && !(keep_tabs && c == '\t') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// The text on one line, with every hazard spelled out.
pub fn line(text: &str) -> String {
    escape(text, false)
}

/// The same, for a line of code, whose tabs are only indentation.
pub fn with_tabs(text: &str) -> String {
    escape(text, true)
}

/// The whole text with `margin` before each line, so that no line can be mistaken for byleave's own.
pub fn block(margin: &str, text: &str) -> String {
    let lines = text.strip_suffix('\n').unwrap_or(text).split('\n');
    lines.map(|line| format!("{margin}{}", escape(line, true))).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_marks_are_spelled_out() {
        assert_eq!(line("a\x1b[2J\r\n\u{9b}\u{202e}é日"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é日");
    }

    #[test]
    fn every_line_of_a_block_has_the_margin() {
        assert_eq!(block("│ ", "a\n\n\tb\r◆\n"), "│ a\n│ \n│ \tb\\r◆");
    }
}
