//! The ways in which a pattern may name a path, and what counts as inside.

use std::borrow::Cow;

use crate::access::Access;
use crate::{Analysis, Facts, PathKind, built_in, host_files, paths};

/// A directory that the call came with, as given and with its symlinks followed.
#[derive(Clone, Copy)]
struct Anchor<'a> {
    given: &'a str,
    resolved: &'a str,
}

impl<'a> Anchor<'a> {
    fn new(given: &'a str, facts: &'a Facts) -> Self {
        let fact = facts.paths.get(given).filter(|fact| fact.kind != PathKind::Unresolved);
        Self { given, resolved: fact.map_or(given, |fact| &fact.resolved) }
    }

    fn below(self, path: &str) -> Option<&str> {
        paths::below(self.resolved, path).or_else(|| paths::below(self.given, path))
    }
}

pub(super) struct Anchors<'a> {
    pub analysis: &'a Analysis,
    run_dir: Anchor<'a>,
    home: Anchor<'a>,
    state_dir: Anchor<'a>,
    /// Whether to spell paths from `./` and `../` too.
    dotted: bool,
}

impl<'a> Anchors<'a> {
    pub fn new(analysis: &'a Analysis, facts: &'a Facts, dotted: bool) -> Self {
        Self {
            analysis,
            run_dir: Anchor::new(&analysis.run_dir, facts),
            home: Anchor::new(&analysis.home, facts),
            state_dir: Anchor::new(&analysis.state_dir, facts),
            dotted,
        }
    }

    /// A run that starts in a home directory, or above one, does not own what is in it.
    pub fn is_inside(&self, resolved: &str) -> bool {
        let (run_dir, home) = (self.run_dir.resolved, self.home.resolved);
        let holds = |directory, path| paths::below(directory, path).is_some();
        run_dir != "/"
            && holds(run_dir, resolved)
            && !(holds(run_dir, home) && holds(home, resolved))
    }

    /// `path` from the run's directory on, or all of it if it is elsewhere.
    pub fn within_run<'p>(&self, path: &'p str) -> &'p str {
        paths::below(self.run_dir.resolved, path).unwrap_or(path)
    }

    pub fn home(&self) -> &'a str {
        self.home.resolved
    }

    pub fn is_state(&self, path: &str) -> bool {
        built_in::is_state(path, self.state_dir.resolved)
            || built_in::is_state(path, self.state_dir.given)
            || (!path.starts_with('/') && self.may_be_state(path))
    }

    /// Whether a path from an unknown directory contains the state directory's path relative to home.
    fn may_be_state(&self, path: &str) -> bool {
        let way = paths::below(self.home.given, self.state_dir.given);
        way.is_some_and(|way| {
            way.starts_with('.') && format!("/{path}/").contains(&format!("/{way}/"))
        })
    }

    pub fn encloses_state(&self, path: &str, access: Access) -> bool {
        built_in::encloses_state(path, access, self.state_dir.resolved)
    }

    /// Why a person must see this use of a host's own file, if it is one.
    pub fn guard(&self, path: &str, access: Access) -> Option<&'static str> {
        let Analysis { home, accounts, hosts, .. } = self.analysis;
        let user = host_files::UserDirs { home, resolved_home: self.home.resolved, accounts };
        host_files::guard(path, access, hosts, &user)
    }

    /// A normalised path: as it is, relative to the run's directory, and relative to the home.
    pub fn spell<'p>(&self, path: &'p str) -> Vec<Cow<'p, str>> {
        let mut spellings = Vec::with_capacity(4);
        spellings.push(path.into());
        if !path.starts_with('/') {
            // It is below some directory, which a pattern such as `*/.netrc` allows for.
            spellings.push(format!("…/{path}").into());
            return spellings;
        }
        match self.run_dir.below(path) {
            Some("") => spellings.push(".".into()),
            Some(rest) => {
                // A file named `~` is not the home.
                spellings.extend(paths::after_home(rest).is_none().then_some(rest.into()));
                spellings.extend(self.dotted.then(|| ["./", rest].concat().into()));
            }
            None if self.dotted && !self.run_dir.given.is_empty() => {
                spellings.push(paths::relative(self.run_dir.resolved, path).into());
            }
            None => {}
        }
        let abbreviated = |home| paths::abbreviate_home(path, home);
        spellings.extend(
            abbreviated(self.home.resolved)
                .or_else(|| abbreviated(self.home.given))
                .map(Cow::Owned),
        );
        for anchor in
            [self.run_dir, self.home].iter().filter(|anchor| anchor.given != anchor.resolved)
        {
            spellings.extend(
                paths::below(anchor.resolved, path)
                    .map(|rest| paths::join(anchor.given, rest).into()),
            );
        }
        spellings
    }
}

/// The same spellings with a final slash, which `dir/*` matches.
pub(super) fn with_slash(spellings: &[Cow<str>]) -> Vec<Cow<'static, str>> {
    let slashed = |spelling: &Cow<str>| [spelling.trim_end_matches('/'), "/"].concat().into();
    spellings.iter().filter(|spelling| *spelling != ".").map(slashed).collect()
}
