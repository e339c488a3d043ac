//! Programs that read the files below a directory, and which of those files they open.
//! Wherever an option cannot be followed exactly, the traversal includes more files, never fewer.

use super::line::{Item, Line};
use crate::access::Access;
use crate::{IgnoreFiles, Symlinks, Traversal};

#[derive(Debug, Clone, Default)]
pub(crate) struct Recursion {
    pub traversal: Traversal,
    pub access: Access,
    /// Without an operand it searches the current directory.
    pub defaults_to_here: bool,
    /// Unless a pipe feeds it, which it then reads instead.
    pub prefers_pipe: bool,
    /// It recurses only when both of two operands are directories.
    pub needs_two_directories: bool,
    /// Its operands are git's pathspecs, which may be patterns.
    pub takes_pathspecs: bool,
}

/// Each option's name and value, in order.
type Options<'a> = [(&'a str, &'a str)];

pub(super) fn of(line: &Line) -> Option<Recursion> {
    let options = Vec::from_iter(line.items.iter().filter_map(|item| match item {
        Item::Option { name, value, .. } => Some((name.as_ref(), value.map_or("", |it| it.text))),
        _ => None,
    }));
    let has = |names: &str| has_option(&options, names);
    let below = |symlinks| Recursion {
        traversal: Traversal { symlinks, ..Traversal::default() },
        ..Recursion::default()
    };
    let here = |traversal| Recursion { traversal, defaults_to_here: true, ..Recursion::default() };
    let git = |ignores| Traversal {
        ignore_files: if ignores { IgnoreFiles::Git } else { IgnoreFiles::None },
        ..Traversal::default()
    };
    let by_pathspec = |traversal| Recursion { takes_pathspecs: true, ..here(traversal) };
    let is_about_itself = |name: &str| matches!(name, "--version" | "--help" | "--type-list");
    match (line.name, line.subcommand()) {
        ("rg", _) if matches!(options.as_slice(), [(name, _)] if is_about_itself(name)) => None,
        ("grep" | "egrep" | "fgrep" | "zgrep", _) => grep(&options).map(here),
        ("rg", _) => Some(Recursion {
            access: if options.iter().any(|(name, _)| *name == "--files") {
                Access::Inspect
            } else {
                Access::Read
            },
            // A pipe may hold its patterns instead.
            prefers_pipe: !has("-f --file --ignore-file"),
            ..here(ripgrep(&options))
        }),
        ("ag" | "ack", _) => Some(Recursion { prefers_pipe: true, ..here(Traversal::default()) }),
        ("diff", _) => {
            let mut recursion = below(Symlinks::Follow);
            recursion.traversal.max_depth = (!has("-r --recursive")).then_some(1);
            for (_, name) in options.iter().filter(|(name, _)| matches!(*name, "-x" | "--exclude"))
            {
                recursion.traversal.skip_names.extend(simple_glob(name));
                recursion.traversal.skip_directories.extend(simple_glob(name));
            }
            Some(recursion)
        }
        // Outside a repository, or for a path outside it, git compares directories as diff does.
        ("git", Some("diff")) => {
            Some(Recursion { needs_two_directories: !has("--no-index"), ..Recursion::default() })
        }
        ("git", Some("grep")) if has("--no-index") => Some(by_pathspec(git(false))),
        ("git", Some("grep")) if has("--untracked") => {
            Some(by_pathspec(git(!has("--no-exclude-standard"))))
        }
        ("git", Some("add")) if !has("-u --update -n --dry-run") => Some(Recursion {
            access: Access::Stage,
            defaults_to_here: has("-A --all"),
            ..by_pathspec(git(!has("-f --force")))
        }),
        ("cp" | "rsync" | "scp", _) if has("-r -R -a --recursive --archive") => {
            Some(below(Symlinks::Skip))
        }
        ("tar" | "zip", _) => Some(below(Symlinks::Skip)),
        _ => None,
    }
}

/// Whether one of `names` is given. The start of a long option counts, as parsers accept it.
fn has_option(options: &Options, names: &str) -> bool {
    let means = |given: &str, name: &str| {
        given == name || (given.len() > 3 && given.starts_with("--") && name.starts_with(given))
    };
    options.iter().any(|(given, _)| names.split(' ').any(|name| means(given, name)))
}

/// A glob for one name, if every glob dialect reads it the same way.
pub(super) fn simple_glob(glob: &str) -> Option<String> {
    let is_simple = !glob.is_empty() && !glob.contains(['[', ']', '{', '}', '\\', '/', '?']);
    (is_simple && !glob.contains("**")).then(|| glob.to_owned())
}

