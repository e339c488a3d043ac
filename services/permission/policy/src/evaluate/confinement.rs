//! What the rules say of single files and variables, for a sandbox to hold a command to.

use super::Evaluator;
use crate::access::Access;
use crate::file::SECRETS;
use crate::findings::{Certainty, FileTool, Location, PathUse, Subject};
use crate::rules::secrets::variable_pattern;
use crate::rules::{Rule, Rules, Watch, lookalikes};
use crate::{
    Action, Analysis, Cause, Facts, Grant, Grants, Part, PathFact, PathKind, Place, Policy,
    host_files, paths, programs, wildcard,
};

const READ_SURFACES: [&str; 4] = ["path_read", "external_directory_read", "read", SECRETS];
const WRITE_SURFACES: [&str; 4] = ["path_write", "external_directory_write", "write", "edit"];

/// Stands for the files of a directory that no rule singles out.
const ANY_FILE: &str = "…";

/// How firmly the rules keep a command from a file, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Restriction {
    /// They allow it.
    None,
    /// Only the fallback objects, or a rule that asks about every file.
    Default,
    /// A rule denies every file.
    DeniedByDefault,
    /// A rule that singles it out asks.
    Asked,
    /// A rule that singles it out denies.
    Denied,
}

/// What a path names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    /// A file.
    File,
    /// A file that git tracks, to which `unlessTracked` applies.
    Tracked,
    /// A directory, which stands for the files in it that no rule singles out.
    Directory,
}

/// The patterns that lead a sandbox to the files that matter. All are absolute.
#[derive(Debug, Default)]
pub struct PathPatterns {
    /// Those that let a tool read outside the run's directory.
    pub readable: Vec<String>,
    /// Those that let one write there.
    pub writable: Vec<String>,
    /// Those of the denies and asks that say where their files are.
    pub restricted: Vec<String>,
    /// Those of the hosts' sign-ins, in which `*` never spans a slash.
    pub sign_ins: Vec<String>,
    /// Whether another deny or ask holds in any directory, so that only a walk finds its files.
    pub restricts_names: bool,
}

/// One policy's rules on files and variables, at one place.
pub struct FileRules<'a> {
    policy: &'a Policy,
    grants: Grants,
    granted: &'a [Grant],
    open_secrets: &'a [String],
    place: Analysis,
    anchors: Facts,
}

/// Tells quickly which paths a walk must report.
pub struct Watchlist {
    rules: Watch,
    host_stems: Watch,
    place: Analysis,
}

impl<'a> FileRules<'a> {
    /// `resolve` follows the symlinks of the place's directories. `open_secrets` are patterns, as
    /// under `secrets`, of what one command may read all the same.
    pub fn new(
        policy: &'a Policy,
        place: Place,
        granted: &'a [Grant],
        open_secrets: &'a [String],
        resolve: impl Fn(&str) -> String,
    ) -> Self {
        let place = Analysis::at(place);
        let fact = |dir: &String| {
            (dir.clone(), PathFact { resolved: resolve(dir), kind: PathKind::Directory })
        };
        let dirs = [&place.run_dir, &place.home, &place.state_dir];
        let paths = dirs.into_iter().filter(|dir| !dir.is_empty()).map(fact).collect();
        let anchors = Facts { paths, ..Facts::default() };
        Self { policy, grants: Grants::compile(granted), granted, open_secrets, place, anchors }
    }

    /// What keeps a command from reading the resolved `path`.
    pub fn reading(&self, path: &str, kind: FileKind) -> Restriction {
        let is_open = self.is_open(path, kind);
        let parts = self.parts(path, kind, Access::Read, FileTool::Read);
        strictest(
            parts
                .iter()
                .filter(|part| !is_open || matches!(part.cause, Cause::BuiltIn | Cause::Managed)),
        )
    }

    /// What keeps a command from changing it.
    pub fn writing(&self, path: &str, kind: FileKind) -> Restriction {
        let parts = [FileTool::Write, FileTool::Edit]
            .map(|tool| self.parts(path, kind, Access::Write, tool));
        // "Every write asks" was answered when the command was let run.
        strictest(parts.iter().flatten().filter(|part| {
            restriction(part) != Restriction::Default
                || part.surface.starts_with("external_directory")
        }))
    }

    /// What keeps a command from creating a file there. A new file gives no secret away.
    pub fn creating(&self, path: &str) -> Restriction {
        let parts = self.parts(path, FileKind::File, Access::Write, FileTool::Write);
        strictest(parts.iter().filter(|part| part.surface != SECRETS))
    }

