//! The ways in which a pattern may name a path, and what counts as inside.

use crate::analysis::Access;
use crate::{Analysis, Facts, PathKind, built_in, paths};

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
    run_dir: Anchor<'a>,
    home: Anchor<'a>,
    state_dir: Anchor<'a>,
    /// Whether to spell paths from `./` and `../` too.
    dotted: bool,
}

impl<'a> Anchors<'a> {
    pub fn new(analysis: &'a Analysis, facts: &'a Facts, dotted: bool) -> Self {
        Self {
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

    pub fn home(&self) -> &'a str {
        self.home.resolved
    }

    pub fn is_state(&self, path: &str) -> bool {
        built_in::is_state(path, self.state_dir.resolved)
            || built_in::is_state(path, self.state_dir.given)
    }

    pub fn encloses_state(&self, path: &str, access: Access) -> bool {
        built_in::encloses_state(path, access, self.state_dir.resolved)
    }

    /// A normalised path: as it is, relative to the run's directory, and relative to the home.
    pub fn spell(&self, path: &str) -> Vec<String> {
        let mut spellings = vec![path.to_owned()];
        if !path.starts_with('/') {
            // It is below some directory, which a pattern such as `*/.netrc` allows for.
            spellings.push(format!("…/{path}"));
            return spellings;
        }
        match self.run_dir.below(path) {
            Some("") => spellings.push(".".to_owned()),
            Some(rest) => {
                // A file named `~` is not the home.
                spellings.extend(paths::after_home(rest).is_none().then(|| rest.to_owned()));
                spellings.extend(self.dotted.then(|| format!("./{rest}")));
            }
            None if self.dotted && !self.run_dir.given.is_empty() => {
                spellings.push(paths::relative(self.run_dir.resolved, path));
            }
            None => {}
        }
        let abbreviated = |home| paths::abbreviate_home(path, home);
        spellings.extend(abbreviated(self.home.resolved).or_else(|| abbreviated(self.home.given)));
        for anchor in
            [self.run_dir, self.home].iter().filter(|anchor| anchor.given != anchor.resolved)
        {
            spellings.extend(
                paths::below(anchor.resolved, path).map(|rest| paths::join(anchor.given, rest)),
            );
        }
        spellings
    }
}

/// The same spellings with a final slash, which `dir/*` matches.
pub(super) fn with_slash(spellings: &[String]) -> Vec<String> {
    let slashed = |spelling: &String| [spelling.trim_end_matches('/'), "/"].concat();
    spellings.iter().filter(|spelling| *spelling != ".").map(slashed).collect()
}
