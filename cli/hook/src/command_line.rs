//! Builds the hook's command line, for a host's settings or a runner's launch.

use std::{env, path::Path};

use anyhow::{Context, Result};
use byleave_hosts::{HookCommand, Host};
use byleave_state::Home;

use crate::EXPIRY_MARGIN_SECONDS;

/// The hook command for this state directory: for one runner's `session`, or else to install.
pub fn command(
    host: &dyn Host,
    home: &Home,
    ask_timeout_seconds: u32,
    session: Option<&str>,
) -> Result<HookCommand> {
    let (mut command, home) = (command_for_anyone(host, ask_timeout_seconds)?, utf8(home.dir())?);
    let flags =
        ["--home", home].into_iter().chain(session.into_iter().flat_map(|id| ["--session", id]));
    command.words.extend(flags.map(str::to_owned));
    if session.is_some() && is_pinned(host) {
        command.words.push("--shared".into());
    }
    Ok(command)
}

/// The hook command for a managed install, which uses the state directory of each user.
pub fn command_for_anyone(host: &dyn Host, ask_timeout_seconds: u32) -> Result<HookCommand> {
    let timeout_seconds =
        ask_timeout_seconds.saturating_add(EXPIRY_MARGIN_SECONDS).min(HookCommand::MAX_SECONDS);
    let words = [
        utf8(&env::current_exe()?)?,
        "hook",
        host.name(),
        "--timeout",
        &timeout_seconds.to_string(),
    ]
    .map(str::to_owned);
    Ok(HookCommand { words: words.into(), timeout_seconds })
}

fn utf8(path: &Path) -> Result<&str> {
    path.to_str().context("byleave's own paths are not UTF-8")
}

/// Whether this machine's managed hooks for `host` name a server.
fn is_pinned(host: &dyn Host) -> bool {
    let about = host.about();
    let dirs = about.managed_dirs.into_iter().flatten();
    let mut files =
        dirs.flat_map(|dir| about.managed_files.iter().map(move |name| Path::new(dir).join(name)));
    files.any(|file| std::fs::read_to_string(file).is_ok_and(|text| text.contains("--server")))
}
