//! Turns the rules of agent CLIs into policy files.
//!
//! [`Source::read`] reads one file, and [`convert`] makes one scope's policy of the files for it.
//! [`extend`] adds their rules to a policy instead.
//! What a policy cannot say exactly errs to the strict side, and gets a [`Note`].
//! This module knows no host: each has an [`Importer`] in its own folder.

mod detect;
pub(crate) mod draft;
pub(crate) mod front_matter;
pub(crate) mod importer;
pub(crate) mod outline;
mod scope;
mod source;

use std::path::Path;

use byleave_policy::ParseError;

pub use importer::{DefaultFiles, Importer, Locations, UserDir};
pub use scope::{Addition, Destination, Extended, convert, extend};
pub use source::Source;

use crate::Host;
use draft::Draft;

/// Where a file comes from.
#[derive(Debug, Clone, Copy, Default)]
pub struct Origin<'a> {
    /// Its absolute path.
    pub path: &'a str,
    /// The host that the person named for it.
    pub stated: Option<&'static dyn Host>,
    /// The host whose config directory holds it, whatever that directory's name.
    pub placed: Option<&'static dyn Host>,
    /// Whether it is in a project, and not among the user's own settings.
    pub in_project: bool,
    /// Its directory, with symlinks resolved.
    pub dir: Option<&'a Path>,
    /// The home directory, with symlinks resolved.
    pub home: Option<&'a Path>,
}

/// Whether this is the text of a rule file that byleave put in a host's directory.
pub fn is_written_by_byleave(text: &str) -> bool {
    text.starts_with(crate::shared::HEADER)
}

/// A policy file made from other files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Converted {
    /// The file.
    pub text: String,
    /// What could not be carried over as it was.
    pub notes: Vec<Note>,
}

/// An entry that was left out, changed or added.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    /// The entry, such as `allow WebFetch(domain:example.com)`.
    pub entry: String,
    /// What became of it, and why.
    pub message: String,
}

impl Note {
    /// How the entry of a note on a host's defaults begins.
    pub(crate) const UNNAMED_CALLS: &str = "calls that ";

    pub(crate) fn new(entry: impl Into<String>, message: impl Into<String>) -> Self {
        Self { entry: entry.into(), message: message.into() }
    }
}

/// Why files cannot be imported.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The file is not valid in its format.
    #[error(transparent)]
    Invalid(#[from] ParseError),
    /// Neither its name nor its content says whose file it is.
    #[error("{0}; say whose file it is with --from")]
    UnknownHost(&'static str),
    /// It is not a file of rules, or not in a format that is read.
    #[error("{0}")]
    Unsupported(&'static str),
    /// It is one of a host's settings files, and holds no rules.
    #[error("{0}")]
    NoRules(&'static str),
    /// It is an agent's file of a host that keeps no rules in those. Holds the hosts that do.
    #[error("only {0} agent files are read")]
    AgentFile(String),
    /// Two files that are policies already are meant for one scope.
    #[error("they would replace each other; import one")]
    TwoPolicies,
}

/// One host's files, in a policy's terms.
#[derive(Debug, Default)]
pub(crate) struct Conversion {
    /// What the host does when no rule matches. Only the default scope states it.
    pub defaults: Draft,
    pub rules: Draft,
    pub notes: Vec<Note>,
}

impl Conversion {
    pub fn note(&mut self, entry: impl Into<String>, carried: Result<(), Loss>) {
        self.notes.extend(carried.err().map(|loss| loss.note(entry)));
    }
}

/// What became of an entry that is not carried over exactly.
#[derive(Debug)]
pub(crate) enum Loss {
    LeftOut(&'static str),
    Widened { to: String, why: &'static str },
    Stricter(String),
}

impl Loss {
    pub fn whole_tool(surface: &str) -> Self {
        let why = "a policy cannot tell its calls apart";
        Self::Widened { to: format!("all of `{surface}`"), why }
    }

    pub fn note(self, entry: impl Into<String>) -> Note {
        let message = match self {
            Self::LeftOut(why) => format!("left out: {why}"),
            Self::Widened { to, why } => format!("widened to {to}: {why}"),
            Self::Stricter(how) => format!("stricter here: {how}"),
        };
        Note::new(entry, message)
    }
}
