//! The files of a run's change, with their lines numbered.

use maud::{Markup, html};

use byleave_domain::prelude::*;
use byleave_evidence::text;
use byleave_proto::v1::{Change, ChangedFile};

use super::{counted, encoded, link};

/// Where a run's change is read.
pub fn path(run_id: &str, change: &Change) -> String {
    format!("{}/change?id={}", link("runs", run_id), encoded(&change.id))
}

/// A line of a patch, below its headers.
pub struct Row<'a> {
    class: &'static str,
    /// Its number in the new file or, if it was removed, in the old one.
    number: Option<u64>,
    text: &'a str,
}

/// The lines of a patch, and what its headers say of the file's mode.
pub fn rows(patch: &str) -> Vec<Row<'_>> {
    let (mut old, mut new, mut rows, mut is_in_hunk) = (0, 0, Vec::new(), false);
    for line in patch.split_terminator('\n') {
        let next = |number: &mut u64| Some(std::mem::replace(number, number.saturating_add(1)));
        let (mark, text) = line.split_at_checked(1).unwrap_or_default();
        rows.push(match mark {
            "@" => {
                let mut starts = line.split(' ').skip(1).map(|range| {
                    let start = range.trim_start_matches(['-', '+']).split(',').next();
                    start.and_then(|start| start.parse().ok()).unwrap_or(0)
                });
                (old, new, is_in_hunk) =
                    (starts.next().unwrap_or(0), starts.next().unwrap_or(0), true);
                Row { class: "line gap", number: None, text: line }
            }
            _ if !is_in_hunk
                && (!line.contains("mode 1") || line.ends_with("file mode 100644")) =>
            {
                continue;
            }
            "+" if is_in_hunk => Row { class: "line added", number: next(&mut new), text },
            "-" if is_in_hunk => Row { class: "line removed", number: next(&mut old), text },
            " " => Row { class: "line", number: next(&mut old).and(next(&mut new)), text },
            _ => Row { class: "line gap", number: None, text: line },
        });
    }
    rows
}

/// A file with some of its `rows`, and `more` below them.
pub fn file(file: &ChangedFile, rows: &[Row<'_>], takes_comments: bool, more: Markup) -> Markup {
    html! {
        figure.evidence.file data-path=(text::line(&file.path)) {
            figcaption {
                code { (text::line(&file.path)) }
                span.muted { (file.change) ", " (text::line(&file.size())) }
            }
            @if !rows.is_empty() { div.lines {
                @for Row { class, number, text } in rows {
                    div class=(class) {
                        @if let Some(number) = number {
                            @if takes_comments { button.number type="button" aria-label={ "Comment on line " (number) } { (number) } }
                            @else { span.number { (number) } }
                        }
                        span.text { (text::with_tabs(text)) }
                    }
                }
            } }
            (more)
        }
    }
}

/// Files from the place `first` on, each with at most `most` lines and a link to the rest.
pub fn files(
    path: &str,
    files: &[ChangedFile],
    first: u32,
    most: usize,
    takes_comments: bool,
) -> Markup {
    html! {
        @for (each, place) in files.iter().zip(first..) {
            @let all = rows(&each.patch);
            @let more = html! { @if all.len() > most {
                p.rest { a href={ (path) "&file=" (place) } { (counted(all.len() - most, "more line")) " of this file" } }
            } };
            (file(each, all.get(..most).unwrap_or(&all), takes_comments, more))
        }
    }
}

/// For a card: the start of the change, and the way to all of it.
pub fn on_card(run_id: &str, change: &Change, first_files: &[ChangedFile]) -> Markup {
    let (path, rest) =
        (path(run_id, change), (change.files as usize).saturating_sub(first_files.len()));
    html! {
        @if first_files.is_empty() { p.unread { "This change is no longer kept." } } @else {
            div.change tabindex="0" { (files(&path, first_files, 0, 100, false)) }
            p { a.button.whole href=(path) {
                @if rest > 0 { "Review it all, with " (counted(rest, "more file")) } @else { "Comment on a line" }
            } }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_have_their_numbers_and_no_content_passes_for_a_header() {
        let patch = "diff --git a/x b/x\nnew file mode 100755\n--- a/x\n+++ b/x\n\
                     @@ -7,2 +9,2 @@\n same\n--- old\n+++ new\n";
        let rows = Vec::from_iter(rows(patch).iter().map(|row| (row.number, row.text)));
        let expected = [
            (None, "new file mode 100755"),
            (None, "@@ -7,2 +9,2 @@"),
            (Some(9), "same"),
            (Some(8), "-- old"),
            (Some(10), "++ new"),
        ];
        assert_eq!(rows, expected);
    }
}
