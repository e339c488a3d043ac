//! What a confined command sees: its mounts and its variables.
//!
//! [`View::plan`] starts from nothing. It adds the trees that a command needs or may use (`trees`),
//! walks them (`walk`), and then takes away what the rules deny (`restrict`).

pub mod arguments;
pub mod caches;
pub mod git;
pub mod guards;
pub mod layout;
mod links;
mod masks;
pub mod notable;
mod patterns;
mod protected;
mod restrict;
mod tables;
mod toolchains;
mod tracked;
mod trees;
pub mod variables;
pub mod walk;

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use byleave_policy::PathPatterns;

use crate::{
    error::{Error, Result, Step},
    launch::Launch,
    rules::Files,
    store::{Area, Store},
    ticket::Ticket,
};
use caches::Caches;
use git::{Config, Repository};
use guards::{Guard, Guards};
use layout::{Access, Layout, Mount};
use notable::Notable;
use protected::Protected;
use trees::{Role, Trees};
use variables::Variables;
use walk::{Kind, Tree};

/// Where byleave's own binary is in the sandbox.
pub const INIT: &str = "/run/byleave/byleave";

/// Each mount takes longer than the last, and a mask takes a file descriptor.
const MAX_MOUNTS: usize = 800;

/// The plan for one sandbox.
pub struct View<'a> {
    pub layout: Layout,
    pub variables: Variables,
    /// The directory that the command starts in.
    pub cwd: PathBuf,
    /// Where the sandbox's `/tmp` is outside it, if it lasts.
    pub temp: Option<PathBuf>,
    pub caches: Caches,
    pub survey: Survey<'a>,
}

/// What was found in the trees, and the means to look again.
pub struct Survey<'a> {
    pub trees: Vec<Tree>,
    pub notable: Notable<'a>,
    pub guards: Guards<'a>,
    pub found: BTreeSet<(PathBuf, Kind)>,
    pub guarded: BTreeMap<PathBuf, Guard>,
    pub protected: Vec<Protected>,
}

impl<'a> View<'a> {
    pub fn plan(
        ticket: &Ticket,
        launch: &Launch,
        files: &'a Files<'a>,
        store: &Store,
    ) -> Result<Self> {
        let rules = ticket.rules()?;
        let place = rules.place.clone().unwrap_or_default();
        let given_home = PathBuf::from(place.machine.unwrap_or_default().home);
        let canonical = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let (home, run_dir) = (canonical(&given_home), canonical(place.run_dir.as_ref()));
        if !home.is_absolute() {
            return Err(Error::Start("the session has no home directory; set HOME".into()));
        }
        let cwd = env::current_dir().step("find the command's directory")?;
        let settings = byleave_state::env("BYLEAVE_CONFIG").map(PathBuf::from);
        let private = [Path::new(&ticket.state_dir)].into_iter().chain(store.dir());
        let private = Vec::from_iter(private.chain(settings.as_deref()).map(canonical));
        let mut closed = private.clone();
        closed.extend(home.starts_with(&run_dir).then(|| home.clone()));
        let notable = Notable::new(files, &ticket.enforcement, closed);
        let repository = Repository::holding(&run_dir, &home);
        let guards = Guards { files, global: Config::global(&home), repository };
        let repository = guards.repository.as_ref();
        let mut caches = Caches::open(store, &run_dir, ticket.bubblewrap.overlays);
        let temp = store.entry(Area::Temp, rules.run_id.as_bytes());
        let patterns = files.patterns();

        let mut trees = Trees {
            files,
            notable: &notable,
            store,
            home: &home,
            private: &private,
            layout: Layout::default(),
            roles: BTreeMap::new(),
            walked: Vec::new(),
        };
        trees.layout.set("/tmp", temp.clone().map_or(Mount::Scratch, Mount::Private));
        trees.add_system();
        trees.add_project(place.run_dir.as_ref(), repository)?;
        trees.close(&home);
        let named =
            patterns::named_in(&ticket.command, &cwd, &home).into_iter().chain([cwd.clone()]);
        trees.add_allowed(&patterns, named.collect(), &run_dir);
        trees.add_tools(
            &repository.map_or(guards.global.clone(), |it| guards.global.with(&it.common)),
        );
        trees.add_program(launch.program.as_ref());
        trees.add_caches(&mut caches);
        add_host_files(&mut trees, launch);
        let roots_secrets =
            tables::ROOTS_SECRETS.iter().map(Path::new).filter(|it| is_closed_to_others(it));
        let roots_secrets = roots_secrets.filter(|_| rustix::process::geteuid().is_root());
        private
            .iter()
            .map(PathBuf::as_path)
            .chain(roots_secrets)
            .for_each(|it| trees.close(&canonical(it)));

        let mut found = find(&mut trees, &patterns)?;
        let run_began = temp.as_ref().and_then(|dir| dir.metadata().ok()?.created().ok());
        found.retain(|(dir, kind)| {
            *kind != Kind::GitDirectory || !guards.is_disposable(dir, run_began)
        });
        let guarded = guards.among(&found, |_| true);
        restrict::by_rules(&mut trees, &found);
        if trees.layout.access(&run_dir) < Access::Write {
            repository.iter().for_each(|it| restrict::make_read_only(&mut trees, &it.common));
        }
        restrict::guard(&mut trees, &guarded, repository);
        let own = env::current_exe().step("find byleave's own binary")?;
        restrict::make_read_only(&mut trees, &own);
        // A linked worktree has its own, and these are the person's, who changes them often.
        let main = repository.filter(|it| it.git_dir != it.common).map(|it| &it.common);
        let mut replaceable =
            Vec::from_iter(main.iter().flat_map(|dir| [dir.join("HEAD"), dir.join("index")]));
        if let Some(repository) = repository.filter(|it| it.is_of_a_run()) {
            restrict::guard_branches(&mut trees, repository);
            replaceable.push(repository.common.join("packed-refs"));
        }
        replaceable.iter().for_each(|file| restrict::make_read_only(&mut trees, file));

        let ways = [given_home, env::var_os("PWD").unwrap_or_default().into()];
        ways.iter().filter_map(|dir| links::resolve(dir)).for_each(|it| trees.keep_links(&it));
        let Trees { mut layout, walked, .. } = trees;
        let git_settings = masks::git_settings(&mut layout, &guards.global);
        finish(&mut layout, own, [&home, &cwd]);
        if layout.0.values().filter(|mount| !matches!(mount, Mount::Link(_))).count() > MAX_MOUNTS {
            return Err(Error::TooManyMounts {
                limit: MAX_MOUNTS,
                busiest: layout.busiest(&run_dir),
            });
        }
        let variables = Variables::new(files, launch, git_settings);
        let protected = Protected::all(&layout, &replaceable);
        let survey = Survey { trees: walked, notable, guards, found, guarded, protected };
        Ok(Self { layout, variables, cwd, temp, caches, survey })
    }
}

