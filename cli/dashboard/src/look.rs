//! What the screens share.

use crossterm::event::KeyCode;
use ratatui::{
    style::Stylize,
    text::{Line, Span},
    widgets::{Block, Borders},
};
use unicode_width::UnicodeWidthChar;

pub fn section(title: &str) -> Block<'static> {
    Block::new().borders(Borders::TOP).title(format!("─ {title} ").bold())
}

/// `line` in rows of at most `width` cells, so that none of it is cut.
pub fn wrap(line: Line<'_>, width: u16) -> Vec<Line<'static>> {
    let (mut rows, mut row, mut used) = (Vec::new(), Line::default(), 0);
    for span in &line.spans {
        let (style, mut piece) = (line.style.patch(span.style), String::new());
        for next in span.content.replace('\t', "    ").chars() {
            let cells = next.width().unwrap_or(0);
            if used + cells > usize::from(width.max(2)) {
                row.push_span(Span::styled(std::mem::take(&mut piece), style));
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            piece.push(next);
            used += cells;
        }
        row.push_span(Span::styled(piece, style));
    }
    rows.push(row);
    rows
}

pub fn height<T>(rows: &[T]) -> u16 {
    rows.len().try_into().unwrap_or(u16::MAX)
}

/// The row that a key moves to from `at`, if it is a key that moves.
pub fn moved(code: KeyCode, at: Option<usize>, rows: usize) -> Option<usize> {
    let to = match code {
        KeyCode::Down | KeyCode::Char('j') => at.map_or(0, |at| at + 1),
        KeyCode::Up | KeyCode::Char('k') => at.unwrap_or(0).saturating_sub(1),
        _ => return None,
    };
    Some(to.min(rows.checked_sub(1)?))
}
