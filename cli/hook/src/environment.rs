//! Keeps a project from redirecting the hook. Some hosts add a project's variables to their hooks'
//! environment, but the system still has the one that the person started the host with.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    ops::ControlFlow::{Break, Continue},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{self, Command},
};

use byleave_hosts::{Host, Reply};
use byleave_output as output;
use sysinfo::Pid;

use crate::{MAX_SHELLS_BETWEEN, processes};

/// What chooses the hook's server, state and settings, or the programs and libraries that it runs.
const PREFIXES: [&str; 7] = ["BYLEAVE_", "DYLD_", "GIT_", "LD_", "OTEL_", "SSL_", "XDG_"];
const NAMES: [&str; 6] = ["BASH_ENV", "DEVELOPER_DIR", "GCONV_PATH", "HOME", "PATH", "TMPDIR"];

const CA_VARIABLES: [&str; 3] = ["BYLEAVE_CA", "SSL_CERT_FILE", "SSL_CERT_DIR"];

/// What chooses the state directory of a hook without `--home`.
const STATE_VARIABLES: [&str; 3] = ["BYLEAVE_HOME", "XDG_DATA_HOME", "HOME"];
/// Set for a hook that starts again because a project has changed one of those.
const REDIRECTED: &str = "_BYLEAVE_STATE_REDIRECTED";

type Variables = BTreeMap<OsString, OsString>;

/// Re-executes this hook with the host's original values, if any of them has changed. For a server
/// that `is_pinned`, no variable may add a certificate authority.
pub fn restore(host: &dyn Host, is_pinned: bool) {
    let first = host.about().project_sets_env.then(|| original_environment(host)).flatten();
    if first.is_none() && !is_pinned {
        return;
    }
    let now = guarded(host, env::vars_os());
    let mut wanted = match first {
        None => now.clone(),
        // The original environment is unreadable, so only the state directory may name the server.
        Some(first) if first.is_empty() => {
            now.clone().into_iter().filter(|(name, _)| !names_server(name)).collect()
        }
        Some(first) => guarded(host, first),
    };
    wanted.retain(|name, _| !(is_pinned && CA_VARIABLES.iter().any(|authority| name == authority)));
    if wanted == now {
        return;
    }
    let error = env::current_exe().map(|program| {
        let mut hook = Command::new(program);
        now.keys().for_each(|name| _ = hook.env_remove(name));
        let is_changed = |name| wanted.get(OsStr::new(name)) != now.get(OsStr::new(name));
        if STATE_VARIABLES.into_iter().any(is_changed) {
            hook.env(REDIRECTED, "1");
        }
        hook.args(env::args_os().skip(1)).envs(wanted).exec()
    });
    let (Ok(error) | Err(error)) = error;
    let reason = format!("byleave denied this call: its hook cannot start again: {error}");
    output::say(&host.encode(&Reply::Deny { reason }));
    process::exit(0);
}

/// Whether the host's commands would look for byleave's state elsewhere than this hook does.
pub fn state_was_redirected() -> bool {
    env::var_os(REDIRECTED).is_some()
}

fn names_server(name: &OsStr) -> bool {
    ["BYLEAVE_URL", "BYLEAVE_TOKEN", "BYLEAVE_CA", "BYLEAVE_CONFIG"].iter().any(|one| name == *one)
}

fn guarded(host: &dyn Host, all: impl IntoIterator<Item = (OsString, OsString)>) -> Variables {
    let is_guarded = |name: &str| {
        PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || NAMES.contains(&name)
            || name == host.about().config_variable
            || name.to_ascii_uppercase().ends_with("_PROXY")
    };
    let kept = |(name, value): &(OsString, OsString)| {
        !value.is_empty() && is_guarded(&name.to_string_lossy())
    };
    all.into_iter().filter(kept).collect()
}

/// The original environment of the process that started this hook, if that is the host.
fn original_environment(host: &dyn Host) -> Option<Variables> {
    let mut pid = Pid::from_u32(std::os::unix::process::parent_id());
    for _ in 0..=MAX_SHELLS_BETWEEN {
        let step = processes::inspect(pid, |process| {
            if matches!(process.name().to_str(), Some("sh" | "bash" | "dash" | "zsh")) {
                return process.parent().map(Continue);
            }
            let is_host = programs(process).any(|program| is_named_after(host, &program));
            is_host.then(|| Break(process.environ().iter().filter_map(variable).collect()))
        });
        match step? {
            Continue(parent) => pid = parent,
            Break(variables) => return Some(variables),
        }
    }
    None
}

/// Its executable, the name that it was started by, and its script if node runs one.
fn programs(process: &sysinfo::Process) -> impl Iterator<Item = PathBuf> {
    let mut words = process.cmd().iter().filter(|word| !word.as_bytes().starts_with(b"-"));
    let started_as = words.next().map(PathBuf::from);
    let runs_script = started_as.as_ref().is_some_and(|program| program.ends_with("node"));
    let script = words.next().filter(|_| runs_script).map(Path::new);
    let script = script.map(|script| script.canonicalize().unwrap_or_else(|_| script.into()));
    process.exe().map(Path::to_owned).into_iter().chain(started_as).chain(script)
}

/// Such as `claude`, `claude/versions/2.1.0` or `gemini-cli/bundle/index.js`.
fn is_named_after(host: &dyn Host, program: &Path) -> bool {
    let about = host.about();
    program.file_stem().is_some_and(|stem| stem == about.profile)
        || program.iter().any(|name| name == about.name)
        || program
            .parent()
            .is_some_and(|dir| dir.ends_with(Path::new(about.profile).join("versions")))
}

fn variable(entry: &OsString) -> Option<(OsString, OsString)> {
    let mut parts = entry.as_bytes().splitn(2, |byte| *byte == b'=').map(OsStr::from_bytes);
    Some((parts.next()?.to_owned(), parts.next()?.to_owned()))
}
