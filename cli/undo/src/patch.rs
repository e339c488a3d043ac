//! One file's change, as `git diff` would show it. No attribute of the agent's can make it less.

use std::{os::unix::ffi::OsStrExt, path::Path, time::Duration};

use similar::{ChangeTag, TextDiff};

use crate::{
    error::Result,
    git::Blobs,
    version::{Change, Kind, Version, quoted},
};

/// The lines of a larger file are not compared.
const MAX_TEXT_BYTES: usize = 8 << 20;

/// After this long, a comparison settles for a longer patch.
const MAX_TIME: Duration = Duration::from_secs(1);

/// What a turn did to one file. Its text is the agent's, and has yet to be made safe to show.
#[derive(Debug, serde::Serialize)]
pub struct FileDiff {
    /// From the top of the turn's directory.
    pub path: String,
    /// `added`, `deleted` or `modified`.
    pub change: &'static str,
    /// Lines added.
    pub added: usize,
    /// Lines removed.
    pub removed: usize,
    /// Why its lines are not shown, or nothing.
    pub note: &'static str,
    /// In the unified format, with git's headers.
    pub patch: String,
}

/// A path as text, with `\xNN` for a byte that is not UTF-8.
pub fn path_text(path: &Path) -> String {
    text(path.as_os_str().as_bytes())
}

pub fn diff(blobs: &mut Blobs, path: &[u8], change: &Change) -> Result<FileDiff> {
    let (before, after) = (change.before.as_ref(), change.after.as_ref());
    let (old_name, new_name) = (name("a/", path), name("b/", path));
    let (change, modes) = match (before.map(mode), after.map(mode)) {
        (None, new) => ("added", format!("new file mode {}\n", new.unwrap_or_default())),
        (Some(old), None) => ("deleted", format!("deleted file mode {old}\n")),
        (Some(old), Some(new)) if old == new => ("modified", String::new()),
        (Some(old), Some(new)) => ("modified", format!("old mode {old}\nnew mode {new}\n")),
    };
    let patch = format!("diff --git {old_name} {new_name}\n{modes}");
    let mut file = FileDiff { path: text(path), change, added: 0, removed: 0, note: "", patch };
    let mut read = |side: Option<&Version>| side.map_or(Ok(Vec::new()), |side| blobs.read(side));
    let (old, new) = (read(before)?, read(after)?);
    let unsaved = before.into_iter().chain(after).find_map(|side| side.form.kind.why_unsaved());
    file.note = match unsaved {
        Some(why) => why,
        None if old == new => return Ok(file),
        None if old.len().max(new.len()) > MAX_TEXT_BYTES => "it is too large to compare",
        None if old.contains(&0) || new.contains(&0) => "it is binary",
        None => "",
    };
    if !file.note.is_empty() {
        file.patch += &format!("Not shown: {}\n", file.note);
        return Ok(file);
    }
    let header = |side: Option<&Version>, name: String| side.map_or("/dev/null".into(), |_| name);
    file.patch += &format!("--- {}\n+++ {}\n", header(before, old_name), header(after, new_name));
    add_hunks(&mut file, &text(&old), &text(&new));
    Ok(file)
}

fn add_hunks(file: &mut FileDiff, old: &str, new: &str) {
    // Only a line feed ends a line, as for git and for the terminal that shows the patch.
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff = TextDiff::configure().timeout(MAX_TIME).diff_slices(&old, &new);
    for hunk in diff.unified_diff().iter_hunks() {
        file.patch += &format!("{}\n", hunk.header());
        for line in hunk.iter_changes() {
            file.added += usize::from(line.tag() == ChangeTag::Insert);
            file.removed += usize::from(line.tag() == ChangeTag::Delete);
            file.patch += &format!("{}{}", line.tag(), line.value());
            if !line.value().ends_with('\n') {
                file.patch += "\n\\ No newline at end of file\n";
            }
        }
    }
}

fn mode(version: &Version) -> String {
    match version.form.kind {
        Kind::File => format!("100{:03o}", version.form.mode),
        Kind::Link => "120000".to_owned(),
        Kind::TooLarge | Kind::Unreadable | Kind::WasIgnored => "100644".to_owned(),
    }
}

/// A name in a header, where a line break would let it pass for other lines.
fn name(prefix: &str, path: &[u8]) -> String {
    let is_plain = |text: &&str| !text.contains(|c: char| c.is_control() || c == '"' || c == '\\');
    match str::from_utf8(path).ok().filter(is_plain) {
        Some(path) => format!("{prefix}{path}"),
        None => quoted(&[prefix.as_bytes(), path].concat()),
    }
}

fn text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    text
}
