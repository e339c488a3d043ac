//! Finds rule files on disk, and the scope that a file's location implies.

use std::{
    env, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use byleave_hosts::{
    ALL, Host,
    import::{DefaultFiles, Locations, UserDir},
};

use byleave_state as state;

/// Where the settings for a whole machine are.
const SYSTEM_DIRECTORIES: &[&str] = &["/etc", "/private/etc", "/Library"];

/// The user's own directories.
pub struct Places {
    home: PathBuf,
    /// Each host's config directories.
    hosts: Vec<(&'static dyn Host, PathBuf)>,
}

/// Whom a file's rules are for.
pub enum Owner {
    User,
    /// The project in this directory.
    Project(PathBuf),
    /// The project that holds this directory if there is one, and otherwise the user.
    ProjectIfAny(PathBuf),
}

impl Places {
    /// Reads the variables that select the hosts' config directories.
    pub fn from_env() -> Result<Self> {
        let home = env::home_dir().context("there is no home directory; set HOME")?;
        let resolve = |dir: &UserDir| {
            let named = state::env(dir.variable).map(|path| match path.strip_prefix("~/") {
                Some(rest) => home.join(rest),
                None => path.into(),
            });
            let mut path = real(&named.unwrap_or_else(|| home.join(dir.default)));
            path.extend(Path::new(dir.subdir));
            real(&path)
        };
        let mut hosts = Vec::new();
        for &host in ALL {
            let dirs = host.importer().locations.user_dirs.iter();
            hosts.extend(dirs.map(|dir| (host, resolve(dir))));
        }
        Ok(Self { hosts, home: real(&home) })
    }

    /// The home directory, with symlinks resolved.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The hosts that are searched when no file is named, each with the user's directory.
    fn searched(&self) -> impl Iterator<Item = (&'static dyn Host, &'static DefaultFiles, &Path)> {
        self.hosts.iter().filter_map(|(host, dir)| {
            Some((*host, host.importer().locations.default_files.as_ref()?, dir.as_path()))
        })
    }

    /// The files to import when none is named: the user's, then the current directory's.
    pub fn default_files(&self) -> Result<Vec<PathBuf>> {
        let here = env::current_dir().context("cannot read the current directory")?;
        let mut files = Vec::new();
        for (host, names, user_dir) in self.searched() {
            files.extend(files_in(user_dir, names)?);
            if here != self.home {
                files.extend(files_in(&here.join(host.importer().locations.project_dir), names)?);
            }
        }
        Ok(files)
    }

    /// Says where [`Self::default_files`] looked in vain.
    pub fn nothing_found(&self) -> String {
        let sentences = self.searched().map(|(host, _, dir)| {
            let (title, project_dir) = (host.about().title, host.importer().locations.project_dir);
            format!("{title} has no rules in {} or ./{project_dir}", dir.display())
        });
        sentences.collect::<Vec<_>>().join("; ")
    }

    /// The host in whose configuration directory `file` is, which may have any name.
    pub fn host_of(&self, file: &Path) -> Option<&'static dyn Host> {
        let mut directories = holders(file).map(real);
        directories.find_map(|directory| {
            self.hosts.iter().find(|(_, own)| *own == directory).map(|(host, _)| *host)
        })
    }

    /// Whom the rules in `file`, an absolute path, are for.
    pub fn owner_of(&self, file: &Path, host: Option<&'static dyn Host>) -> Owner {
        if self.host_of(file).is_some()
            || SYSTEM_DIRECTORIES.iter().any(|dir| file.starts_with(dir))
        {
            return Owner::User;
        }
        let is_settings =
            |holder: &&Path| locations().any(|host| holder.ends_with(host.project_dir));
        let project = holders(file).find(is_settings).and_then(Path::parent).map(real);
        let loose_file = host.and_then(|host| host.importer().locations.loose_file);
        let beside = file.parent().map(real).filter(|_| {
            loose_file.is_some_and(|name| file.file_stem().is_some_and(|stem| stem == name))
        });
        match (project, beside) {
            (Some(directory), _) | (_, Some(directory)) if directory == self.home => Owner::User,
            (Some(project), _) => Owner::Project(project),
            (_, Some(directory)) => {
                let mut above = directory.ancestors().take_while(|above| *above != self.home);
                match above.any(|above| above.join(".git").exists()) {
                    true => Owner::Project(directory),
                    false => Owner::ProjectIfAny(directory),
                }
            }
            (None, None) => Owner::User,
        }
    }
}

fn locations() -> impl Iterator<Item = &'static Locations> {
    ALL.iter().map(|host| &host.importer().locations)
}

/// The rule files that exist in one config directory.
fn files_in(dir: &Path, names: &DefaultFiles) -> Result<Vec<PathBuf>> {
    let config = Some(dir.join(names.config)).filter(|config| config.symlink_metadata().is_ok());
    let agents = dir.join(names.agents_dir);
    let listed = match fs::read_dir(&agents) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listed => listed.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    };
    let mut listed = listed.with_context(|| format!("cannot list {}", agents.display()))?;
    listed.retain(|file| agent_of(file).is_some());
    listed.sort();
    Ok(config.into_iter().chain(listed).collect())
}

/// The directories above a file, up to the one that would be a host's configuration directory.
fn holders(file: &Path) -> impl Iterator<Item = &Path> {
    let is_within = |directory: &Path| {
        let mut names = locations().flat_map(|host| host.rule_dirs.iter().chain(host.package_dirs));
        names.any(|name| directory.ends_with(name))
    };
    let depth = file.ancestors().skip(1).take_while(|directory| is_within(directory)).count();
    file.ancestors().skip(1).take(depth + 1)
}

/// The agent that a Markdown file defines.
pub fn agent_of(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_suffix(".md").filter(|name| !name.is_empty())
}

/// Resolves symlinks, if the path exists.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
