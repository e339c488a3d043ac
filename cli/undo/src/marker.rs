//! The small file that says that a conversation's turn has its snapshot. A tool call reads only this.

use std::{
    ffi::OsStr,
    fs::{self, File},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    time::SystemTime,
};

use byleave_domain::{
    ids,
    time::{self, Micros},
};
use byleave_state::Home;

use crate::{
    error::{Error, Result},
    records,
};

pub const FOLDER: &str = "turns";

/// Whose turn it is, and where.
#[derive(PartialEq)]
pub struct OpenTurn {
    pub run_id: String,
    pub root: PathBuf,
}

pub struct Marker {
    pub name: String,
    path: PathBuf,
}

impl Marker {
    pub fn of(home: &Home, conversation: &str) -> Self {
        Self::named(home, &ids::derived("turn", &[conversation]))
    }

    pub fn named(home: &Home, name: &str) -> Self {
        Self { name: name.to_owned(), path: records::path(home, FOLDER).join(name) }
    }

    pub fn read(&self) -> Option<OpenTurn> {
        let bytes = fs::read(&self.path).ok()?;
        let mut parts = bytes.splitn(2, |byte| *byte == 0);
        let run_id = String::from_utf8(parts.next()?.to_vec()).ok()?;
        Some(OpenTurn { run_id, root: OsStr::from_bytes(parts.next()?).into() })
    }

    pub fn write(&self, turn: &OpenTurn) -> Result<()> {
        let parts = [turn.run_id.as_bytes(), turn.root.as_os_str().as_bytes()];
        records::write(&self.path, &parts.join(&0))
    }

    /// Notes that the turn is still at work.
    pub fn touch(&self) -> Result<()> {
        let touched = File::open(&self.path).and_then(|file| file.set_modified(SystemTime::now()));
        touched.map_err(Error::at("write", &self.path))
    }

    /// When `turn` was last at work, if it is the one that is marked.
    pub fn last_call(&self, turn: &OpenTurn) -> Option<Micros> {
        records::modified(&self.path).filter(|_| self.read().as_ref() == Some(turn))
    }

    /// Removes it, unless it has come to mark another turn.
    pub fn remove(&self, turn: &OpenTurn) -> Result<()> {
        match self.read().as_ref() == Some(turn) {
            true => records::remove(&self.path),
            false => Ok(()),
        }
    }

    /// Notes that the conversation's directory can have no snapshot.
    pub fn refuse(&self) -> Result<()> {
        records::write(&self.refusal(), b"")
    }

    pub fn was_refused_within(&self, span: Micros) -> bool {
        records::modified(&self.refusal()).is_some_and(|at| time::now() - at < span)
    }

    fn refusal(&self) -> PathBuf {
        self.path.with_extension("refused")
    }
}
