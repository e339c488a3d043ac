//! Reads facts from this machine's disk. A local server and a client run the same code.

use std::{
    ffi::OsString,
    fs,
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use byleave_proto::v1::{Facts, FileFact, GlobFact, NeedFacts, PathFact, PathKind, SearchFact};

use super::{search::Searcher, tracked};

/// Linux gives up on a path after as many links.
const MAX_LINKS: usize = 40;
const MAX_MATCHES: usize = 2000;
const MAX_WALKED: usize = 50_000;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Adds the answers to `need` to `facts`. It blocks.
pub fn gather(need: &NeedFacts, facts: &mut Facts) {
    let known = facts.paths.len();
    facts.answers_searches = true;
    facts.paths.extend(need.paths.iter().map(|path| path_fact(path)));
    facts
        .repositories
        .extend(need.repositories.iter().filter_map(|dir| super::git::repository(dir)));
    facts.git.extend(need.git.iter().map(|dir| super::git::reach(dir)));
    facts.files.extend(need.files.iter().filter_map(|path| file_fact(path)));
    for pattern in &need.globs {
        let matches = expand(pattern);
        let incomplete = matches.is_none();
        let matches = matches.unwrap_or_default();
        facts.paths.extend(matches.iter().map(|path| path_fact(path)));
        facts.globs.push(GlobFact { pattern: pattern.clone(), matches, incomplete });
    }
    let mut searcher = None;
    for search in &need.searches {
        let searcher = searcher.get_or_insert_with(|| Searcher::new(&need.watched));
        let matches = expand(&search.roots).and_then(|roots| searcher.find(search, &roots));
        let incomplete = matches.is_none();
        let matches = matches.unwrap_or_default();
        facts.paths.extend(matches.iter().map(|path| path_fact(path)));
        facts.searches.push(SearchFact { id: search.id.clone(), matches, incomplete });
    }
    if !need.check_tracked.is_empty() {
        let found = facts.paths.get(known..).unwrap_or_default();
        facts.tracked.extend(tracked::among(found, &need.check_tracked));
    }
}

fn path_fact(path: &str) -> PathFact {
    let (resolved, kind) = resolve(Path::new(path))
        .and_then(|(resolved, kind)| Some((resolved.into_os_string().into_string().ok()?, kind)))
        .unwrap_or_default();
    PathFact { path: path.to_owned(), resolved, kind: kind.into() }
}

fn file_fact(path: &str) -> Option<FileFact> {
    let resolved = path_fact(path).resolved;
    fs::metadata(&resolved).ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
    Some(FileFact { path: path.to_owned(), text: fs::read_to_string(&resolved).ok()?, resolved })
}

/// Follows links as the kernel does. Unlike `canonicalize` it also says where a write to a
/// missing file or through a dangling link would land.
fn resolve(path: &Path) -> Option<(PathBuf, PathKind)> {
    if !path.is_absolute() {
        return None;
    }
    let mut resolved = PathBuf::from("/");
    let mut pending = steps(path);
    let mut links = 0;
    while let Some(step) = pending.pop() {
        if step == ".." {
            resolved.pop();
            continue;
        }
        resolved.push(step);
        if file_type(&resolved)?.is_some_and(|found| found.is_symlink()) {
            links += 1;
            // What `/proc/self` leads to depends on who looks, and the agent is another process.
            if links > MAX_LINKS || resolved.starts_with("/proc") {
                return None;
            }
            let target = fs::read_link(&resolved).ok()?;
            resolved.pop();
            if target.is_absolute() {
                resolved = PathBuf::from("/");
            }
            pending.extend(steps(&target));
        }
    }
    let kind = match file_type(&resolved)? {
        None => PathKind::Missing,
        Some(found) if found.is_dir() => PathKind::Directory,
        Some(_) => PathKind::File,
    };
    Some((resolved, kind))
}

/// The names along a path, last first.
fn steps(path: &Path) -> Vec<OsString> {
    path.components()
        .rev()
        .filter(|step| matches!(step, Component::Normal(_) | Component::ParentDir))
        .map(|step| step.as_os_str().to_owned())
        .collect()
}

/// `Some(None)` where nothing is, and `None` where we cannot tell.
fn file_type(path: &Path) -> Option<Option<fs::FileType>> {
    match fs::symlink_metadata(path) {
        Ok(metadata) => Some(Some(metadata.file_type())),
        Err(error) => match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Some(None),
            // Long text, such as a commit message, is often looked up as a possible file name.
            ErrorKind::InvalidFilename
                if path.as_os_str().len() < byleave_domain::limits::PATH_BYTES =>
            {
                Some(None)
            }
            _ => None,
        },
    }
}

