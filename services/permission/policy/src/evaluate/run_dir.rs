//! What the disk says about where a call works: whether that can be restored, and which settings
//! git would obey there.

use byleave_tool_call::Tool;

use crate::access::Access;
use crate::findings::{Command, Location, Subject};
use crate::{Analysis, Facts, PathKind, paths, programs};

/// The sandbox has its own.
const TEMP: &str = "/tmp";

/// Whether the run's directory is its scratch directory or in a git work tree, and is no home
/// directory. The error is the paths to look up first.
pub(super) fn is_restorable(analysis: &Analysis, facts: &Facts) -> Result<bool, Vec<String>> {
    let Analysis { run_dir, home, is_scratch, .. } = analysis;
    if run_dir.is_empty() {
        return Ok(false);
    }
    let marks = |dir: &str| [".git", ".git/HEAD"].map(|name| paths::join(dir, name));
    let require = |mut paths: Vec<String>| {
        paths.retain(|path| !path.is_empty() && !facts.paths.contains_key(path));
        if paths.is_empty() { Ok(()) } else { Err(paths) }
    };
    let is_top = |dir: &str| {
        let is_file = |path| facts.paths.get(path).is_some_and(|it| it.kind == PathKind::File);
        marks(dir).iter().any(is_file)
    };
    require([run_dir.clone(), home.clone()].into_iter().chain(marks(run_dir)).collect())?;
    let resolved = |path| facts.paths.get(path).map_or("", |fact| fact.resolved.as_str());
    let (dir, home) = (resolved(run_dir), resolved(home));
    if *is_scratch || is_top(run_dir) {
        return Ok(!may_be_home(dir, home));
    }
    let above = || std::iter::successors(parent(dir), |dir| parent(dir));
    require(above().flat_map(marks).collect())?;
    Ok(above().find(|dir| is_top(dir)).is_some_and(|top| !may_be_home(top, home)))
}

fn parent(dir: &str) -> Option<&str> {
    dir.rsplit_once('/').map(|(parent, _)| parent).filter(|parent| !parent.is_empty())
}

fn may_be_home(dir: &str, home: &str) -> bool {
    matches!(dir, "" | "/" | "/root")
        || matches!(parent(dir), Some("/home" | "/Users"))
        || paths::below(dir, home).is_some()
}

/// Whether the call is to have a snapshot, if its place can have one.
pub(super) fn wants_snapshot(analysis: &Analysis) -> bool {
    let may_change = |subject: &Subject| match subject {
        Subject::Command(Command { words, only_if_named, .. }) => {
            !(*only_if_named || programs::is_harmless(words) || programs::only_reads(words))
        }
        Subject::Path(used) => {
            let is_stream = matches!(&used.location, Location::Disk(it) if it.starts_with("/dev/"));
            matches!(used.access, Access::Write | Access::Edit) && !is_stream
        }
        Subject::Tool(name) => Tool::named(name).is_none(),
        Subject::Mcp(_) | Subject::Concern { .. } => true,
        _ => false,
    };
    analysis.safeguards.snapshots && analysis.findings.iter().any(|it| may_change(&it.subject))
}

/// Whether git would obey only settings that no confined command can have written.
///
/// Such a command can make a repository below the run's directory, or add one as a submodule,
/// and that repository's settings can name a program to run.
pub(super) fn git_is_trusted(command: &Command, analysis: &Analysis, facts: &Facts) -> bool {
    let here = command.git_directory.as_ref().and_then(|dir| facts.git.get(dir));
    let Some((here, own)) = here.zip(facts.git.get(&analysis.run_dir)) else { return false };
    let subcommand = programs::git_subcommand(&command.words).and_then(|(_, rest)| rest.first());
    let is_own = !analysis.is_scratch && !own.git_dir.is_empty() && here.git_dir == own.git_dir;
    here.finds_none
        || (is_own && (!own.has_submodules || subcommand.is_some_and(|word| word == "push")))
}

/// The path that makes this `git checkout` discard changes, if something is there.
pub(super) fn checkout_path(command: &Command) -> Option<String> {
    Some(paths::join(command.git_directory.as_ref()?, programs::checkout_operand(&command.words)?))
}

/// The entry of `/tmp` that holds `path`.
pub(super) fn temp_entry(path: &str) -> Option<String> {
    let name = paths::below(TEMP, path)?.split('/').next()?;
    Some(paths::join(TEMP, name))
}

/// Whether a confined command means its own `/tmp`, as the real one has nothing of that name.
pub(super) fn is_own_temp(path: &str, facts: &Facts) -> bool {
    let is_missing = |entry| facts.paths.get(&entry).is_some_and(|it| it.kind == PathKind::Missing);
    path == TEMP || temp_entry(path).is_some_and(is_missing)
}
