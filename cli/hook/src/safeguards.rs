//! Tells the server how a call can be protected here, and protects it as the reply says.

use std::{
    env,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use byleave_hosts::{
    Account, EventKind, HookCommand, HostEvent, Obstacle, Route, Setup, ShellCall,
};
use byleave_proto::v1::{Call, Enforcement, Safeguards, Verdict};
use byleave_sandbox::{Bubblewrap, Ticket};
use byleave_state::{self as state, Home, Settings, local_disk::LocalDisk};
use byleave_tool_call::Tool;
use byleave_undo::Conversation;
use serde_json::Value;

use crate::{
    Args,
    allowed::{Allowed, AllowedCommands},
    environment,
    race::Race,
    respond::Event,
    running_host::RunningHost,
};

/// The longest that a call waits for its snapshot.
const SNAPSHOT_TIME: Duration = Duration::from_secs(120);
/// The same for the snapshot that closes a turn. Hosts give the hook of a prompt 20 seconds.
const TURN_TIME: Duration = Duration::from_secs(10);

const NO_SANDBOX: &str = "it must run in the sandbox, and here it cannot";

/// What this machine can do for one event.
pub struct Protection<'a> {
    args: &'a Args,
    home: &'a Home,
    conversation: Conversation,
    can_snapshot: bool,
    is_paused: bool,
    confinable: Option<Confinable>,
}

/// A shell call that is sure to reach `byleave shell`.
struct Confinable {
    /// Without it, going there only spares the person the host's prompt.
    bubblewrap: Option<Bubblewrap>,
    route: Route,
    payload: Vec<u8>,
    command: String,
    by_subagent: bool,
}

/// A shell command that was left for `byleave shell`.
#[derive(Default)]
pub struct Handover {
    /// Its id among the allowed commands.
    pub id: Option<String>,
    /// What the host must run in its place.
    pub command: Option<String>,
}

impl<'a> Protection<'a> {
    /// `session_id` is a runner's, or empty.
    pub fn of(
        args: &'a Args,
        home: &'a Home,
        settings: &Settings,
        event: &Event,
        session_id: &str,
    ) -> Self {
        let id = if session_id.is_empty() { &event.decoded.host_session_id } else { session_id };
        let conversation = Conversation::new(home, id);
        let (can_snapshot, confinable) = match &event.decoded.kind {
            EventKind::ToolCall(call) => (
                conversation.can_snapshot(settings, call.cwd.as_ref()),
                confinable(args, home, settings, event, call),
            ),
            _ => (false, None),
        };
        // Under a runner the host has no prompts to go back to.
        let is_paused = session_id.is_empty() && state::pause::end(home).is_some();
        Self { args, home, conversation, can_snapshot, is_paused, confinable }
    }

    /// What to promise the server.
    pub fn safeguards(&self) -> Safeguards {
        let sandbox = self.confinable.as_ref().is_some_and(|call| call.bubblewrap.is_some());
        let path_dirs = if sandbox { byleave_sandbox::path_dirs() } else { Vec::new() };
        Safeguards { sandbox, snapshots: self.can_snapshot, path_dirs, paused: self.is_paused }
    }

    /// Closes the last turn's records at an event between turns. A failure does not hold the turn.
    pub fn note_turn(&self, event: &HostEvent, settings: &Settings, deadline: Instant) {
        let deadline = deadline.min(Instant::now() + TURN_TIME);
        match event.kind {
            EventKind::Prompt { .. } => _ = self.conversation.turn_began(deadline),
            EventKind::TurnEnd { .. } | EventKind::SessionEnd { .. } => {
                if let Some(pid) = self.args.host.process(&state::env).pid {
                    let _ = AllowedCommands::of(self.home.dir()).end_turn(pid);
                }
                let _ = self.conversation.turn_ended(settings, deadline);
            }
            _ => {}
        }
    }

    /// Makes `enforcement` hold, and returns what to print in place of `reply`. With the verdict ask,
    /// the host's own dialog decides. On a failure the call must be denied.
    pub fn enforce(
        &self,
        verdict: Verdict,
        enforcement: Option<Enforcement>,
        reply: String,
        is_approved: bool,
        deadline: Instant,
    ) -> Result<String> {
        let Some(enforcement) = enforcement.filter(|_| verdict != Verdict::Deny) else {
            return Ok(reply);
        };
        ensure!(verdict != Verdict::Unspecified, "the server's reply has no verdict");
        let Some(command) = self.prepare(enforcement, None, is_approved, deadline)?.command else {
            return Ok(reply);
        };
        // A rewrite comes with an allow.
        ensure!(verdict == Verdict::Allow, "the host cannot ask about a confined command");
        let payload = self.confinable.as_ref().map(|call| &call.payload);
        let rewritten = payload.and_then(|payload| self.args.host.rewrite(payload, &command));
        rewritten.context("its command cannot be rewritten")
    }

    /// Whether the call is a command that the host's wrapper starts.
    pub fn has_wrapper(&self) -> bool {
        self.confinable.as_ref().is_some_and(|call| matches!(call.route, Route::Wrapper))
    }

