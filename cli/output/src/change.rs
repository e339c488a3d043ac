//! A run's change, as a list of files or as a patch.

use byleave_domain::prelude::*;
use byleave_proto::v1::ChangedFile;

use super::{
    style::{ADDED, REMOVED, paint},
    table, text,
};

/// The files, with how many lines each gained and lost.
pub fn stat(files: &[ChangedFile]) -> String {
    let rows = files.iter().map(|file| [file.path.clone(), file.change.clone(), file.size()]);
    table(["FILE", "CHANGE", "LINES"], rows, "It changed no files.")
}

/// A file's patch, which ends in a line break.
pub fn patch(file: &ChangedFile) -> String {
    let line = |line: &str| match text::with_tabs(line) {
        safe if safe.starts_with('+') => paint(ADDED, &safe) + "\n",
        safe if safe.starts_with('-') => paint(REMOVED, &safe) + "\n",
        safe => safe + "\n",
    };
    file.patch.split_terminator('\n').map(line).collect()
}

/// All that a merge would bring: the patches, and then the list.
pub fn whole(files: &[ChangedFile]) -> String {
    format!("{}\n{}", String::from_iter(files.iter().map(patch)), stat(files))
}
