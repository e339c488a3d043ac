//! An ask's evidence as lines that any front end can show: a command with the parts that need
//! approval marked, and a file operation as a diff. Nothing that was submitted is left out.

mod command;
mod operation;
pub mod text;

use std::ops::Range;

use byleave_proto::v1::{Ask, Evidence};
use byleave_tool_call::label::{FILE_OPERATION, FULL_COMMAND};

pub use operation::diff;

/// One entry of evidence.
#[derive(Debug, PartialEq, Eq)]
pub struct Section {
    /// What it is, such as "full command".
    pub label: String,
    /// All of it.
    pub lines: Vec<Line>,
}

/// A line of an agent's text, not yet escaped.
#[derive(Debug, PartialEq, Eq)]
pub struct Line {
    /// How to show it.
    pub kind: Kind,
    /// The line, without its end.
    pub text: String,
    /// The bytes that need approval, in order and apart.
    pub marks: Vec<Range<usize>>,
}

/// What a line stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Text as it was submitted, or a line that a change keeps.
    Plain,
    /// A field of the call, or where a replacement starts.
    Heading,
    /// A line that the call would write.
    Added,
    /// A line that the call would remove.
    Removed,
}

impl Kind {
    /// The sign that tells the kinds apart without colour.
    pub fn sign(self) -> char {
        match self {
            Self::Plain => '│',
            Self::Heading => '@',
            Self::Added => '+',
            Self::Removed => '-',
        }
    }
}

impl Line {
    fn new(kind: Kind, text: &str) -> Self {
        Self { kind, text: text.to_owned(), marks: Vec::new() }
    }

    /// The line in pieces, each with whether it needs approval.
    pub fn pieces(&self) -> Vec<(&str, bool)> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for mark in &self.marks {
            if let Some((before, marked)) =
                self.text.get(done..mark.start).zip(self.text.get(mark.clone()))
            {
                pieces.extend([(before, false), (marked, true)]);
                done = mark.end;
            }
        }
        pieces.push((self.text.get(done..).unwrap_or_default(), false));
        pieces.retain(|(text, _)| !text.is_empty());
        pieces
    }
}

/// Lays out all the evidence of `ask`.
pub fn sections(ask: &Ask) -> Vec<Section> {
    let section = |evidence: &Evidence| {
        let Evidence { label, text } = evidence;
        let lines = match label.as_str() {
            FULL_COMMAND => command::lines(text, &ask.parts),
            FILE_OPERATION => serde_json::from_str(text)
                .map_or_else(|_| split(Kind::Plain, text), |fields| operation::lines(&fields)),
            _ => split(Kind::Plain, text),
        };
        Section { label: label.clone(), lines }
    };
    ask.evidence.iter().map(section).collect()
}

/// Only a line feed ends a line: a carriage return is for the reader to see.
fn split(kind: Kind, text: &str) -> Vec<Line> {
    text.split_terminator('\n').map(|line| Line::new(kind, line)).collect()
}
