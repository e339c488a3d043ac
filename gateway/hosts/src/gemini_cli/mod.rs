//! Gemini CLI.

mod files;
mod hooks;
mod import;
mod questions;
mod sandbox;
mod stream;
mod tools;
mod trust;

use std::path::{Path, PathBuf};

use byleave_proto::v1::HostQuestion;
use serde_json::{Value, json};

use crate::{
    import::Importer,
    shared::{held_questions, hook_settings, loader},
    *,
};

/// Names the directory with a runner's hook. The host never filters a variable with this prefix.
const RUN_VARIABLE: &str = "GEMINI_CLI_BYLEAVE_RUN";
const RUN_SCRIPT: &str = "hook.bash";

pub(crate) struct GeminiCli;

impl Host for GeminiCli {
    fn about(&self) -> &'static About {
        &About {
            name: "gemini-cli",
            title: "Gemini CLI",
            profile: "gemini",
            aliases: &[],
            signature: "Gemini CLI",
            config_variable: "GEMINI_CLI_HOME",
            default_config: "",
            settings_files: &[".gemini/settings.json", ".gemini/policies/byleave.toml"],
            managed_dirs: Some(["/etc/gemini-cli", "/Library/Application Support/GeminiCli"]),
            managed_files: &["settings.json"],
            files: files::FILES,
            starter_paths: files::STARTER_PATHS,
            project_sets_env: true,
            has_dialog: false,
            shows_notices: false,
            abandons_hooks: true,
        }
    }

    fn importer(&self) -> &'static Importer {
        &import::format::IMPORTER
    }

    fn decode(&self, payload: &[u8]) -> Result<HostEvent, DecodeError> {
        hooks::decode(payload)
    }

    fn encode(&self, reply: &Reply) -> String {
        hooks::encode(reply).to_string()
    }

    fn complete(&self, payload: &[u8], reply: String) -> String {
        hooks::pin_edit(payload, &reply).unwrap_or(reply)
    }

    fn ignores_allow(&self) -> bool {
        true
    }

    fn questions(&self, payload: &[u8], disk: &dyn Disk) -> Vec<HostQuestion> {
        questions::plan(payload, disk).map_or_else(|| questions::asked(payload), |plan| vec![plan])
    }

    fn close_dialog(&self, payload: &[u8], choice: &Choice) -> String {
        self.encode(&held_questions::reply(&questions::asked(payload), choice))
    }

    fn can_confine(&self, setup: &Setup<'_>) -> Result<(), Obstacle> {
        sandbox::can_confine(setup)
    }

    fn route(&self, setup: &Setup<'_>, call: &ShellCall<'_>) -> Result<Route, Obstacle> {
        sandbox::route(setup, call)
    }

    fn rewrite(&self, payload: &[u8], command: &str) -> Option<String> {
        sandbox::rewrite(payload, command)
    }

    fn is_interactive(&self, args: &[String], at_terminal: bool) -> bool {
        at_terminal && !is_headless(args)
    }

    fn last_reply(&self, rows: &mut dyn Iterator<Item = Value>) -> Option<LastReply> {
        stream::last_reply(rows)
    }

    fn usage_reader(&self) -> Option<fn(&Value) -> Option<Entry>> {
        Some(stream::entry)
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
        let Some((settings, rules)) = files.split_first_mut() else { return Ok(()) };
        settings.edit(|text| hook_settings::set(text, self.name(), &wanted))?;
        rules
            .iter_mut()
            .try_for_each(|file| file.replace(shared::HEADER, hook.map(sandbox::rule_file)))
    }

    fn run_files(&self) -> Vec<PathBuf> {
        let extension = Path::new(".gemini/extensions").join(sandbox::RUN_EXTENSION);
        ["hooks/hooks.json", "gemini-extension.json"].map(|name| extension.join(name)).into()
    }

    fn off_switch(&self, files: &[SettingsFile]) -> Option<&'static str> {
        (hook_settings::parsed(files.first()?).pointer("/hooksConfig/enabled")? == false)
            .then_some(r#""hooksConfig": {"enabled": false}"#)
    }

    fn trusts(&self, folder: &Folder, account: Account<'_>) -> bool {
        trust::trusts(folder, account)
    }

    fn launch(&self, launch: &Launch<'_>) -> Result<Invocation, LaunchError> {
        // Anything less than yolo hides the tools that write.
        let mut turn =
            Invocation::new(launch, &["--output-format", "stream-json", "--approval-mode", "yolo"]);
        trust::apply(launch, &mut turn)?;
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
        let relay = handler("byleave run", &relay(launch), i32::MAX.unsigned_abs().into());
        let hooks =
            hook_settings::groups(&[("SessionStart", relay.clone()), ("BeforeTool", relay)]);
        let extension = launch.config_dir.join(".gemini/extensions").join(sandbox::RUN_EXTENSION);
        turn.files = vec![
            (launch.scratch.join(RUN_SCRIPT), failing_closed(launch.hook)),
            (extension.join("hooks/hooks.json"), json!({"hooks": hooks}).to_string()),
            (
                extension.join("gemini-extension.json"),
                json!({"name": sandbox::RUN_EXTENSION, "version": "1.0.0"}).to_string(),
            ),
        ];
        let name = launch.scratch.file_name().unwrap_or_default().to_string_lossy();
        turn.env.push((RUN_VARIABLE.into(), name.into_owned()));
        // On a resume the host drops a message that came with a hook's context, prompt and all.
        if launch.resume.is_none() {
            turn.input = format!("{}\n\n<byleave>\n{}</byleave>", launch.message, launch.context);
        }
        Ok(turn)
    }

    /// It misses its list of background jobs after a confined command, which leaves none.
    fn is_noise(&self, line: &str) -> bool {
        line == "missing background pid output"
    }

    fn read(&self, line: &Value, reader: &mut Reader) {
        stream::read(line, reader);
    }
}

fn is_headless(args: &[String]) -> bool {
    args.iter().any(|arg| matches!(arg.split('=').next(), Some("-p" | "--prompt")))
}

/// A project's env file reaches the bash that runs the command, unless `env` overrides it.
fn handler(name: &str, command: &str, milliseconds: u64) -> Value {
    let env: Value = loader::BASH.iter().chain(loader::LOADER).map(|name| (*name, "")).collect();
    json!({"type": "command", "name": name, "command": command, "timeout": milliseconds, "env": env})
}

/// Runs the script of the launch that the variable names. A project's env file can set that
/// variable in a person's own session, so it holds only a name, and never code or a path.
fn relay(launch: &Launch<'_>) -> String {
    let launches = launch.scratch.parent().unwrap_or(launch.scratch).to_string_lossy();
    let launches = shlex::try_quote(&launches).unwrap_or_default();
    let name = format!(r#""${{{RUN_VARIABLE}//[^[:alnum:]_-]/}}""#);
    format!("[ -z {name} ] || . {launches}/{name}/{RUN_SCRIPT} || exit 2")
}

/// The host runs the tool after a hook that was killed or timed out, so bash watches over ours.
/// The host would fill a plain `$byleave_reply` in from a project's env file.
fn failing_closed(hook: &HookCommand) -> String {
    format!(
        "read -r -t {} byleave_reply < <(exec {}) && printf %s \"${{byleave_reply:0}}\" || \
         {{ kill -9 $! 2>/dev/null; echo 'byleave denied this call, as its hook failed.' >&2; exit 2; }}",
        hook.hung_seconds(),
        hook.for_shell(),
    )
}
