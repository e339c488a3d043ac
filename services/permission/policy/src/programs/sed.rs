//! A sed script can read, write and run, even under `sed -n`.

use super::line::Text;
use super::reading::{Reading, Use};
use crate::access::Access;

pub(super) fn read<'a>(script: Text<'a>, reading: &mut Reading<'a>) {
    let mut rest = script.text.chars();
    while let Some(command) = rest.next() {
        match command {
            '/' => skip_delimited(&mut rest, '/', true),
            '\\' => rest
                .next()
                .into_iter()
                .for_each(|delimiter| skip_delimited(&mut rest, delimiter, true)),
            's' | 'y' => {
                let Some(delimiter) = rest.next() else { return };
                skip_delimited(&mut rest, delimiter, command == 's');
                skip_delimited(&mut rest, delimiter, false);
                // Its flags: `e` and `w` are then read as the commands that they resemble.
                rest = rest
                    .as_str()
                    .trim_start_matches(|flag: char| {
                        flag.is_ascii_digit() || "gpiImM".contains(flag)
                    })
                    .chars();
            }
            // A variable stands for something unknown, not for its letters.
            '$' if rest.as_str().starts_with('{') => drop(take_until(&mut rest, &['}'])),
            'a' | 'i' | 'c' | '#' => drop(take_until(&mut rest, &['\n'])),
            ':' | 'b' | 't' | 'T' | 'v' => {
                // GNU sed ends a label at a space too.
                rest = rest.as_str().trim_start_matches([' ', '\t']).chars();
                take_until(&mut rest, &['\n', ';', ' ', '\t', '\r', '\x0b', '\x0c', '}']);
            }
            'e' => {
                reading.runs = Some("e".to_owned());
                take_until(&mut rest, &['\n']);
            }
            'r' | 'R' | 'w' | 'W' => {
                let access =
                    if matches!(command, 'r' | 'R') { Access::Read } else { Access::Write };
                let text = take_until(&mut rest, &['\n']).trim_start();
                reading.add(Text { text, ..script }, Use::Path(access));
            }
            _ => {}
        }
    }
}

fn take_until<'a>(rest: &mut std::str::Chars<'a>, ends: &[char]) -> &'a str {
    let (taken, after) = rest.as_str().split_once(ends).unwrap_or((rest.as_str(), ""));
    *rest = after.chars();
    taken
}

fn skip_delimited(rest: &mut std::str::Chars, delimiter: char, is_regex: bool) {
    while let Some(next) = rest.next() {
        match next {
            _ if next == delimiter => return,
            '\\' => drop(rest.next()),
            // Within brackets the delimiter is an ordinary character, and so is a first `]`.
            '[' if is_regex => {
                let inside = rest.as_str().strip_prefix('^').unwrap_or(rest.as_str());
                *rest = inside.strip_prefix(']').unwrap_or(inside).chars();
                // So is the bracket that closes a class such as `[:alpha:]`.
                while ["[:", "[.", "[="].iter().any({
                    let members = take_until(rest, &[']']);
                    move |opener| members.contains(opener) && members.ends_with([':', '.', '='])
                }) {}
            }
            _ => {}
        }
    }
}
