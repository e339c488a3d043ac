//! Lines of a command or a diff, with what needs approval marked.

use maud::{Markup, html};

use byleave_evidence::{Kind, Line, sections, text};
use byleave_proto::v1::Ask;

use super::number;

const PAGE_LINES: usize = 200;
/// How many unchanged lines show on each side of a change.
const CONTEXT: usize = 3;

/// One page, from 1, of all that an ask would approve. `note` goes beside its caption.
pub fn of_ask(ask: &Ask, page: usize, note: Markup) -> Markup {
    let sections = sections(ask);
    let label =
        sections.iter().map(|section| section.label.as_str()).collect::<Vec<_>>().join(", then ");
    let lines: Vec<_> = sections.iter().flat_map(|section| &section.lines).collect();
    let last = lines.len().div_ceil(PAGE_LINES).max(1);
    let page = page.clamp(1, last);
    let turns =
        [("First", 1), ("Previous", page.saturating_sub(1)), ("Next", page + 1), ("Last", last)];
    html! {
        figure.evidence {
            figcaption {
                span { (label) }
                (note)
                @if last > 1 {
                    span.pager {
                        "page " (page) " of " (last) ", " (number(lines.len() as u64)) " lines"
                        @for (name, to) in turns {
                            button.quiet type="button" name=(name) data-page=(to) disabled[to == page || !(1..=last).contains(&to)] { (name) }
                        }
                    }
                }
            }
            pre tabindex="0" { @for each in lines.iter().skip((page - 1) * PAGE_LINES).take(PAGE_LINES) { (line(each)) } }
        }
    }
}

/// The lines that differ between two texts, and a few around them.
pub fn changes(caption: &str, old: &str, new: &str) -> Markup {
    let lines = byleave_evidence::diff(old, new);
    let is_shown = |index: usize| {
        let mut near = lines.iter().take(index + CONTEXT + 1).skip(index.saturating_sub(CONTEXT));
        near.any(|line| line.kind != Kind::Plain)
    };
    html! {
        figure.evidence {
            figcaption { (caption) }
            pre tabindex="0" {
                @for (index, each) in lines.iter().enumerate() {
                    @if is_shown(index) { (line(each)) }
                    @else if index == 0 || is_shown(index - 1) { span.line.gap { "⋯" } }
                }
            }
        }
    }
}

fn line(line: &Line) -> Markup {
    let class = match line.kind {
        Kind::Plain => "line",
        Kind::Heading => "line gap",
        Kind::Added => "line added",
        Kind::Removed => "line removed",
    };
    html! {
        span class=(class) {
            @for (piece, needs_approval) in line.pieces() {
                @if needs_approval { mark { (text::with_tabs(piece)) } } @else { (text::with_tabs(piece)) }
            }
        }
    }
}
