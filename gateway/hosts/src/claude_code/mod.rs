//! Claude Code.

mod dialog;
mod files;
mod import;
mod managed;
mod questions;
mod sandbox;
mod settings;
mod stream;
mod tools;

use std::path::{Path, PathBuf};

use byleave_proto::v1::{Call, Dialog, HostQuestion};
use serde_json::{Value, json};

use crate::{
    import::Importer,
    shared::{command_hooks, hook_settings},
    *,
};

pub(crate) struct ClaudeCode;

impl Host for ClaudeCode {
    fn about(&self) -> &'static About {
        &About {
            name: "claude-code",
            title: "Claude Code",
            profile: "claude",
            aliases: &["claude-code-tmux"],
            signature: "Claude Code",
            config_variable: "CLAUDE_CONFIG_DIR",
            default_config: ".claude",
            settings_files: &["settings.json", "hooks/byleave-shell"],
            managed_dirs: Some([managed::LINUX_DIR, "/Library/Application Support/ClaudeCode"]),
            managed_files: &["managed-settings.json", sandbox::WRAPPER],
            files: files::FILES,
            starter_paths: files::STARTER_PATHS,
            project_sets_env: true,
            has_dialog: true,
            shows_notices: false,
            abandons_hooks: false,
        }
    }

    fn importer(&self) -> &'static Importer {
        &import::format::IMPORTER
    }

    fn decode(&self, payload: &[u8]) -> Result<HostEvent, DecodeError> {
        let mut event = command_hooks::decode(payload, tools::translate)?;
        if event.kind == EventKind::Other {
            event.kind = dialog::decode(payload).unwrap_or(EventKind::Other);
        }
        Ok(event)
    }

    fn encode(&self, reply: &Reply) -> String {
        command_hooks::encode(reply)
    }

    fn call_ref(&self, payload: &[u8]) -> Option<CallRef> {
        dialog::call_ref(payload)
    }

    /// For a subagent in the background the host shows no dialog until every hook has ended, and
    /// nothing tells such a subagent from another.
    fn dialog(&self, call: &Call) -> Dialog {
        if call.lineage.is_empty() { Dialog::TellsLate } else { Dialog::Unspecified }
    }

    fn close_dialog(&self, payload: &[u8], choice: &Choice) -> String {
        dialog::close(payload, choice)
    }

    fn questions(&self, payload: &[u8], _disk: &dyn Disk) -> Vec<HostQuestion> {
        dialog::questions(payload)
    }

    fn recorded_choice(
        &self,
        call_id: &str,
        rows: &mut dyn Iterator<Item = Value>,
    ) -> Option<Choice> {
        dialog::recorded(call_id, rows)
    }

    fn can_confine(&self, setup: &Setup<'_>) -> Result<(), Obstacle> {
        sandbox::can_confine(setup)
    }

    fn route(&self, setup: &Setup<'_>, _call: &ShellCall<'_>) -> Result<Route, Obstacle> {
        sandbox::can_confine(setup).and_then(|()| sandbox::route(setup))
    }

    fn wrapped(&self, env: Env<'_>, script: &str) -> Option<Wrapped> {
        Some(sandbox::wrapped(env, script))
    }

    fn process(&self, env: Env<'_>) -> HostProcess {
        HostProcess {
            pid: env("CLAUDE_PID").and_then(|pid| pid.parse().ok()),
            script: None,
            interactive: Some(match env("CLAUDE_CODE_SESSION_ATTENDED") {
                Some(attended) => attended == "1",
                // Without that variable, the entry point tells: under `-p` it is "sdk-cli".
                None => env("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entry| entry == "cli"),
            }),
        }
    }

    fn usage_reader(&self) -> Option<fn(&Value) -> Option<Entry>> {
        Some(stream::entry)
    }

    fn subagent_transcripts(&self, transcript: &Path) -> Option<PathBuf> {
        Some(transcript.with_extension("").join("subagents"))
    }

    fn install(
        &self,
        files: &mut [SettingsFile],
        hook: Option<&HookCommand>,
    ) -> Result<(), SettingsError> {
        let events = ["PreToolUse", "SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"];
        let events = [&events[..], &dialog::EVENTS].concat();
        let wanted = hook.map(|hook| handlers(&hook.with_dialog(), &events)).unwrap_or_default();
        let [settings, wrapper] = files else { return Ok(()) };
        settings.edit(|text| hook_settings::set(text, self.name(), &wanted))?;
        sandbox::install(settings, wrapper, hook)
    }

    fn off_switch(&self, files: &[SettingsFile]) -> Option<&'static str> {
        (hook_settings::parsed(files.first()?).pointer("/disableAllHooks")? == true)
            .then_some(r#""disableAllHooks": true"#)
    }

    fn managed_outranked_by(&self, root: &Path, account: Account<'_>) -> Option<PathBuf> {
        managed::outranked_by(root, account)
    }

    fn trusts(&self, folder: &Folder, account: Account<'_>) -> bool {
        settings::trusts(folder, account)
    }

    fn launch(&self, launch: &Launch<'_>) -> Result<Invocation, LaunchError> {
        let hooks = hook_settings::groups(&handlers(launch.hook, &["PreToolUse", "SessionStart"]));
        let settings::Overrides { mut settings, loads_project } = settings::overrides(launch)?;
        settings.insert("hooks".into(), hooks);
        let mut turn = Invocation::new(launch, &["-p", "--verbose"]);
        turn.push(&["--input-format", "stream-json", "--output-format", "stream-json"]);
        if let Some(wrapper) = sandbox::for_one_launch(launch)
            && let Value::Object(env) = settings.entry("env").or_insert(json!({}))
        {
            env.insert(sandbox::VARIABLE.into(), wrapper.clone().into());
            turn.files.push((wrapper.into(), sandbox::wrapper(launch.hook)));
        }
        // Should the hook stay silent, the host denies whatever it would have asked about.
        turn.option("--permission-mode", "dontAsk");
        // Without this the host leaves out its tools for questions and plans, which the hook answers.
        turn.option("--permission-prompt-tool", "stdio");
        match launch.resume {
            Some(Resume { id, transcript, switched: true, .. }) => {
                turn.push(&["--resume", transcript.unwrap_or(id), "--allow-account-switch"]);
            }
            Some(Resume { id, .. }) => turn.option("--resume", id),
            None => {}
        }
        let (mut context, mut message) = (launch.context.to_owned(), launch.message.to_owned());
        if !loads_project {
            turn.option("--setting-sources", "user");
            // A resumed conversation keeps its first system prompt.
            match launch.resume {
                None => context += &settings::instructions_note(launch),
                Some(Resume { moved: true, .. }) => message += &settings::instructions_note(launch),
                Some(_) => {}
            }
        }
        if !launch.trusted {
            turn.skipped = settings::skipped(launch);
        }
        turn.option("--settings", &Value::from(settings).to_string());
        turn.option("--append-system-prompt", &context);
        turn.option("--model", launch.model);
        turn.push(launch.extra_args);
        let message = json!({"type": "user", "message": {"role": "user", "content": message}});
        Ok(Invocation { input: format!("{message}\n"), ..turn })
    }

    fn read(&self, line: &Value, reader: &mut Reader) {
        stream::read(line, reader);
    }
}

fn handlers<'a>(hook: &HookCommand, events: &[&'a str]) -> Vec<(&'a str, Value)> {
    let (command, args) = hook.words.split_first().unzip();
    let handler = |event: &str| match event {
        "PreToolUse" => json!({
            "type": "command", "command": command, "args": args, "timeout": hook.hung_seconds(),
            "onFailure": "block", "statusMessage": command_hooks::STATUS,
        }),
        "Stop" | "PermissionRequest" => {
            json!({"type": "command", "command": command, "args": args, "timeout": hook.hung_seconds()})
        }
        _ => json!({"type": "command", "command": command, "args": args, "timeout": 20}),
    };
    events.iter().map(|event| (*event, handler(event))).collect()
}
