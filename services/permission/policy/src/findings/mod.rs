//! What a call would do, as a list of findings. Analysis produces them, and evaluation reads them.

mod mcp;
mod network;
mod search;

use std::ops::Range;

pub(crate) use mcp::{McpName, McpTarget};
pub(crate) use network::Connection;
pub(crate) use search::{SearchUse, digest};

use crate::access::Access;
use crate::{Account, Action, Cause, HostFiles, paths};

/// Where a call is made, on the agent's machine.
#[derive(Debug, Clone, Copy, Default)]
pub struct Place<'a> {
    /// The call's own directory, absolute.
    pub cwd: &'a str,
    /// What counts as inside, and anchors relative patterns. When empty, nothing is inside.
    pub run_dir: &'a str,
    /// The user's home, or empty.
    pub home: &'a str,
    /// `$BYLEAVE_HOME`, or empty.
    pub state_dir: &'a str,
    /// The hosts whose files are guarded.
    pub hosts: &'static [HostFiles],
    /// Their further config directories on that machine.
    pub accounts: &'a [Account],
    /// What that machine promises to do for the call.
    pub safeguards: Safeguards,
    /// Whether `run_dir` was made for the run, and so holds nothing else.
    pub is_scratch: bool,
}

/// The protections that the agent's machine can give a call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Safeguards {
    /// It can run a shell command in the sandbox.
    pub sandbox: bool,
    /// It can snapshot the run's directory first.
    pub snapshots: bool,
    /// `PATH` has a folder that a confined command can write, so a name may find any program.
    pub writable_path: bool,
}

/// What a call would do. It holds no verdict, so it can be evaluated again as facts arrive.
#[derive(Debug, Clone)]
pub struct Analysis {
    pub(crate) run_dir: String,
    pub(crate) home: String,
    pub(crate) state_dir: String,
    pub(crate) hosts: &'static [HostFiles],
    pub(crate) accounts: Vec<Account>,
    pub(crate) findings: Vec<Finding>,
    /// A redirect opens a file, which a path such as `/dev/stdin` may then open again.
    pub(crate) redirects_input: bool,
    pub(crate) safeguards: Safeguards,
    pub(crate) is_scratch: bool,
    /// The call runs shell commands, by whichever tool.
    pub(crate) is_shell: bool,
    /// It is one that the sandbox can hold, and there is a sandbox.
    pub(crate) can_confine: bool,
    /// The agent asks for it to run outside the sandbox.
    pub(crate) asks_outside: bool,
    /// It sets a variable, which may point a program at other settings or another server.
    pub(crate) sets_variables: bool,
    /// The same call as the managed policy reads it, untouched by any scope's settings.
    pub(crate) managed: Option<Box<Analysis>>,
}

#[derive(Debug, Clone)]
pub(crate) struct Finding {
    pub subject: Subject,
    pub span: Option<Range<usize>>,
    /// For a command, the position of the finding for the transparent wrapper that runs it.
    pub wrapper: Option<usize>,
}

#[derive(Debug, Clone)]
pub(crate) enum Subject {
    Command(Command),
    Path(PathUse),
    Search(Box<SearchUse>),
    /// An environment variable whose value may be shown.
    Variable(String),
    /// Text that may show what cannot be named beforehand: any file, or any variable.
    Unbounded {
        value: String,
        reach: Reach,
        why: String,
    },
    Mcp(McpTarget),
    Skill(String),
    Connection(Connection),
    /// A call of `web_fetch`, with its URLs.
    Fetch(Vec<String>),
    /// A tool whose rules have no value to match.
    Tool(String),
    /// Something that asks or is denied whatever the rules say.
    Concern {
        surface: String,
        value: String,
        action: Action,
        cause: Cause,
        why: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Files,
    Environment,
}

#[derive(Debug, Clone)]
pub(crate) struct Command {
    pub words: Vec<String>,
    /// The words as typed, when braces expanded to something else.
    pub before_braces: Option<Vec<String>>,
    /// A transparent wrapper, which catch-all rules and the fallback ignore.
    pub only_if_named: bool,
    /// No word is computed, or is a glob that may become an option.
    pub is_spelt_out: bool,
    /// For git, the directory that it works in, if that is certain.
    pub git_directory: Option<String>,
}

/// The tools whose rules match a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum FileTool {
    Read,
    Write,
    Edit,
    Grep,
    Find,
    Ls,
}

