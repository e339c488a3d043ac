//! A place in the audit trail: the last number that was read of each of its parts.

use std::{fmt, str::FromStr};

use byleave_db::Trail;
use byleave_domain::Error;

/// The parts, in their order within a cursor. A new one goes last.
pub const TRAILS: [Trail; 6] = [
    Trail::Gateway,
    Trail::Registry,
    Trail::Permission,
    Trail::Session,
    Trail::Gate,
    Trail::Decisions,
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cursor([i64; TRAILS.len()]);

impl Cursor {
    pub fn at(&self, trail: Trail) -> i64 {
        TRAILS.iter().zip(self.0).find(|(known, _)| **known == trail).map_or(0, |(_, at)| at)
    }

    /// Moves on to `number`, and never back.
    pub fn advance(&mut self, trail: Trail, number: i64) {
        for (_, at) in TRAILS.iter().zip(&mut self.0).filter(|(known, _)| **known == trail) {
            *at = number.max(*at);
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The end mark tells a cursor that was cut short, as by a crash while it was saved.
        write!(f, "{}z", self.0.map(|number| format!("{number:x}")).join("-"))
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = |text: &str| {
            let numbers = text.strip_suffix('z')?.split('-');
            let numbers = numbers.map(|number| i64::from_str_radix(number, 16).ok());
            numbers.collect::<Option<Vec<_>>>()?.try_into().ok().map(Self)
        };
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Ok(Self::default()),
            text => parse(text).ok_or_else(|| {
                Error::Invalid("that is no cursor of the audit trail; copy an entry's whole".into())
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_is_read_whole_or_not_at_all() {
        let mut cursor = Cursor::default();
        cursor.advance(Trail::Decisions, 0x6_3f00_1234);
        cursor.advance(Trail::Decisions, 7);
        let text = cursor.to_string();
        assert_eq!(text, "0-0-0-0-0-63f001234z");
        assert_eq!(format!("\u{feff}{text}\r\n").parse::<Cursor>().unwrap(), cursor);
        for length in 1..text.len() {
            assert!(text.split_at(length).0.parse::<Cursor>().is_err(), "{length}");
        }
    }
}
