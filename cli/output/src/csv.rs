//! CSV that a spreadsheet shows as text.

use anyhow::Result;

use super::text;

/// A header and its rows.
pub fn sheet<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<String> {
    self::rows([header.map(str::to_owned)].into_iter().chain(rows))
}

/// Rows with no header.
pub fn rows<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.map(|cell| inert(&cell)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A leading apostrophe keeps a spreadsheet from running a cell as a formula.
fn inert(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{}", if is_formula { "'" } else { "" }, text::line(cell))
}
