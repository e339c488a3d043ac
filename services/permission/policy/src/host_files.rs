//! The hosts' own settings and sign-ins, which built-in rules guard. Each host lists its own.

use crate::access::Access;
use crate::{paths, wildcard};

/// One host's files that an agent must leave alone.
#[derive(Debug)]
pub struct HostFiles {
    /// The host's name, as an [`Account`] gives it.
    pub host: &'static str,
    /// Its config directory by default, from the home directory.
    pub default_config: &'static str,
    /// The files.
    pub files: &'static Files,
}

/// Guarded files, by what an agent may not do with them unasked.
#[derive(Debug)]
pub struct Files {
    /// Not to be written: whatever makes a host run code or trust something, such as hooks,
    /// servers, plugins, skills, commands, env files, policies and trust lists.
    pub settings: &'static [FileSet],
    /// Not to be read or written: credentials.
    pub sign_ins: &'static [FileSet],
}

/// Some files and folders of one directory. A folder stands for all that is below it.
///
/// Patterns are in lower case, and compared without regard to case. `*` never spans a `/`.
#[derive(Debug, Clone, Copy)]
pub struct FileSet {
    base: Base,
    dir: &'static str,
    names: &'static [&'static str],
}

/// Where a [`FileSet`] starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Base {
    /// Each account's config directory, and any directory with the name of the default one, such
    /// as a project's `.claude`.
    Config,
    /// Any directory.
    AnyDir,
    /// The home directory.
    Home,
    /// `/`.
    Root,
}

/// A config directory that is not where its host keeps one by default.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    /// The host's name.
    pub host: String,
    /// The directory, with its symlinks followed.
    pub config_dir: String,
}

/// The directories of the agent's user that a [`Base`] can stand for.
pub(crate) struct UserDirs<'a> {
    pub home: &'a str,
    /// The same, with its symlinks followed.
    pub resolved_home: &'a str,
    pub accounts: &'a [Account],
}

static OWN: HostFiles = HostFiles {
    host: "byleave",
    default_config: ".byleave",
    files: &Files {
        settings: &[FileSet::new(Base::Config, "", &["*.json", "*.jsonc", "*.toml"])],
        sign_ins: &[],
    },
};

impl FileSet {
    /// `dir` is empty or has no `/` at either end. `names` are patterns within it.
    pub const fn new(base: Base, dir: &'static str, names: &'static [&'static str]) -> Self {
        Self { base, dir, names }
    }

    /// Whether the set holds `path`, which is in lower case. With `or_above`, so does the host's
    /// directory that holds it, since replacing that replaces the files, and any script in it.
    fn holds(&self, path: &str, host: &HostFiles, user: &UserDirs, or_above: bool) -> bool {
        let or_above = or_above && (self.base == Base::Config || !self.dir.is_empty());
        // Runs work in a sibling of byleave's own directory.
        let with_scripts = or_above && host.host != OWN.host;
        let from_base = |rest: &str| {
            after(self.dir, rest).is_some_and(|rest| {
                (with_scripts && is_script(rest))
                    || self.names.iter().any(|name| {
                        after(name, rest).is_some() || (or_above && is_start_of(name, rest))
                    })
            })
        };
        let from =
            |base: &str| paths::below(&base.to_ascii_lowercase(), path).is_some_and(from_base);
        match self.base {
            Base::Config => {
                let mut accounts = user.accounts.iter().filter(|account| account.host == host.host);
                tails(path).filter_map(|rest| after(host.default_config, rest)).any(from_base)
                    || accounts.any(|account| from(&account.config_dir))
            }
            Base::AnyDir => tails(path).any(from_base),
            // Without a known home, the path still starts with `~`.
            Base::Home => [user.resolved_home, user.home, "~"].into_iter().any(from),
            Base::Root => from("/"),
        }
    }
}

/// Why a person must see this use of a path, if they must.
pub(crate) fn guard(
    path: &str,
    access: Access,
    hosts: &[HostFiles],
    user: &UserDirs,
) -> Option<&'static str> {
    let path = path.to_ascii_lowercase();
    let is_in = |sets: fn(&Files) -> &[FileSet], or_above| {
        hosts
            .iter()
            .chain([&OWN])
            .any(|host| sets(host.files).iter().any(|set| set.holds(&path, host, user, or_above)))
    };
    if access != Access::Inspect && is_in(|files| files.sign_ins, false) {
        return Some("it holds a host's sign-in");
    }
    (access.may_write() && is_in(|files| files.settings, true))
        .then_some("writing there could change a policy or a host's hooks")
}

