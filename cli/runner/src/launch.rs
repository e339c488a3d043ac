//! Starting the host for one turn, after what it needs is in place.

use std::{fs, path::Path, process::Stdio};

use anyhow::{Context, Result, ensure};
use byleave_hosts::{Launch, Transfer};
use tokio::process::Command;

use super::{
    Plan, Thread,
    host::HostProcess,
    progress,
    session::Session,
    token::HostToken,
    trust::{self, Trust},
};
use byleave_hook as hook;
use byleave_state::{
    host_dirs,
    launch::{Attached, LaunchDir},
    local_disk as disk,
    local_disk::LocalDisk,
    replace_file,
};

/// One message for the agent, and where it is to work on it.
pub struct Turn<'a> {
    pub plan: &'a Plan,
    pub session: &'a Session,
    pub token: &'a HostToken,
    pub thread: &'a Thread,
    pub dir: &'a Path,
    pub files: &'a LaunchDir,
    pub message: &'a str,
    /// Whether this runner has started the host before.
    pub has_started: bool,
}

impl Turn<'_> {
    pub async fn start(&self) -> Result<HostProcess> {
        let Self { plan, session, token, thread, dir, files, message, .. } = *self;
        ensure!(dir.is_dir(), "{} is not a directory; restore it", dir.display());
        let (launcher, home) = (&plan.launcher, session.client.home());
        let trust = Trust::of_turn(plan, session, dir);
        let invocation = launcher.host.launch(&Launch {
            message,
            resume: (!thread.id.is_empty()).then(|| thread.resume(dir)),
            model: &launcher.adapter.model,
            context: &session.context,
            extra_args: &launcher.args,
            hook: &hook::command(
                launcher.host,
                home,
                plan.settings.ask_timeout_seconds,
                Some(&session.id),
            )?,
            cwd: dir,
            root: trust.root.as_deref(),
            trusted: trust.is_trusted,
            has_sandbox: byleave_sandbox::probe(home, &plan.settings).is_ok(),
            home: &disk::home(),
            disk: &LocalDisk,
            scratch: files.path(),
            config_dir: &launcher.config_dir,
            env: &|name| launcher.variable(name),
        });
        let invocation = invocation.map_err(trust::refusal)?;
        if !self.has_started || thread.dir != dir {
            progress::not_trusted(&trust.folder, dir, &invocation.skipped);
        }
        let command = |args: &[String]| {
            let mut command = launcher.command(dir)?;
            command
                .args(args)
                .envs(invocation.blank.iter().map(|name| (name, "")))
                .envs(invocation.env.iter().cloned())
                .env("BYLEAVE_HOME", home.dir())
                .env("BYLEAVE_SESSION_ID", &session.id)
                .envs(token.secret.iter().map(|secret| ("BYLEAVE_TOKEN", secret)));
            anyhow::Ok(command)
        };
        if let Some(args) = &invocation.rehearsal {
            files.prepare("")?;
            let ended = complete(command(args)?.stdout(Stdio::null())).await;
            let said = ended.err().map(|error| error.to_string()).unwrap_or_default();
            said.lines().filter(|_| files.attached().is_none()).for_each(progress::host_error);
            attached(plan, files)?;
        }
        files.prepare(if invocation.context_by_hook { &session.context } else { "" })?;
        if invocation.files.iter().any(|(path, _)| !path.starts_with(files.path())) {
            host_dirs::record(home, launcher.host, &launcher.config_dir)?;
        }
        for (path, text) in &invocation.files {
            replace_file(path, text)?;
        }
        if let Some((from, to)) = &invocation.copy {
            replace_file(to, &fs::read_to_string(from).context("cannot read the conversation")?)?;
        }
        if let Some(transfer) = &invocation.transfer {
            self.transfer(transfer, &invocation.env)
                .await
                .context("cannot bring the conversation along (--new-conversation leaves it)")?;
        }
        HostProcess::start(launcher, command(&invocation.args)?, invocation.input)
    }

    /// These commands start the host in the project too, so they get the turn's variables.
    async fn transfer(&self, transfer: &Transfer, env: &[(String, String)]) -> Result<()> {
        let (launcher, file) = (&self.plan.launcher, self.files.path().join("conversation.json"));
        let mut from = self.thread.switched_from.as_ref().unwrap_or(launcher).command(self.dir)?;
        from.envs(env.iter().cloned()).args(&transfer.export);
        complete(from.stdout(fs::File::create(&file)?)).await?;
        let mut to = launcher.command(self.dir)?;
        to.envs(env.iter().cloned()).args(&transfer.import).arg(&file);
        complete(to.stdout(Stdio::null())).await
    }
}

/// What the hook left when the session started. Without it, the run must not go on.
pub fn attached(plan: &Plan, files: &LaunchDir) -> Result<Attached> {
    files.attached().with_context(|| {
        format!(
            "byleave's hook did not attach to {}, so no call would be checked; remove what turns hooks off \
             from its settings and `extra_args`, and declare any account that it picks by itself",
            plan.launcher.adapter
        )
    })
}

async fn complete(command: &mut Command) -> Result<()> {
    let ended =
        command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn()?.wait_with_output().await?;
    ensure!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr).trim());
    Ok(())
}
