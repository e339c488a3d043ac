//! Text that looks the same but has different bytes. A deny must hold for what its author saw.

use std::borrow::Cow;

/// Characters with no width: soft hyphens, joiners, direction marks and byte-order marks.
fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}' | '\u{fe0f}' | '\u{feff}')
}

/// A pattern as it was typed, before a word processor or a web page changed its punctuation.
pub(crate) fn as_typed(pattern: &str) -> Cow<'_, str> {
    if pattern.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
        return pattern.into();
    }
    let mut typed = String::with_capacity(pattern.len());
    for character in pattern.chars().filter(|character| !is_invisible(*character)) {
        match character {
            _ if character.is_whitespace() => typed.push(' '),
            '\u{2010}' | '\u{2011}' | '\u{2212}' => typed.push('-'),
            // A long dash may have been one hyphen or two.
            '\u{2013}' | '\u{2014}' if typed.ends_with(' ') => typed.push_str("-*"),
            '\u{2018}' | '\u{2019}' => typed.push('\''),
            '\u{201c}' | '\u{201d}' => typed.push('"'),
            '\u{ff0a}' | '\u{2217}' => typed.push('*'),
            _ => typed.push(character),
        }
    }
    if typed == pattern { pattern.into() } else { typed.trim().to_owned().into() }
}

/// A path or pattern without regard to case, since many disks open `.env` for `.ENV`.
pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        // Through upper case, a long s becomes an s, as it does on those disks.
        as_typed(text).to_uppercase().to_lowercase().into()
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}