#[derive(Debug, Clone)]
pub(crate) struct PathUse {
    pub location: Location,
    pub access: Access,
    pub certainty: Certainty,
    /// The file tool that was called, if it was one.
    pub tool: Option<FileTool>,
    /// Written with a final slash, or entered, so that an allow on `dir/*` covers it.
    pub as_directory: bool,
    /// A write that brings no content of the agent's own, such as a copy or `touch`.
    pub is_setup: bool,
    /// This use happens only if a `cd` to each of these fails.
    pub unless_directories: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Location {
    /// Absolute, and perhaps with `..`.
    Disk(String),
    /// With no match, a shell passes on the literal.
    Glob { pattern: String, literal: String },
    /// Not to be found on a disk: a search's filter, or a path from an unknown directory.
    Name { text: String, outside: bool },
}

/// How sure it is that a word is meant as a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Certainty {
    Certain,
    /// An argument of a program that is not known. One that cannot be resolved is not a path.
    Likely,
    /// Probably prose, unless something has that name.
    IfExists,
    /// A field of a tool that is not known. Only rules that single a path out apply.
    Field,
    /// The same, but probably a word unless something has that name.
    FieldIfExists,
    /// A file that a search would come across.
    Reached,
    /// Policy rules do not apply to it, but it must not lead to byleave's own files.
    BuiltInOnly,
}

impl Certainty {
    pub fn needs_file(self) -> bool {
        matches!(self, Self::IfExists | Self::FieldIfExists)
    }

    pub fn is_field(self) -> bool {
        matches!(self, Self::Field | Self::FieldIfExists)
    }
}

impl PathUse {
    pub fn new(location: Location, access: Access) -> Self {
        let unless_directories = Vec::new();
        Self {
            location,
            access,
            certainty: Certainty::Certain,
            tool: None,
            as_directory: false,
            is_setup: false,
            unless_directories,
        }
    }
}

impl Location {
    /// Places a path whose `~` is already expanded, as far as `base` and `home` are known.
    pub fn of(text: &str, base: Option<&str>, home: &str) -> Self {
        match base {
            _ if text.starts_with('/') => Self::Disk(paths::join("", text)),
            _ if text.starts_with('~') && home.is_empty() => {
                Self::Name { text: text.to_owned(), outside: true }
            }
            Some(base) => Self::Disk(paths::join(base, text)),
            None => Self::Name { text: text.to_owned(), outside: paths::climbs(text) },
        }
    }

    /// Names that a search below `root` selects with a glob such as `*.env` or `.env*`.
    pub fn filtered(root: &str, filter: &str) -> Vec<Self> {
        if filter.starts_with('!') {
            return Vec::new();
        }
        let mut names = Vec::new();
        for filter in crate::braces::expand_braces(filter) {
            let filter = filter.trim_start_matches("**/").trim_start_matches("*/");
            // `*` may match nothing, and `[v]` is `v`.
            let shortest = filter.replace(['*', '[', ']'], "");
            let different =
                (shortest != filter && !filter.starts_with("*.")).then_some(shortest.as_str());
            for name in [filter].into_iter().chain(different).filter(|name| !name.is_empty()) {
                names.push(Self::Name { text: format!("{root}/{name}"), outside: false });
            }
        }
        names
    }
}

impl Analysis {
    pub(crate) fn at(place: Place) -> Self {
        let absolute = |path: &str| path.starts_with('/').then(|| paths::normalise(path));
        Self {
            run_dir: absolute(place.run_dir).unwrap_or_default(),
            home: absolute(place.home).unwrap_or_default(),
            state_dir: absolute(place.state_dir).unwrap_or_default(),
            hosts: place.hosts,
            accounts: place.accounts.to_vec(),
            findings: Vec::new(),
            redirects_input: false,
            safeguards: place.safeguards,
            is_scratch: place.is_scratch,
            is_shell: false,
            can_confine: false,
            asks_outside: false,
            sets_variables: false,
            managed: None,
        }
    }

    pub(crate) fn push(&mut self, subject: Subject, span: Option<Range<usize>>) {
        self.findings.push(Finding { subject, span, wrapper: None });
    }
}