fn grep(options: &Options) -> Option<Traversal> {
    let follows = has_option(options, "-R -S --dereference-recursive");
    let by_action = options.iter().any(|(name, action)| {
        matches!(*name, "-d" | "--directories") && !matches!(*action, "read" | "skip")
    });
    if !(follows || by_action || has_option(options, "-r --recursive")) {
        return None;
    }
    let symlinks = if follows { Symlinks::Follow } else { Symlinks::Skip };
    let mut traversal = Traversal { symlinks, ..Traversal::default() };
    // The last filter that matches a file decides, and the first says what happens if none does.
    let mut included = None;
    for (name, glob) in options {
        match *name {
            "--include" => {
                traversal.skip_names.clear();
                included.get_or_insert(Vec::new()).push(simple_glob(glob));
            }
            "--exclude" | "--exclude-from" => {
                included.get_or_insert(vec![None]);
                traversal.skip_names.extend(simple_glob(glob).filter(|_| *name == "--exclude"));
            }
            "--exclude-dir" => traversal.skip_directories.extend(simple_glob(glob)),
            _ => {}
        }
    }
    traversal.only_names =
        included.into_iter().flatten().collect::<Option<_>>().unwrap_or_default();
    Some(traversal)
}

fn ripgrep(options: &Options) -> Traversal {
    let given = |wanted: &'static [&str]| {
        options.iter().filter(|(name, _)| wanted.contains(name)).map(|(_, value)| *value)
    };
    let has = |wanted| given(wanted).next().is_some();
    let unrestricted = given(&["-u", "--unrestricted"]).count();
    // An extra ignore file can also take ignored and hidden files back in.
    let takes_back = has(&["--ignore-file"]);
    let drops_ignores = options
        .iter()
        .any(|(name, _)| name.starts_with("--no-ignore") && *name != "--no-ignore-messages");
    let mut traversal = Traversal {
        max_depth: given(&["-d", "--max-depth", "--maxdepth"])
            .next_back()
            .and_then(|it| it.parse().ok()),
        skip_hidden: !(unrestricted > 1 || takes_back || has(&["--hidden", "-."])),
        ignore_files: match unrestricted > 0 || takes_back || drops_ignores {
            true => IgnoreFiles::None,
            false => IgnoreFiles::Ripgrep,
        },
        symlinks: if has(&["-L", "--follow"]) { Symlinks::Follow } else { Symlinks::Skip },
        globs: given(&["-g", "--glob"]).flat_map(anywhere).collect(),
        types: given(&["-t", "--type"]).map(str::to_owned).collect(),
        ..Traversal::default()
    };
    let has_other_globs = given(&["--iglob"]).any(|glob| !glob.starts_with('!'));
    if has_other_globs || has(&["--glob-case-insensitive", "--type-add"]) {
        traversal = Traversal { symlinks: traversal.symlinks, ..Traversal::default() };
    }
    traversal
}

/// A glob that selects files, so that it holds wherever the search starts. An exclusion stays.
fn anywhere(glob: &str) -> Vec<String> {
    if glob.starts_with('!') || !glob.contains('/') {
        return vec![glob.to_owned()];
    }
    vec![glob.to_owned(), format!("**/{}", glob.trim_start_matches(['.', '/']))]
}

/// How hosts' own search tools walk: as `rg --hidden`, with a glob that each reads its own way.
pub(crate) fn host_search(glob: Option<&str>, obeys_ignores: bool) -> Traversal {
    let glob = glob.unwrap_or_default().trim();
    let mut globs = Vec::new();
    if glob.starts_with('!') && !glob.contains([',', ' ', '/']) {
        globs.push(glob.to_owned());
    } else {
        // Some hosts take a list, and some give it to git, whose `*` crosses directories.
        let whole = crate::braces::expand_braces(glob);
        let items =
            whole.iter().flat_map(|list| [&**list].into_iter().chain(list.split([',', ' '])));
        for item in items.filter(|item| !item.is_empty() && !item.starts_with('!')) {
            let deeper = item.rsplit_once('/').filter(|(_, name)| *name != "**");
            let deeper = deeper.map(|(above, name)| format!("{above}/**/{name}"));
            let within =
                (!item.contains('*')).then(|| format!("{}/**", item.trim_end_matches('/')));
            let readings = [item.to_owned()].into_iter().chain(deeper).chain(within);
            globs.extend(readings.flat_map(|reading| anywhere(&reading)));
        }
        globs.sort_unstable();
        globs.dedup();
    }
    let ignore_files = if obeys_ignores { IgnoreFiles::Ripgrep } else { IgnoreFiles::None };
    Traversal { ignore_files, globs, ..Traversal::default() }
}
