//! Facts about a made-up disk, for a verdict where there is no real one to read.

use std::path::{Path, PathBuf};

use byleave_proto::v1::{
    Facts, GitFact, GlobFact, NeedFacts, PathFact, PathKind, Place, SearchFact,
};

/// Answers `need` for an empty disk, on which every path is as it is spelled.
pub fn assume_missing(need: &NeedFacts, facts: &mut Facts) {
    let missing = |path: &String| PathFact {
        path: path.clone(),
        resolved: as_spelled(path).to_string_lossy().into_owned(),
        kind: PathKind::Missing.into(),
    };
    facts.paths.extend(need.paths.iter().map(missing));
    facts.globs.extend(
        need.globs
            .iter()
            .map(|pattern| GlobFact { pattern: pattern.clone(), ..GlobFact::default() }),
    );
    facts
        .git
        .extend(need.git.iter().map(|dir| GitFact { path: dir.clone(), ..GitFact::default() }));
    let searches = need.searches.iter();
    facts
        .searches
        .extend(searches.map(|search| SearchFact { id: search.id.clone(), ..Default::default() }));
}

/// Answers `need` for a disk that has only the directories of `place` and `cwd`, and a git
/// repository without files in the run's directory.
pub fn assume_empty_work_tree(place: &Place, cwd: &str, need: &NeedFacts, facts: &mut Facts) {
    assume_missing(need, facts);
    facts.answers_searches = true;
    let git_dir = Path::new(&place.run_dir).join(".git");
    let mut directories = vec![git_dir.as_path(), Path::new(cwd)];
    directories
        .extend(place.machine.iter().flat_map(|it| [&it.home, &it.state_dir]).map(Path::new));
    for fact in &mut facts.paths {
        if git_dir.join("HEAD") == Path::new(&fact.resolved) {
            fact.set_kind(PathKind::File);
        } else if directories.iter().any(|dir| dir.starts_with(&fact.resolved)) {
            fact.set_kind(PathKind::Directory);
        }
    }
    for fact in &mut facts.git {
        match as_spelled(&fact.path).starts_with(&place.run_dir) {
            true => fact.git_dir = git_dir.to_string_lossy().into_owned(),
            false => fact.finds_none = true,
        }
    }
}

/// Where a path leads on a disk without links.
fn as_spelled(path: &str) -> PathBuf {
    let mut resolved = PathBuf::new();
    for name in Path::new(path) {
        if name == ".." {
            resolved.pop();
        } else {
            resolved.push(name);
        }
    }
    resolved
}
