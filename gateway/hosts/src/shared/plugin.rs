//! Hosts that load a module of ours, which calls the hook through `bridge.ts`.

use byleave_domain::limits;
use byleave_proto::v1::{ModelUsage, Usage, UsageReport};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Env, EventKind, HookCommand, HostEvent, HostProcess, Obstacle, Reply, Rewrite, Route,
    SettingsError, SettingsFile, Setup, ShellCall, ledger, sandbox::exec_line,
};

const BRIDGE: &str = include_str!("bridge.ts");
/// How a module lays an ask out.
pub const DIALOG: &str = include_str!("dialog.ts");
/// How a module sums tokens up.
pub const USAGE: &str = include_str!("usage.ts");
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

/// The totals in an event's `ctx`. An older module sends none.
pub fn usage_report(payload: &[u8]) -> Option<UsageReport> {
    #[derive(Deserialize)]
    struct Payload {
        ctx: Value,
    }
    let ctx = super::parse::<Payload>(payload).ok()?.ctx;
    let model = |total: &Value| ModelUsage {
        model: super::text(total, "/model").to_owned(),
        tokens: Some(Usage {
            input_tokens: super::count(total, "/input"),
            output_tokens: super::count(total, "/output"),
            cache_read_tokens: super::count(total, "/cacheRead"),
            cache_creation_tokens: super::count(total, "/cacheWrite"),
        }),
        cost_micros: total.get("usd").and_then(Value::as_f64).map_or(0, ledger::micros),
    };
    Some(UsageReport {
        counter_id: ctx.pointer("/usage/counter")?.as_str()?.to_owned(),
        models: super::items(&ctx, "/usage/models")
            .iter()
            .take(limits::MODELS)
            .map(model)
            .collect(),
        is_baseline: false,
    })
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
