//! Which of a host's own files an agent must leave alone, and which it is meant to use.

/// A host's own files. An agent may use whatever is not listed as it does any other file.
#[derive(Debug)]
pub struct Files {
    /// What makes the host run code or trust something: hooks, servers, plugins, tools, skills,
    /// commands, agents, env files, policies and trust lists. An agent must not write them unasked.
    pub settings: &'static [FileSet],
    /// Credentials. An agent must not read or write them unasked.
    pub sign_ins: &'static [FileSet],
    /// Where the host tells its agent to read and write its plans.
    pub plans: &'static [FileSet],
    /// Where the host tells its agent to read a tool's result that was too long to show.
    pub results: &'static [FileSet],
}

/// Some files and folders of one directory. A folder stands for all that is below it.
///
/// Patterns are in lower case, to be compared without regard to case. `*` is any text within one
/// name: it never spans a `/`.
#[derive(Debug, Clone, Copy)]
pub struct FileSet {
    /// Where `dir` starts from.
    pub base: Base,
    /// The directory, with no `/` at either end. Empty means the base itself.
    pub dir: &'static str,
    /// Patterns within it, of one name or several joined by `/`.
    pub names: &'static [&'static str],
}

/// Where a [`FileSet`] starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Base {
    /// Each account's config directory, as [`Host::config_dir`](crate::Host::config_dir) gives it.
    /// Gemini CLI's is the parent of `.gemini`, and by default the home directory.
    Config,
    /// Any directory, such as a project's.
    AnyDir,
    /// The home directory.
    Home,
    /// `/`.
    Root,
}

impl FileSet {
    pub(crate) const fn new(base: Base, dir: &'static str, names: &'static [&'static str]) -> Self {
        Self { base, dir, names }
    }

    /// Each whole pattern, relative to the base.
    pub fn patterns(&self) -> impl Iterator<Item = String> {
        self.names.iter().map(|name| match self.dir {
            "" => (*name).to_owned(),
            dir => format!("{dir}/{name}"),
        })
    }
}
