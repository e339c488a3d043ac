//! The files of a work tree's latest snapshot, so that the next one reads only what has changed.

use crate::{
    version::{Form, Kind},
    work_tree::Stat,
};

#[derive(PartialEq, prost::Message)]
pub struct Index {
    /// In the order of their paths.
    #[prost(message, repeated, tag = "1")]
    pub dirs: Vec<Dir>,
    /// The tree that holds the files that are saved, and no others.
    #[prost(string, tag = "2")]
    pub tree: String,
}

impl Index {
    /// Each file with its directory.
    pub fn files(&self) -> impl Iterator<Item = (&Dir, &Entry)> {
        self.dirs.iter().flat_map(|dir| dir.files.iter().map(move |file| (dir, file)))
    }

    pub fn dir(&self, path: &[u8]) -> Option<&Dir> {
        self.dirs.get(self.dirs.binary_search_by(|dir| dir.path.as_slice().cmp(path)).ok()?)
    }
}

#[derive(PartialEq, prost::Message)]
pub struct Dir {
    #[prost(bytes = "vec", tag = "1")]
    pub path: Vec<u8>,
    /// A digest of the deny and ignore rules that its files were checked against.
    #[prost(string, tag = "2")]
    pub rules: String,
    /// In the order of their names.
    #[prost(message, repeated, tag = "3")]
    pub files: Vec<Entry>,
}

impl Dir {
    pub fn file(&self, name: &[u8]) -> Option<&Entry> {
        self.files.get(self.files.binary_search_by(|file| file.name.as_slice().cmp(name)).ok()?)
    }
}

#[derive(PartialEq, prost::Message)]
pub struct Entry {
    #[prost(bytes = "vec", tag = "1")]
    pub name: Vec<u8>,
    #[prost(message, required, tag = "2")]
    pub stat: Stat,
    #[prost(enumeration = "Kind", tag = "3")]
    pub kind: i32,
    /// Whether ignore rules name it.
    #[prost(bool, tag = "4")]
    pub is_ignored: bool,
    /// Whether it is in the tree.
    #[prost(bool, tag = "5")]
    pub is_saved: bool,
    /// Whether it was read so soon after a write that another would leave `stat` the same.
    #[prost(bool, tag = "6")]
    pub is_recent: bool,
}

impl Entry {
    pub fn form(&self) -> Form {
        Form::new(self.kind(), self.stat.mode)
    }
}
