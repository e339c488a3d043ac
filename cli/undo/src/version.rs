//! One file in a snapshot.
//!
//! git keeps only one bit of a file's mode, so a snapshot's tree has a top folder for each form of
//! file: `644/README.md`, `600/notes/todo`, `link/latest`, `too-large/dump.sql`.

/// What a snapshot holds of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Kind {
    /// Its bytes.
    File = 0,
    /// Where it leads.
    Link = 1,
    /// Only its size and time, since it is over a limit.
    TooLarge = 2,
    /// The same, since it could not be read.
    Unreadable = 3,
    /// The same, since git tracks it now but ignored it when the turn began.
    WasIgnored = 4,
}

impl Kind {
    /// Why its content is not saved, if it is not.
    pub fn why_unsaved(self) -> Option<&'static str> {
        match self {
            Self::File | Self::Link => None,
            Self::TooLarge => Some("it is too large for a snapshot"),
            Self::Unreadable => Some("it could not be read"),
            Self::WasIgnored => Some("git ignored it when the turn began"),
        }
    }
}

const FOLDERS: [(Kind, &str); 4] = [
    (Kind::Link, "link"),
    (Kind::TooLarge, "too-large"),
    (Kind::Unreadable, "unreadable"),
    (Kind::WasIgnored, "was-ignored"),
];

/// A file's kind and, if it is a plain one, its permissions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub kind: Kind,
    pub mode: u32,
}

impl Form {
    pub fn new(kind: Kind, mode: u32) -> Self {
        Self { kind, mode: if kind == Kind::File { mode & 0o777 } else { 0 } }
    }

    /// Where a file of this form is in a snapshot's tree.
    pub fn place(self, path: &[u8]) -> Vec<u8> {
        let named = FOLDERS.iter().find(|(kind, _)| *kind == self.kind);
        let folder = named.map_or_else(|| format!("{:o}", self.mode), |(_, name)| (*name).into());
        [folder.as_bytes(), b"/", path].concat()
    }

    /// The reverse of [`Self::place`].
    pub fn of_place(place: &[u8]) -> Option<(Self, &[u8])> {
        let mut parts = place.splitn(2, |byte| *byte == b'/');
        let (folder, path) = (str::from_utf8(parts.next()?).ok()?, parts.next()?);
        let form = match FOLDERS.iter().find(|(_, name)| *name == folder) {
            Some((kind, _)) => Self::new(*kind, 0),
            None => Self::new(Kind::File, u32::from_str_radix(folder, 8).ok()?),
        };
        Some((form, path))
    }
}

/// A file as it once was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub form: Form,
    /// git's id for its content.
    pub blob: String,
}

/// A file in two snapshots. `None` means that it is not there.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// By path from the top of the work tree.
pub type Changes = std::collections::BTreeMap<Vec<u8>, Change>;

/// A path in git's quotes, which hold any byte.
pub fn quoted(path: &[u8]) -> String {
    let mut text = String::from('"');
    for byte in path {
        match byte {
            b'"' | b'\\' | ..b' ' | 0x7f.. => text += &format!("\\{byte:03o}"),
            _ => text.push(char::from(*byte)),
        }
    }
    text + "\""
}