    /// Does all that `enforcement` needs before the call runs. A wrapper then starts it only if it
    /// wins `race`.
    pub fn prepare(
        &self,
        enforcement: Enforcement,
        race: Option<Race>,
        is_approved: bool,
        deadline: Instant,
    ) -> Result<Handover> {
        if enforcement.snapshot {
            let rules = enforcement.rules.as_ref().context("the server sent no rules")?;
            let deadline = deadline.min(Instant::now() + SNAPSHOT_TIME);
            self.conversation
                .before_call(rules, deadline)
                .context("cannot snapshot the work tree")?;
        }
        match &self.confinable {
            Some(call) => self.hand_over(call, enforcement, race, is_approved),
            None if enforcement.confined => bail!(NO_SANDBOX),
            None => Ok(Handover::default()),
        }
    }

    /// Leaves the command for `byleave shell`.
    fn hand_over(
        &self,
        call: &Confinable,
        enforcement: Enforcement,
        race: Option<Race>,
        is_approved: bool,
    ) -> Result<Handover> {
        let is_confined = enforcement.confined;
        let add = |pid| {
            let (command, pinned) = (call.command.clone(), self.args.pinned.as_ref());
            let mut ticket = None;
            if is_confined {
                let bubblewrap = call.bubblewrap.clone().context(NO_SANDBOX)?;
                let new = Ticket::new(self.home, bubblewrap, enforcement, command.clone(), pinned);
                ticket = Some(new.write()?);
            }
            let allowed = Allowed { command, ticket, by_subagent: call.by_subagent, race };
            let added = AllowedCommands::of(self.home.dir()).add(&allowed, pid);
            added.context("cannot write in the state directory")
        };
        Ok(match &call.route {
            Route::Wrapper => {
                let pid = self.args.host.process(&state::env).pid;
                let id = add(Some(pid.context("the host gave no process id")?))?;
                Handover { id: Some(id), command: None }
            }
            Route::Rewrite(rewrite) if rewrite.is_bare(is_approved) => {
                let id = add(None)?;
                Handover { command: Some(rewrite.bare(&id)), id: Some(id) }
            }
            Route::Rewrite(rewrite) if is_confined || rewrite.leaves_host_sandbox => {
                let id = add(None)?;
                Handover { command: Some(rewrite.with_id(&id)), id: Some(id) }
            }
            Route::Rewrite(_) => Handover::default(),
        })
    }
}

/// `byleave validate` says why a call cannot be confined.
fn confinable(
    args: &Args,
    home: &Home,
    settings: &Settings,
    event: &Event,
    call: &Call,
) -> Option<Confinable> {
    let command = shell_command(call)?;
    let bubblewrap = byleave_sandbox::probe(home, settings).ok();
    if bubblewrap.is_none() && !args.host.ignores_allow() {
        return None;
    }
    let route = route(args, home, event, &command).ok()?;
    let is_sure = match &route {
        Route::Wrapper => !environment::state_was_redirected(),
        Route::Rewrite(rewrite) => !rewrite.is_in_subshell || stays_in_parentheses(&command),
    };
    let (payload, by_subagent) = (event.payload.clone(), !call.lineage.is_empty());
    is_sure.then_some(Confinable { bubblewrap, route, payload, command, by_subagent })
}

/// The command of a call for a POSIX shell.
fn shell_command(call: &Call) -> Option<String> {
    if call.tool != Tool::Bash.name() {
        return None;
    }
    let input: Value = serde_json::from_str(&call.input_json).ok()?;
    let command = input.get("command")?.as_str()?;
    input.get("powershell").is_none().then(|| command.to_owned())
}

fn route(args: &Args, home: &Home, event: &Event, command: &str) -> Result<Route, Obstacle> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut words = vec![text(&env::current_exe().map_err(|_| Obstacle::NotInstalled)?)];
    words.extend(args.home.iter().flat_map(|dir| ["--home".to_owned(), text(dir)]));
    let HostEvent { cwd, transcript, .. } = &event.decoded;
    let setup = Setup {
        account: Account {
            config_dir: &args.host.config_dir(&state::env, transcript),
            env: &state::env,
            disk: &LocalDisk,
        },
        cwd: cwd.as_ref(),
        args: &RunningHost::of(args.host, true).args,
        hook: &HookCommand { words, timeout_seconds: args.timeout },
        is_default_home: Home::default_dir()
            .is_ok_and(|dir| dir.canonicalize().is_ok_and(|dir| dir == home.dir())),
        has_runner: args.session.is_some(),
    };
    args.host.route(&setup, &ShellCall { payload: &event.payload, command, transcript })
}

/// A command that bash can parse by itself closes no parenthesis that it did not open.
fn stays_in_parentheses(command: &str) -> bool {
    let parses = || {
        let mut bash = Command::new("/bin/bash");
        bash.env_clear().args(["-n", "-c", "--", command]);
        let status = bash.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
        status.is_ok_and(|status| status.success())
    };
    !command.contains(')') || parses()
}