/// Loose patterns that cover every sign-in, for a search to look out for.
pub(crate) fn sign_in_patterns(hosts: &[HostFiles]) -> impl Iterator<Item = String> {
    let sets = hosts.iter().flat_map(|host| host.files.sign_ins);
    sets.flat_map(|set| set.names).map(|name| format!("*/{name}"))
}

/// Absolute patterns for the sign-ins in each account's directory.
pub(crate) fn sign_in_paths(hosts: &[HostFiles], home: &str, accounts: &[Account]) -> Vec<String> {
    let mut patterns = Vec::new();
    for host in hosts {
        let accounts = accounts.iter().filter(|account| account.host == host.host);
        // The wildcard covers a sibling such as `.claude-work`.
        let usual = paths::join(home, &format!("{}*", host.default_config));
        let configs = Vec::from_iter(accounts.map(|it| it.config_dir.clone()).chain([usual]));
        let data = [paths::join(home, ".local/share")];
        for set in host.files.sign_ins {
            let bases = if set.base == Base::Config { configs.as_slice() } else { &data };
            let dirs = bases.iter().map(|base| paths::join(base, set.dir));
            patterns
                .extend(dirs.flat_map(|dir| set.names.iter().map(move |it| paths::join(&dir, it))));
        }
    }
    patterns
}

/// Patterns in lower case, of which the path of each guarded file holds one.
pub(crate) fn stems(hosts: &[HostFiles], accounts: &[Account]) -> impl Iterator<Item = String> {
    let mut stems = Vec::from_iter(accounts.iter().map(|it| it.config_dir.to_ascii_lowercase()));
    for host in hosts.iter().chain([&OWN]) {
        for set in host.files.settings.iter().chain(host.files.sign_ins) {
            match (set.base, set.dir) {
                (Base::Config, "") => stems.push(host.default_config.to_owned()),
                (_, "") => stems.extend(set.names.iter().map(|&name| name.to_owned())),
                (_, dir) => stems.push(dir.to_owned()),
            }
        }
    }
    stems.into_iter()
}

/// Whether `path`, from a host's directory, looks like a program that its settings may name.
fn is_script(path: &str) -> bool {
    const ENDINGS: &str = "sh bash zsh fish ps1 py js mjs cjs ts mts cts rb pl php lua";
    let is_ending = |(_, ending): (&str, &str)| ENDINGS.split(' ').any(|it| it == ending);
    let is_named = |name: &str| matches!(name, "bin" | "scripts" | "statusline");
    // Hosts keep whole checkouts there.
    !path.starts_with("worktrees/")
        && (path.rsplit_once('.').is_some_and(is_ending) || path.split('/').any(is_named))
}

/// `path` from each of its components on.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    let first = path.trim_start_matches('/');
    std::iter::successors(Some(first), |rest| Some(rest.split_once('/')?.1))
}

/// What follows in `path`, if it starts with the components of `pattern`.
fn after<'a>(pattern: &str, path: &'a str) -> Option<&'a str> {
    pattern.split_terminator('/').try_fold(path, |rest, wanted| {
        let (name, rest) = rest.split_once('/').unwrap_or((rest, ""));
        (!name.is_empty() && fits(wanted, name)).then_some(rest)
    })
}

/// Whether `path` is a directory on the way to what `pattern` names.
fn is_start_of(pattern: &str, path: &str) -> bool {
    let mut wanted = pattern.split('/');
    path.split_terminator('/').all(|name| wanted.next().is_some_and(|wanted| fits(wanted, name)))
}

/// A sibling such as `.claude-work` is a second account even where no setting says so.
fn fits(pattern: &str, name: &str) -> bool {
    let is_sibling = |rest: &str| rest.starts_with(['-', '_']) && !rest.contains('.');
    wildcard::matches(pattern, name)
        || (pattern.starts_with('.') && name.strip_prefix(pattern).is_some_and(is_sibling))
}