/// Whether it is or holds a file that not everyone may read.
fn is_closed_to_others(path: &Path) -> bool {
    let is_closed = |path: &Path| path.metadata().is_ok_and(|it| it.mode() & 0o004 == 0);
    match fs::read_dir(path) {
        Ok(entries) => {
            entries.flatten().any(|it| is_closed(path) || is_closed_to_others(&it.path()))
        }
        Err(_) => is_closed(path),
    }
}

fn add_host_files(trees: &mut Trees, launch: &Launch) {
    for file in launch.readable_files.iter().filter(|file| file.is_file()) {
        trees.add_needed(file, 0);
    }
    let is_plain = |file: &&PathBuf| file.symlink_metadata().is_ok_and(|found| found.is_file());
    for file in launch.writable_files.iter().filter(is_plain).filter_map(|it| links::resolve(it)) {
        trees.layout.set(&file.path, Mount::Writable);
        trees.keep_links(&file);
    }
}

/// What the walks found, the paths that rules name, and each tree's own top.
fn find(trees: &mut Trees, patterns: &PathPatterns) -> Result<BTreeSet<(PathBuf, Kind)>> {
    for pattern in patterns.restricted.iter().filter(|it| patterns::simple(it).is_none()) {
        trees.walk_for_rule(patterns::directory(pattern))?;
    }
    let is_near = |pattern: &&String| {
        let dir = patterns::directory(pattern);
        !tables::NEVER_SHOWN.iter().any(|never| dir.starts_with(never))
            || patterns::simple(pattern).is_some()
    };
    let named = patterns.restricted.iter().chain(&patterns.sign_ins).filter(is_near);
    let tops = trees.roles.iter().filter(|(_, role)| **role == Role::Writable);
    let paths = named.flat_map(|it| patterns::matches(it)).chain(tops.map(|(top, _)| top.clone()));
    let kind = |path: &Path| {
        Some(if path.metadata().ok()?.is_dir() { Kind::Directory } else { Kind::File })
    };
    let paths = paths.filter_map(|path| kind(&path).map(|kind| (path, kind)));
    Ok(paths.chain(trees.walked.iter().flat_map(Tree::found)).collect())
}

/// Adds what every sandbox has, and drops the links that a later mount has made needless.
fn finish(layout: &mut Layout, own: PathBuf, must_exist: [&Path; 2]) {
    layout.set(INIT, Mount::Moved(own));
    layout.set("/var/tmp", Mount::Link("/tmp".into()));
    let covered = |path: &Path| {
        path.parent().is_some_and(|dir| layout.access(dir) > Access::None)
            || matches!(layout.around(path), Some((_, Mount::Link(_))))
    };
    // A link cannot hold a mount.
    let holds_mount = |link: &Path| {
        layout.0.iter().any(|(it, mount)| {
            it != link && it.starts_with(link) && !matches!(mount, Mount::Link(_))
        })
    };
    let links = layout.0.iter().filter(|(_, mount)| matches!(mount, Mount::Link(_)));
    let needless = links.map(|(path, _)| path).filter(|path| covered(path) || holds_mount(path));
    for path in Vec::from_iter(needless.cloned()) {
        layout.0.remove(&path);
    }
    for dir in must_exist {
        let has_mounts = layout.0.keys().any(|path| path.starts_with(dir));
        let is_private = match layout.covering(dir) {
            Some((root, Mount::Private(source))) => {
                dir.strip_prefix(root).is_ok_and(|rest| source.join(rest).is_dir())
            }
            _ => false,
        };
        if layout.access(dir) == Access::None && !has_mounts && !is_private {
            layout.set(dir, Mount::Hidden);
        }
    }
}
