//! Hosts that load a module of ours, which calls the hook through `bridge.ts`.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Env, EventKind, HookCommand, HostEvent, HostProcess, Obstacle, Reply, Rewrite, Route,
    SettingsError, SettingsFile, Setup, ShellCall, sandbox::exec_line,
};

const BRIDGE: &str = include_str!("bridge.ts");
/// How a module lays an ask out.
pub const DIALOG: &str = include_str!("dialog.ts");
pub const HEADER: &str =
    "// Written by byleave, which replaces this file and removes it with `byleave uninstall`.\n";

/// What a module adds to each event as `ctx`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Context {
    pub session_id: String,
    pub session_file: Option<String>,
    pub cwd: String,
    pub model: Option<String>,
}

impl Context {
    pub fn event(self, mut kind: EventKind) -> HostEvent {
        if let EventKind::ToolCall(call) = &mut kind {
            call.cwd.clone_from(&self.cwd);
        }
        let (model, transcript) =
            (self.model.unwrap_or_default(), self.session_file.unwrap_or_default());
        HostEvent { host_session_id: self.session_id, cwd: self.cwd, model, kind, transcript }
    }
}

/// `sources` as one file that calls `hook`.
pub fn module(host: &str, sources: &[&str], hook: &HookCommand) -> String {
    let exec_line = exec_line(&hook.shell_words(host));
    let settings =
        json!({"words": hook.words, "hungSeconds": hook.hung_seconds(), "execLine": exec_line});
    bundle(&[&[BRIDGE], sources].concat())
        .replace("declare const HOOK: Hook;", &format!("const HOOK: Hook = {settings};"))
}

/// Joins files that import each other, each import on one line. Only the last keeps its exports,
/// since a host would take the others for plugins.
pub fn bundle(sources: &[&str]) -> String {
    let mut file = format!("{HEADER}\n");
    let mut sources = sources.iter().peekable();
    while let Some(source) = sources.next() {
        for line in source.lines().filter(|line| !line.ends_with(".ts\";")) {
            let hidden = line.strip_prefix("export ").filter(|_| sources.peek().is_some());
            file.extend([hidden.unwrap_or(line), "\n"]);
        }
    }
    file
}

pub fn install(
    host: &str,
    files: &mut [SettingsFile],
    sources: &[&str],
    hook: Option<&HookCommand>,
) -> Result<(), SettingsError> {
    files
        .iter_mut()
        .try_for_each(|file| file.replace(HEADER, hook.map(|hook| module(host, sources, hook))))
}

/// The module says whether it can make a rewrite hold. An older one would ignore it.
pub fn route(host: &str, setup: &Setup<'_>, call: &ShellCall<'_>) -> Result<Route, Obstacle> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Payload {
        can_rewrite: Option<bool>,
    }
    match super::parse::<Payload>(call.payload).ok().and_then(|payload| payload.can_rewrite) {
        Some(true) => {
            Ok(Route::Rewrite(Rewrite::keeping(&setup.hook.shell_words(host), call.command)))
        }
        Some(false) => Err(Obstacle::OtherShell),
        None => Err(Obstacle::NotInstalled),
    }
}

pub fn rewrite(command: &str) -> String {
    json!({"kind": "allow", "text": "", "command": command}).to_string()
}

/// Tells the module that a person allowed the call.
pub fn approved(reply: String) -> String {
    let Ok(Value::Object(mut fields)) = serde_json::from_str(&reply) else { return reply };
    fields.insert("approved".into(), true.into());
    Value::from(fields).to_string()
}

pub fn encode(reply: &Reply) -> String {
    let (kind, text) = match reply {
        Reply::Nothing => ("nothing", ""),
        Reply::SessionContext(text) | Reply::PromptContext(text) => ("context", text.as_str()),
        Reply::Allow { reason } => ("allow", reason.as_str()),
        Reply::Ask { reason } | Reply::Deny { reason } => ("deny", reason.as_str()),
        Reply::Reprompt(text) => ("reprompt", text.as_str()),
        Reply::Notice(text) => ("notice", text.as_str()),
    };
    json!({"kind": kind, "text": text}).to_string()
}

pub fn process(env: Env<'_>) -> HostProcess {
    HostProcess {
        pid: env("BYLEAVE_HOST_PID").and_then(|pid| pid.parse().ok()),
        interactive: Some(env("BYLEAVE_HOST_INTERACTIVE").is_some_and(|said| said == "true")),
        script: env("BYLEAVE_HOST_SCRIPT"),
    }
}
