//! An ask's evidence on a terminal.

use byleave_evidence::{Kind, Line};
use byleave_proto::v1::Ask;

use super::{
    style::{self, paint},
    text,
};

pub fn lines(ask: &Ask) -> Vec<String> {
    let mut lines = Vec::new();
    for section in byleave_evidence::sections(ask) {
        lines.push(format!("  {}:", text::line(&section.label)));
        lines.extend(section.lines.iter().map(line));
    }
    lines
}

fn line(line: &Line) -> String {
    let piece = |(piece, marked)| match text::with_tabs(piece) {
        safe if marked => paint(style::MARKED, &safe),
        safe => safe,
    };
    let shown = format!(
        "    {} {}",
        line.kind.sign(),
        line.pieces().into_iter().map(piece).collect::<String>()
    );
    match line.kind {
        Kind::Added => paint(style::ADDED, &shown),
        Kind::Removed => paint(style::REMOVED, &shown),
        Kind::Plain | Kind::Heading => shown,
    }
}
