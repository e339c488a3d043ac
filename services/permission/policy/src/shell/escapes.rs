//! The escapes of `$'…'`.

/// Decodes up to the closing quote, and returns the text and what follows.
pub(super) fn ansi_c(text: &str) -> Option<(String, &str)> {
    let (mut decoded, mut rest) = (String::new(), text.chars());
    loop {
        let next = match rest.next()? {
            '\'' => break,
            '\\' if rest.as_str().starts_with(|first: char| first.is_digit(8)) => {
                number(&mut rest, 8, 3)?
            }
            '\\' => match rest.next()? {
                'x' => number(&mut rest, 16, 2)?,
                'u' => number(&mut rest, 16, 4)?,
                'U' => number(&mut rest, 16, 8)?,
                'a' => '\x07',
                'b' => '\x08',
                'e' | 'E' => '\x1b',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                'c' => return None,
                plain @ ('\\' | '\'' | '"' | '?') => plain,
                other => {
                    decoded.push('\\');
                    other
                }
            },
            plain => plain,
        };
        decoded.push(next);
    }
    // A NUL ends the string, as it does in C.
    decoded.truncate(decoded.find('\0').unwrap_or(decoded.len()));
    Some((decoded, rest.as_str()))
}

fn number(rest: &mut std::str::Chars, radix: u32, most: usize) -> Option<char> {
    let length = rest.clone().take(most).take_while(|digit| digit.is_digit(radix)).count();
    let (digits, after) = rest.as_str().split_at_checked(length)?;
    *rest = after.chars();
    let value = u32::from_str_radix(digits, radix).ok()?;
    char::from_u32(if radix == 8 { value & 0xff } else { value })
}
