//! git's directories and settings, read without running git.

use std::{
    env,
    path::{Path, PathBuf},
};

use byleave_disk::git::{config, may_be_project};
use byleave_hosts::Disk;
use byleave_state::local_disk::LocalDisk;

const MAX_INCLUDED_FILES: usize = 32;

/// The keys that `git init`, `clone` and `submodule` write, none of which names a program.
const HARMLESS_KEYS: &[(&str, &str)] = &[
    (
        "core",
        "repositoryformatversion filemode bare logallrefupdates ignorecase symlinks precomposeunicode \
              autocrlf eol sparsecheckout sparsecheckoutcone",
    ),
    ("extensions", "objectformat refstorage worktreeconfig relativeworktrees"),
    ("remote", "url pushurl fetch mirror tagopt promisor partialclonefilter"),
    ("branch", "remote merge rebase"),
    ("submodule", "url active"),
    ("user", "name email"),
    ("init", "defaultbranch"),
    ("commit", "gpgsign"),
    ("lfs", "repositoryformatversion"),
];

/// The work tree that a run's directory is in.
#[derive(Clone)]
pub struct Repository {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// The git directory of the main work tree.
    pub common: PathBuf,
}

impl Repository {
    /// `None` also if a `.git` file makes a claim that the repository does not confirm.
    pub fn holding(dir: &Path, home: &Path) -> Option<Self> {
        let root = dir.ancestors().find(|above| above.join(".git").exists())?;
        may_be_project(root.to_str()?, home.to_str()?).then_some(())?;
        let git_dir = directory_of(root).filter(|git_dir| git_dir.join("HEAD").exists())?;
        let leads_to = |written: &str, place: &Path| {
            git_dir.join(written.trim()).canonicalize().is_ok_and(|path| path == place)
        };
        let is_linked = git_dir.parent().is_some_and(|list| list.ends_with("worktrees"))
            && !git_dir.starts_with(root)
            && leads_to(&text(&git_dir.join("gitdir")), &root.join(".git"));
        let is_submodule = || {
            let entries = config::entries(&text(&git_dir.join("config")));
            entries.iter().any(|(key, value)| key == "core.worktree" && leads_to(value, root))
        };
        let common = match is_linked {
            true => git_dir.parent()?.parent()?,
            false => Some(&git_dir).filter(|it| it.starts_with(root) || is_submodule())?,
        };
        Some(Self { root: root.to_owned(), common: common.to_owned(), git_dir })
    }

    /// Whether it is a worktree that a runner has made, which is named after its run.
    pub fn is_of_a_run(&self) -> bool {
        let name = self.git_dir.file_name().unwrap_or_default();
        self.git_dir != self.common && name.as_encoded_bytes().starts_with(b"run-")
    }
}

/// The git directory that the `.git` of the work tree at `root` is, or names.
pub fn directory_of(root: &Path) -> Option<PathBuf> {
    let dot_git = root.join(".git");
    match dot_git.is_dir() {
        true => dot_git.canonicalize().ok(),
        false => root
            .join(text(&dot_git).strip_prefix("gitdir: ")?.trim_end_matches(['\r', '\n']))
            .canonicalize()
            .ok(),
    }
}

/// Some config files, with all that they might include.
#[derive(Default, Clone)]
pub struct Config {
    pub files: Vec<PathBuf>,
    entries: Vec<(String, String)>,
    home: PathBuf,
}

impl Config {
    /// The system's and the person's.
    pub fn global(home: &Path) -> Self {
        let base = env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
        let default = |key: &str, name| (key.to_owned(), base.join(name).display().to_string());
        let entries = vec![
            default("core.excludesfile", "git/ignore"),
            default("core.attributesfile", "git/attributes"),
        ];
        let mut config = Self { files: Vec::new(), entries, home: home.to_owned() };
        let named = env::var_os("GIT_CONFIG_GLOBAL").map(PathBuf::from);
        let usual = ["/etc/gitconfig".into(), base.join("git/config"), home.join(".gitconfig")];
        usual.into_iter().chain(named).for_each(|file| config.read(file));
        config
    }

    /// The same, followed by a repository's.
    pub fn with(&self, git_dir: &Path) -> Self {
        let mut config = self.clone();
        config.read(git_dir.join("config"));
        config.read(git_dir.join("config.worktree"));
        config
    }

    /// Each value of `key` as a path, weakest first. A relative one starts from `base`.
    pub fn paths(&self, key: &str, base: &Path) -> Vec<PathBuf> {
        let values = self.entries.iter().filter(|(own, value)| own == key && !value.is_empty());
        values.map(|(_, value)| self.path(value, base)).collect()
    }

    fn path(&self, value: &str, base: &Path) -> PathBuf {
        value.strip_prefix("~/").map_or_else(|| base.join(value), |rest| self.home.join(rest))
    }

    fn read(&mut self, file: PathBuf) {
        if self.files.len() >= MAX_INCLUDED_FILES {
            return;
        }
        self.files.push(file.clone());
        for (key, value) in config::entries(&text(&file)) {
            match key.starts_with("include") && key.ends_with(".path") {
                true => self.read(self.path(&value, file.parent().unwrap_or(&file))),
                false => self.entries.push((key, value)),
            }
        }
    }
}

/// Whether a config file that a command wrote makes git run nothing, and write nowhere but in
/// `is_writable` directories. One that git might read otherwise than this does is not harmless.
pub fn is_harmless_config(file: &Path, is_writable: impl Fn(&Path) -> bool) -> bool {
    let Ok(Some(written)) = LocalDisk.read(file) else { return false };
    let is_plain = |line: &str| {
        let header = line.strip_prefix('[').and_then(|line| line.strip_suffix(']'));
        !header.unwrap_or(line).contains(['[', ']', '\\', '\r', '\0'])
    };
    let is_harmless = |(key, value): &(String, String)| {
        let (section, name) = (key.split('.').next(), key.rsplit('.').next().unwrap_or_default());
        let lists = HARMLESS_KEYS.iter().filter(|(own, _)| Some(*own) == section);
        let work_tree = || file.with_file_name(value).canonicalize();
        lists.flat_map(|(_, names)| names.split_whitespace()).any(|own| own == name)
            || (key == "core.worktree" && work_tree().is_ok_and(|dir| is_writable(&dir)))
    };
    written.lines().map(str::trim).all(is_plain)
        && config::entries(&written).iter().all(is_harmless)
}

/// What `git rebase --continue` would run, each with the file that says so.
pub fn rebase_commands(git_dir: &Path) -> Vec<(PathBuf, String)> {
    const STRATEGIES: [&str; 6] = ["ort", "recursive", "resolve", "octopus", "ours", "subtree"];
    let lines = |name: &str, runs: fn(&str) -> bool| {
        let file = git_dir.join("rebase-merge").join(name);
        let lines = match LocalDisk.read(&file) {
            Ok(Some(text)) => {
                text.lines().map(str::trim).filter(|it| runs(it)).map(String::from).collect()
            }
            // git may read what this cannot.
            _ => Vec::from_iter(
                file.symlink_metadata().ok().map(|it| format!("{:?}", it.modified())),
            ),
        };
        Vec::from_iter(lines.into_iter().map(|line: String| (file.clone(), line)))
    };
    let steps = lines("git-rebase-todo", |step| step.starts_with("exec") || step.starts_with('x'));
    [steps, lines("strategy", |name| !STRATEGIES.contains(&name))].concat()
}

/// The text of a regular file, or nothing.
pub fn text(file: &Path) -> String {
    LocalDisk.read(file).ok().flatten().unwrap_or_default()
}
