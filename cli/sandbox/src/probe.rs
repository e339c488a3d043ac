//! Whether this machine can confine a command.

use std::{
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use byleave_state::{Home, SandboxMode, Settings};

use crate::{programs, store};

/// Holds the last trial that passed. Whoever finds it wrong removes it.
pub(crate) const CACHE: &str = "sandbox/probe";
const CACHE_TIME: Duration = Duration::from_secs(60 * 60);

/// What every sandbox has, and so what the trial asks for.
pub(crate) const ISOLATION: [&str; 8] = [
    "--unshare-user",
    "--unshare-pid",
    "--unshare-ipc",
    "--as-pid-1",
    "--new-session",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
];

/// A bubblewrap that works here.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Bubblewrap {
    /// Its canonical path.
    #[prost(string, tag = "1")]
    pub path: String,
    /// Whether it can lay a command's own cache over the person's.
    #[prost(bool, tag = "2")]
    pub overlays: bool,
}

/// Why this machine cannot confine a command. Each message ends on what to do, after a semicolon.
#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    /// The person's setting.
    #[error("the sandbox is switched off; remove `sandbox = \"off\"` from config.toml")]
    Off,
    /// macOS, or a processor for which there is no system call filter.
    #[error(
        "there is no sandbox for {} on {}; run your agents on Linux, on x86-64 or ARM64",
        env::consts::OS,
        env::consts::ARCH
    )]
    Unsupported,
    /// No `bwrap` on `PATH`.
    #[error("bwrap is not on PATH; install bubblewrap, as with `sudo apt install bubblewrap`")]
    NotInstalled,
    /// The only `bwrap` is outside the system's directories.
    #[error("{} is where an agent might replace it; install your system's bubblewrap package", .0.display())]
    Untrusted(PathBuf),
    /// Ubuntu's restriction on user namespaces.
    #[error(
        "AppArmor keeps bubblewrap from using namespaces ({0}); \
         give /usr/bin/bwrap a profile with `userns`, as docs/sandbox.md shows"
    )]
    AppArmor(String),
    /// A container that forbids namespaces or a new `/proc`.
    #[error(
        "this container keeps bubblewrap from using namespaces ({0}); start it with \
         --security-opt seccomp=unconfined, apparmor=unconfined and systempaths=unconfined"
    )]
    Container(String),
    /// Any other refusal.
    #[error(
        "bubblewrap cannot make a sandbox ({0}); allow user namespaces, with the sysctls \
         user.max_user_namespaces above 0 and kernel.unprivileged_userns_clone=1"
    )]
    Refused(String),
}

/// The bubblewrap to use. A trial that passed is trusted for an hour, so this is quick.
pub fn probe(home: &Home, settings: &Settings) -> Result<Bubblewrap, Unavailable> {
    if settings.sandbox == SandboxMode::Off {
        return Err(Unavailable::Off);
    }
    if !cfg!(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))) {
        return Err(Unavailable::Unsupported);
    }
    let program = programs::of_system("bwrap").ok_or_else(|| {
        let first = programs::on_path("bwrap").into_iter().next();
        first.map_or(Unavailable::NotInstalled, Unavailable::Untrusted)
    })?;
    let key = circumstances(&program);
    let is_fresh = store::age(&home.path(CACHE)).is_some_and(|age| age < CACHE_TIME);
    let cached = home.read(CACHE).ok().flatten().filter(|_| is_fresh);
    let overlays = match cached.and_then(|text| text.strip_prefix(&key)?.parse().ok()) {
        Some(overlays) => overlays,
        None => {
            trial(&program, &[]).map_err(diagnose)?;
            let overlays = has_overlays(&program, home).is_some();
            // Without the cache the next call only takes longer.
            let _ = home.write(CACHE, &format!("{key}{overlays}"));
            overlays
        }
    };
    Ok(Bubblewrap { path: program.to_string_lossy().into_owned(), overlays })
}

/// The same, with a new trial.
pub fn probe_again(home: &Home, settings: &Settings) -> Result<Bubblewrap, Unavailable> {
    let _ = home.remove(CACHE);
    probe(home, settings)
}

/// Changes with an upgrade of bubblewrap, a reboot, or a move into a container.
fn circumstances(program: &Path) -> String {
    let installed = program.metadata().map(|file| file.ctime()).unwrap_or_default();
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let mounts = fs::read_link("/proc/self/ns/mnt").unwrap_or_default();
    format!("{} {installed} {} {} overlays=", program.display(), boot.trim(), mounts.display())
}

fn trial(program: &Path, more: &[&Path]) -> Result<(), String> {
    let mut bwrap = Command::new(program);
    bwrap.env_clear().stdin(Stdio::null()).args(ISOLATION);
    bwrap.args(["--unshare-net", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]);
    let ran = bwrap.args(more).arg(program).arg("--version").output();
    let ran = ran.map_err(|error| error.to_string())?;
    let said = String::from_utf8_lossy(&ran.stderr);
    ran.status.success().then_some(()).ok_or_else(|| said.trim().replace(['\n', ';'], ","))
}

/// It takes bubblewrap 0.11, Linux 5.11, and a state directory on a file system that can hold one.
fn has_overlays(program: &Path, home: &Home) -> Option<()> {
    let scratch = tempfile::tempdir_in(home.dir()).ok()?;
    let [lower, upper, work] = ["lower", "upper", "work"].map(|name| scratch.path().join(name));
    [&lower, &upper, &work].into_iter().try_for_each(fs::create_dir).ok()?;
    let flag = Path::new;
    let tried =
        trial(program, &[flag("--overlay-src"), &lower, flag("--overlay"), &upper, &work, &lower]);
    store::remove(scratch.path());
    tried.ok()
}

fn diagnose(said: String) -> Unavailable {
    let restriction = fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    if ["/.dockerenv", "/run/.containerenv"].iter().any(|marker| Path::new(marker).exists())
        || env::var_os("KUBERNETES_SERVICE_HOST").is_some()
    {
        Unavailable::Container(said)
    } else if restriction.is_ok_and(|value| value.trim() == "1") {
        Unavailable::AppArmor(said)
    } else {
        Unavailable::Refused(said)
    }
}