    /// Whether it is among a host's settings, or is the host's directory that holds them.
    pub fn is_host_setting(&self, path: &str) -> bool {
        is_host_file(path, &self.place)
    }

    /// Whether a command must not see this variable.
    pub fn hides_variable(&self, name: &str, value: &str) -> bool {
        let hides = |rules: &Rules| match rules.secrets.of_variable(name) {
            Some(rule) => rule.action != Action::Allow,
            None => rules.guards_variables() && holds_secret(name, value),
        };
        let mut patterns = self.open_secrets.iter().filter_map(|it| variable_pattern(it));
        let is_open = patterns.any(|pattern| matches_any_case(pattern, name));
        let managed = self.policy.managed.as_deref().map(|managed| &managed.rules);
        (!is_open && hides(&self.policy.rules))
            || managed.is_some_and(|rules| {
                hides(rules) && (!is_open || rules.secrets.of_variable(name).is_some())
            })
    }

    /// Where the rules and grants point.
    pub fn patterns(&self) -> PathPatterns {
        let allowed = |surface: &'static str| {
            let rules = self.policy.rules.on(surface).filter(|it| it.action == Action::Allow);
            let granted = self.granted.iter().filter(move |grant| grant.surface == surface);
            rules.map(|rule| &rule.source.pattern).chain(granted.map(|grant| &grant.pattern))
        };
        let opened = self.open_secrets.iter().filter(|pattern| pattern.contains('/'));
        let readable = allowed("external_directory_read").chain(opened);
        let Analysis { hosts, home, accounts, .. } = &self.place;
        let mut patterns = PathPatterns {
            readable: readable.filter_map(|pattern| self.absolute(pattern)).collect(),
            writable: allowed("external_directory_write")
                .filter_map(|pattern| self.absolute(pattern))
                .collect(),
            restricted: Vec::new(),
            sign_ins: host_files::sign_in_paths(hosts, home, accounts),
            restricts_names: false,
        };
        for rule in self.file_rules().filter(|rule| restricts(rule)) {
            let pattern = lookalikes::as_typed(&rule.source.pattern);
            let is_name = rule.source.surface == SECRETS && !pattern.contains('/');
            match self.absolute(&pattern).filter(|_| !is_name) {
                Some(absolute) => patterns.restricted.push(absolute),
                None => patterns.restricts_names = true,
            }
        }
        patterns
    }

    /// Covers every path for which these rules may differ from those for its directory.
    pub fn watchlist(&self) -> Watchlist {
        let denies_all = |rule: &Rule| {
            rule.action == Action::Deny
                && rule.is_catch_all()
                && !rule.source.surface.starts_with("external_directory")
        };
        // Under a deny on everything, it is the allows that single files out.
        let has_exceptions = self.file_rules().any(denies_all);
        let watched = self
            .file_rules()
            .filter(|rule| restricts(rule) || (has_exceptions && !rule.is_catch_all()));
        let sign_ins = Vec::from_iter(host_files::sign_in_patterns(self.place.hosts));
        let patterns = watched.map(|rule| &rule.source.pattern).chain(&sign_ins);
        let rules = Watch::covering(patterns.map(String::as_str));
        let stems = host_files::stems(self.place.hosts, &self.place.accounts);
        let host_stems = Watch::exactly(stems.map(|stem| format!("*{stem}*")));
        Watchlist { rules, host_stems, place: self.place.clone() }
    }

    fn file_rules(&self) -> impl Iterator<Item = &Rule> {
        let policies = [self.policy].into_iter().chain(self.policy.managed.as_deref());
        let rules = policies.flat_map(|policy| {
            READ_SURFACES.into_iter().chain(WRITE_SURFACES).flat_map(|name| policy.rules.on(name))
        });
        rules.filter(|rule| variable_pattern(&rule.source.pattern).is_none())
    }

    /// `None` for a pattern that may match in any directory.
    fn absolute(&self, pattern: &str) -> Option<String> {
        let pattern = paths::expand_home(pattern, &self.place.home);
        let is_placed = !pattern.starts_with(['*', '?', '~']);
        is_placed.then(|| paths::normalise(&paths::join(&self.place.run_dir, &pattern)))
    }

    fn is_open(&self, path: &str, kind: FileKind) -> bool {
        if self.open_secrets.is_empty() {
            return false;
        }
        let path = file_of(path, kind);
        let spellings = super::Anchors::new(&self.place, &self.anchors, true).spell(&path);
        self.open_secrets.iter().any(|pattern| match pattern.contains('/') {
            true => {
                let pattern = paths::expand_home(pattern, "");
                spellings.iter().any(|spelling| matches_any_case(&pattern, spelling))
            }
            false => matches_any_case(pattern, paths::basename(&path)),
        })
    }

    fn parts(&self, path: &str, kind: FileKind, access: Access, tool: FileTool) -> Vec<Part> {
        let path = file_of(path, kind);
        // Given grants, the evaluator words an offer for each ask, which takes long the first time.
        let may_cover = |grant: &Grant| {
            wildcard::matches(&paths::expand_home(&grant.pattern, &self.place.home), &path)
        };
        let grants = self.granted.iter().any(may_cover).then_some(&self.grants);
        let (mut analysis, mut facts) = (self.place.clone(), self.anchors.clone());
        facts.paths.insert(path.clone(), PathFact { resolved: path.clone(), kind: PathKind::File });
        facts.tracked.extend((kind == FileKind::Tracked).then(|| path.clone()));
        let used = PathUse::new(Location::Disk(path), access);
        let used = PathUse { certainty: Certainty::Reached, tool: Some(tool), ..used };
        analysis.push(Subject::Path(used), None);

        let Policy { rules, managed, yolo, .. } = self.policy;
        let mut parts = Evaluator::of(rules, &analysis, &facts, grants).parts;
        parts.retain(|part| !(*yolo && part.action == Action::Ask && part.cause.is_overridable()));
        // `ifUndoable` was applied when the command was let run.
        let conditional = || {
            WRITE_SURFACES
                .into_iter()
                .flat_map(|it| rules.on(it))
                .filter(|it| it.condition.is_some())
        };
        parts.retain(|part| {
            restriction(part) != Restriction::Asked
                || conditional().all(|rule| part.rule.as_ref() != Some(&rule.source))
        });
        if let Some(managed) = managed {
            let objections = Evaluator::of(&managed.rules, &analysis, &facts, None).parts;
            parts.extend(objections.into_iter().map(|part| Part { cause: Cause::Managed, ..part }));
        }
        parts
    }
}

