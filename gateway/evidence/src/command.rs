//! A shell command, with the parts that need approval marked.

use std::ops::Range;

use byleave_proto::v1::Part;

use crate::{Kind, Line, split};

pub(crate) fn lines(command: &str, asking: &[Part]) -> Vec<Line> {
    let mut spans = merged(asking).into_iter().peekable();
    let (mut lines, mut start) = (split(Kind::Plain, command), 0);
    for line in &mut lines {
        let end = start + line.text.len();
        while let Some(span) = spans.peek().filter(|span| span.start <= end) {
            line.marks
                .push(span.start.saturating_sub(start)..span.end.min(end).saturating_sub(start));
            if spans.next_if(|span| span.end <= end + 1).is_none() {
                break;
            }
        }
        start = end + 1;
    }
    lines
}

fn merged(parts: &[Part]) -> Vec<Range<usize>> {
    let mut spans: Vec<_> =
        parts.iter().map(|part| part.start as usize..part.end as usize).collect();
    spans.retain(|span| !span.is_empty());
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_merge_and_cross_lines_and_a_bad_one_hides_nothing() {
        let parts =
            [(6, 14), (9, 10), (19, 20)].map(|(start, end)| Part { start, end, ..Part::default() });
        let lines = lines("ls && rm a \\\nb; ls é", &parts);
        assert_eq!(lines.first().unwrap().pieces(), [("ls && ", false), ("rm a \\", true)]);
        assert_eq!(lines.last().unwrap().pieces(), [("b", true), ("; ls é", false)]);
    }
}
