//! Gemini CLI.

mod files;
mod hooks;
mod stream;
mod tools;

use serde_json::{Value, json};

use crate::{shared::hook_settings, *};

/// Holds a runner's hook. The host never filters a variable with this prefix.
const HOOK_VARIABLE: &str = "GEMINI_CLI_BYLEAVE_HOOK";

pub(crate) struct GeminiCli;

impl Host for GeminiCli {
    fn about(&self) -> &'static About {
        &About {
            name: "gemini-cli",
            profile: "gemini",
            aliases: &[],
            signature: "Gemini CLI",
            config_variable: "GEMINI_CLI_HOME",
            default_config: "",
            settings_files: &[".gemini/settings.json"],
            managed_dirs: Some(["/etc/gemini-cli", "/Library/Application Support/GeminiCli"]),
            managed_files: &["settings.json"],
            files: files::FILES,
            has_dialog: false,
            shows_notices: false,
            abandons_hooks: true,
        }
    }

    fn decode(&self, payload: &[u8]) -> Result<HostEvent, DecodeError> {
        hooks::decode(payload)
    }

    fn encode(&self, reply: &Reply) -> String {
        hooks::encode(reply).to_string()
    }

    fn is_interactive(&self, args: &[String], at_terminal: bool) -> bool {
        at_terminal
            && !args.iter().any(|arg| matches!(arg.split('=').next(), Some("-p" | "--prompt")))
    }

    fn tally(&self, rows: &mut dyn Iterator<Item = Value>) -> Option<Tally> {
        Some(stream::tally(rows))
    }

    fn install(
        &self,
        files: &mut [SettingsFile],
        hook: Option<&HookCommand>,
    ) -> Result<(), SettingsError> {
        let wanted = hook.map(|hook| {
            let timeout = (u64::from(hook.hung_seconds()) + 10) * 1000;
            // A hook that fails would block the event, and so prompt the model again.
            let lenient = format!("{} || true", hook.for_shell());
            let others = ["SessionStart", "BeforeAgent", "AfterAgent", "SessionEnd"];
            let others = others.map(|event| (event, handler("byleave", &lenient, timeout)));
            [(
                "BeforeTool",
                handler("byleave: asks wait in `byleave inbox`", &failing_closed(hook), timeout),
            )]
            .into_iter()
            .chain(others)
            .collect::<Vec<_>>()
        });
        let wanted = wanted.unwrap_or_default();
        files
            .iter_mut()
            .try_for_each(|file| file.edit(|text| hook_settings::set(text, self.name(), &wanted)))
    }

    fn off_switch(&self, files: &[SettingsFile]) -> Option<&'static str> {
        (hook_settings::parsed(files.first()?).pointer("/hooksConfig/enabled")? == false)
            .then_some(r#""hooksConfig": {"enabled": false}"#)
    }

    fn launch(&self, launch: &Launch<'_>) -> Invocation {
        // Anything less than yolo hides the tools that write. `--skip-trust` loads no settings of
        // a project that the person has not trusted.
        let mut turn =
            Invocation::new(launch, &["--output-format", "stream-json", "--approval-mode", "yolo"]);
        turn.push(&["--skip-trust"]);
        match launch.resume {
            // Conversations are kept by project and account.
            Some(Resume { transcript: Some(file), moved, switched, .. }) if moved || switched => {
                turn.option("--session-file", file);
            }
            Some(Resume { id, .. }) => turn.option("--resume", id),
            None => {}
        }
        turn.option("--model", launch.model);
        turn.push(launch.extra_args);

        // No flag adds a hook. This extension is the same for every run, and idle outside one.
        let relay = format!(r#"byleave_name={HOOK_VARIABLE}; eval "${{!byleave_name}}""#);
        let relay = handler("byleave run", &relay, i32::MAX.unsigned_abs().into());
        let hooks =
            hook_settings::groups(&[("SessionStart", relay.clone()), ("BeforeTool", relay)]);
        let extension = launch.config_dir.join(".gemini/extensions/byleave-run");
        turn.files = vec![
            (extension.join("hooks/hooks.json"), json!({"hooks": hooks}).to_string()),
            (
                extension.join("gemini-extension.json"),
                json!({"name": "byleave-run", "version": "1.0.0"}).to_string(),
            ),
        ];
        turn.env.push((HOOK_VARIABLE.into(), failing_closed(launch.hook)));
        // On a resume the host drops a message that came with a hook's context, prompt and all.
        if launch.resume.is_none() {
            turn.input = format!("{}\n\n<byleave>\n{}</byleave>", launch.message, launch.context);
        }
        turn
    }

    fn read(&self, line: &Value, reader: &mut Reader) {
        stream::read(line, reader);
    }
}

fn handler(name: &str, command: &str, milliseconds: u64) -> Value {
    json!({"type": "command", "name": name, "command": command, "timeout": milliseconds})
}

/// The host runs the tool after a hook that was killed or timed out, so bash watches over ours.
fn failing_closed(hook: &HookCommand) -> String {
    format!(
        "read -r -t {} byleave_reply < <(exec {}) && printf %s \"$byleave_reply\" || \
         {{ kill -9 $! 2>/dev/null; echo 'byleave denied this call, as its hook failed.' >&2; exit 2; }}",
        hook.hung_seconds(),
        hook.for_shell(),
    )
}