fn expand(pattern: &str) -> Option<Vec<String>> {
    // The crate's own leading-dot option also hides dotfiles from `.env*`, so it is applied after.
    let shell_rules = glob::MatchOptions {
        case_sensitive: true,
        require_literal_separator: true,
        require_literal_leading_dot: true,
    };
    let compiled = glob::Pattern::new(pattern).ok().filter(|_| is_short_walk(pattern))?;
    let mut matches = Vec::new();
    for (seen, entry) in glob::glob(pattern).ok()?.enumerate() {
        if seen >= MAX_MATCHES {
            return None;
        }
        let path = entry.ok()?.into_os_string().into_string().ok()?;
        let hidden = compiled.matches(&path) && !compiled.matches_with(&path, shell_rules);
        if !hidden {
            matches.push(path);
        }
    }
    Some(matches)
}

/// A search that finds nothing can still read a whole disk, so its directories are counted first.
fn is_short_walk(pattern: &str) -> bool {
    let (mut above, mut left) = (String::new(), MAX_WALKED);
    for step in pattern.rsplit_once('/').unwrap_or_default().0.split('/') {
        if step.contains(['*', '?', '[']) {
            let everything = format!("{above}{}", if step == "**" { "**/*" } else { "*" });
            left -= glob::glob(&everything).map_or(left, |entries| entries.take(left).count());
        }
        above.extend([step, "/"]);
    }
    left > 0
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn tree() -> (tempfile::TempDir, String) {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("a/b")).unwrap();
        fs::write(root.join("a/.env"), "").unwrap();
        fs::write(root.join("a/app.env"), "").unwrap();
        symlink("a/b", root.join("link")).unwrap();
        symlink(root.join("a/later"), root.join("dangling")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        (dir, root.to_str().unwrap().to_owned())
    }

    #[test]
    fn paths_resolve_as_the_kernel_would() {
        let (_dir, root) = tree();
        for (path, resolved, kind) in [
            ("link", "a/b", PathKind::Directory),
            ("link/../.env", "a/.env", PathKind::File),
            ("link/new/file", "a/b/new/file", PathKind::Missing),
            ("gone/../link", "a/b", PathKind::Directory),
            ("dangling", "a/later", PathKind::Missing),
        ] {
            let fact = path_fact(&format!("{root}/{path}"));
            assert_eq!((fact.kind(), fact.resolved), (kind, format!("{root}/{resolved}")));
        }
        for unknown in [format!("{root}/loop"), format!("{root}/a\0"), "relative".to_owned()] {
            assert_eq!(path_fact(&unknown).kind(), PathKind::Unspecified);
        }
    }

    #[test]
    fn a_search_that_would_never_end_is_given_up() {
        let (_dir, root) = tree();
        assert_eq!(expand(&format!("{root}/a/**/none")), Some(Vec::new()));
        for name in ["up", "again"] {
            symlink("..", format!("{root}/a/b/{name}")).unwrap();
        }
        assert_eq!(expand(&format!("{root}/a/**/none")), None);
    }

    #[tokio::test]
    async fn a_local_server_learns_what_a_client_would_send() {
        let (_dir, root) = tree();
        let paths = [
            "", "a/", "a/./b", "a//.env", "a/.env/", "a/.env/x", "gone", "gone/x", "a/.env",
            "link", "link/x", "a/..", "loop", "a\0",
        ];
        for pair in paths.iter().flat_map(|one| paths.map(|other| [*one, other])) {
            let paths = pair
                .iter()
                .chain(&["a", "a/b"])
                .map(|path| format!("{root}/{path}"))
                .chain([root.clone()]);
            let need = NeedFacts { paths: paths.collect(), ..NeedFacts::default() };
            let mut sent = Facts::default();
            gather(&need, &mut sent);
            let disk = crate::Disk::Local(Default::default());
            let mut learnt = disk.learn("", need, Facts::default()).await.unwrap().unwrap();
            for facts in [&mut learnt, &mut sent] {
                facts.paths.sort_by_key(|fact| fact.path.clone());
            }
            assert_eq!(learnt.paths, sent.paths);
        }
    }

    #[test]
    fn only_a_literal_dot_matches_a_dotfile() {
        let (_dir, root) = tree();
        assert_eq!(expand(&format!("{root}/a/*env")), Some(vec![format!("{root}/a/app.env")]));
        assert_eq!(expand(&format!("{root}/a/.env*")), Some(vec![format!("{root}/a/.env")]));
    }
}
