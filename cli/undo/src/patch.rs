//! One file's change, as `git diff` would show it. No attribute of the agent's can make it less.

use std::{os::unix::ffi::OsStrExt, path::Path, time::Duration};

use byleave_proto::v1::ChangedFile;
use similar::{ChangeTag, TextDiff};

use crate::{
    error::Result,
    git::Blobs,
    version::{Change, Kind, Version, quoted},
};

/// The lines of a larger file are not compared.
pub const MAX_TEXT_BYTES: usize = 8 << 20;

/// After this long, a comparison settles for a longer patch.
const MAX_TIME: Duration = Duration::from_secs(1);

/// A file on one side of a change.
pub struct Side {
    /// As git writes it.
    pub mode: String,
    /// git's id for its content.
    pub id: String,
    /// Its content, or more than [`MAX_TEXT_BYTES`] of it.
    pub bytes: Vec<u8>,
    /// Why its content is not known, if it is not.
    pub unsaved: Option<&'static str>,
}

/// A path as text, with `\xNN` for a byte that is not UTF-8.
pub fn path_text(path: &Path) -> String {
    text(path.as_os_str().as_bytes())
}

pub(crate) fn diff(blobs: &mut Blobs, path: &[u8], change: &Change) -> Result<ChangedFile> {
    let mut side = |version: &Option<Version>| {
        let read = |it: &Version| {
            let (mode, unsaved) = (mode(it), it.form.kind.why_unsaved());
            Ok(Side { mode, id: it.blob.clone(), bytes: blobs.read(it)?, unsaved })
        };
        version.as_ref().map(read).transpose()
    };
    let before: Result<_> = side(&change.before);
    Ok(between(path, before?, side(&change.after)?))
}

/// What happened to the file at `path`. Its text is the agent's, and has yet to be made safe to show.
pub fn between(path: &[u8], before: Option<Side>, after: Option<Side>) -> ChangedFile {
    let (before, after) = (before.as_ref(), after.as_ref());
    let (old_name, new_name) = (name("a/", path), name("b/", path));
    let (change, modes) = match (before.map(|it| &it.mode), after.map(|it| &it.mode)) {
        (None, new) => ("added", format!("new file mode {}\n", new.map_or("", String::as_str))),
        (Some(old), None) => ("deleted", format!("deleted file mode {old}\n")),
        (Some(old), Some(new)) if old == new => ("modified", String::new()),
        (Some(old), Some(new)) => ("modified", format!("old mode {old}\nnew mode {new}\n")),
    };
    let patch = format!("diff --git {old_name} {new_name}\n{modes}");
    let mut file =
        ChangedFile { path: text(path), change: change.into(), patch, ..Default::default() };
    let [old, new] = [before, after].map(|side| side.map_or(&[][..], |side| &side.bytes));
    let is_same = before.zip(after).map_or(old == new, |(old, new)| old.id == new.id);
    let note = match before.into_iter().chain(after).find_map(|side| side.unsaved) {
        Some(why) => why,
        None if is_same => return file,
        None if old.len().max(new.len()) > MAX_TEXT_BYTES => "it is too large to compare",
        None if old.contains(&0) || new.contains(&0) => "it is binary",
        None => "",
    };
    if note.is_empty() {
        let header = |side: Option<&Side>, name: String| side.map_or("/dev/null".into(), |_| name);
        file.patch +=
            &format!("--- {}\n+++ {}\n", header(before, old_name), header(after, new_name));
        add_hunks(&mut file, &text(old), &text(new));
    } else {
        file.patch += &format!("Not shown: {note}\n");
        note.clone_into(&mut file.note);
    }
    file
}

fn add_hunks(file: &mut ChangedFile, old: &str, new: &str) {
    // Only a line feed ends a line, as for git and for the terminal that shows the patch.
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff = TextDiff::configure().timeout(MAX_TIME).diff_slices(&old, &new);
    for hunk in diff.unified_diff().iter_hunks() {
        file.patch += &format!("{}\n", hunk.header());
        for line in hunk.iter_changes() {
            file.added += u64::from(line.tag() == ChangeTag::Insert);
            file.removed += u64::from(line.tag() == ChangeTag::Delete);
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
