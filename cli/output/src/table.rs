//! Aligned columns.

use unicode_width::UnicodeWidthStr;

use super::text;

/// A table of escaped cells, with `-` for an empty one. With no rows it is `when_empty`.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    when_empty: &str,
) -> String {
    let cell = |cell: String| if cell.is_empty() { "-".into() } else { text::line(&cell) };
    let mut lines = vec![header.map(str::to_owned)];
    lines.extend(rows.into_iter().map(|row| row.map(cell)));
    if lines.len() == 1 {
        return when_empty.to_owned();
    }
    let mut widths = [0; N];
    for row in &lines {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }
    if let Some(last) = widths.last_mut() {
        *last = 0;
    }
    let pad = |(cell, width): (&String, usize)| {
        format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width())))
    };
    let line = |row: &[String; N]| row.iter().zip(widths).map(pad).collect::<Vec<_>>().join("  ");
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_what_the_terminal_shows() {
        let rows = [["日本", "a"], ["x\n", ""]].map(|row| row.map(str::to_owned));
        assert_eq!(table(["A", "B"], rows, ""), "A     B\n日本  a\nx\\n   -");
        assert_eq!(table(["A"], [], "Nothing."), "Nothing.");
    }
}