impl Watchlist {
    /// Whether a rule may single out this absolute path. That of a directory ends with a slash.
    pub fn matches(&self, path: &str) -> bool {
        self.rules.matches(path)
    }

    /// [`FileRules::is_host_setting`], but quick for a path that is not.
    pub fn is_host_setting(&self, path: &str) -> bool {
        self.host_stems.matches(path) && is_host_file(path, &self.place)
    }
}

fn is_host_file(path: &str, place: &Analysis) -> bool {
    let Analysis { home, accounts, hosts, .. } = place;
    let user = host_files::UserDirs { home, resolved_home: home, accounts };
    host_files::guard(path, Access::Write, hosts, &user).is_some()
}

/// A proxy or a package index is named like a secret, but its address needs a password to be one.
fn holds_secret(name: &str, value: &str) -> bool {
    let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let has_password =
        authority.and_then(|it| it.split_once('@')).is_some_and(|it| it.0.contains(':'));
    let name = name.to_ascii_lowercase();
    let is_address =
        ["_proxy", "_index_url", "_registry_url"].iter().any(|end| name.ends_with(end));
    has_password || (programs::looks_secret(&name) && (!is_address || value.contains(['@', '?'])))
}

fn file_of(path: &str, kind: FileKind) -> String {
    if kind == FileKind::Directory { paths::join(path, ANY_FILE) } else { path.to_owned() }
}

fn matches_any_case(pattern: &str, value: &str) -> bool {
    wildcard::matches(&lookalikes::fold(pattern), &lookalikes::fold(value))
}

fn restricts(rule: &Rule) -> bool {
    rule.action != Action::Allow && !rule.is_catch_all()
}

fn strictest<'p>(parts: impl Iterator<Item = &'p Part>) -> Restriction {
    parts.map(restriction).max().unwrap_or(Restriction::None)
}

fn restriction(part: &Part) -> Restriction {
    let general = part.rule.as_ref().filter(|rule| wildcard::is_catch_all(&rule.pattern));
    let is_fallback = part.cause == Cause::Fallback || general.is_some_and(|it| it.surface == "*");
    match (part.action, general) {
        (Action::Allow, _) => Restriction::None,
        _ if is_fallback => Restriction::Default,
        (Action::Deny, Some(_)) => Restriction::DeniedByDefault,
        (Action::Deny, None) => Restriction::Denied,
        (_, Some(_)) => Restriction::Default,
        (_, None) => Restriction::Asked,
    }
}
