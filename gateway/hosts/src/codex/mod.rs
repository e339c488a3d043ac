//! Codex.

mod approvals;
mod files;
mod hooks;
mod import;
mod other_hooks;
mod sandbox;
mod settings;
mod stream;
mod tools;

use std::path::{Path, PathBuf};

use byleave_proto::v1::HostQuestion;
use serde_json::Value;

use crate::{
    import::Importer,
    shared::{command_hooks, held_questions},
    *,
};

pub(crate) struct Codex;

impl Host for Codex {
    fn about(&self) -> &'static About {
        &About {
            name: "codex",
            title: "Codex",
            profile: "codex",
            aliases: &[],
            signature: "Codex CLI",
            config_variable: "CODEX_HOME",
            default_config: ".codex",
            settings_files: &["hooks.json", "config.toml", "rules/byleave.rules"],
            managed_dirs: Some(["/etc/codex"; 2]),
            managed_files: &["hooks.json", "rules/byleave.rules"],
            files: files::FILES,
            starter_paths: files::STARTER_PATHS,
            project_sets_env: false,
            has_dialog: false,
            shows_notices: false,
            abandons_hooks: true,
        }
    }

    fn importer(&self) -> &'static Importer {
        &import::format::IMPORTER
    }

    /// Interactive sessions share a daemon and its environment, so the transcript says more.
    fn config_dir(&self, env: Env<'_>, transcript: &str) -> PathBuf {
        let home = split_transcript(transcript).map(|(home, _)| home.to_owned());
        home.or_else(|| env(self.about().config_variable))
            .map_or_else(|| self.default_config_dir(env), PathBuf::from)
    }

    fn decode(&self, payload: &[u8]) -> Result<HostEvent, DecodeError> {
        let event = command_hooks::decode(payload, tools::translate)?;
        Ok(match approvals::request(payload) {
            Some(request) => {
                HostEvent { kind: EventKind::DialogOpen(approvals::call_ref(&request)), ..event }
            }
            None => event,
        })
    }

    /// Codex takes any decision but a deny with a reason for a failure of the hook.
    fn encode(&self, reply: &Reply) -> String {
        match reply {
            Reply::Allow { .. } => command_hooks::encode(&Reply::Nothing),
            Reply::Ask { reason } | Reply::Deny { reason } => {
                let reason = if reason.trim().is_empty() { "Denied by byleave." } else { reason };
                command_hooks::encode(&Reply::Deny { reason: reason.to_owned() })
            }
            other => command_hooks::encode(other),
        }
    }

    fn restate(&self, payload: &[u8]) -> Option<Vec<u8>> {
        approvals::as_tool_call(payload)
    }

    fn answer_restated(&self, reply: String) -> String {
        approvals::answer(&reply)
    }

    fn call_ref(&self, payload: &[u8]) -> Option<CallRef> {
        Some(approvals::call_ref(&shared::parse(payload).ok()?))
    }

    fn questions(&self, payload: &[u8], _disk: &dyn Disk) -> Vec<HostQuestion> {
        questions(payload)
    }

    fn close_dialog(&self, payload: &[u8], choice: &Choice) -> String {
        match approvals::request(payload) {
            Some(_) => approvals::repeat(choice),
            None => self.encode(&held_questions::reply(&questions(payload), choice)),
        }
    }

    fn can_confine(&self, setup: &Setup<'_>) -> Result<(), Obstacle> {
        other_hooks::check(setup)
    }

    fn route(&self, setup: &Setup<'_>, call: &ShellCall<'_>) -> Result<Route, Obstacle> {
        sandbox::route(setup, call)
    }

    fn rewrite(&self, _payload: &[u8], command: &str) -> Option<String> {
        Some(sandbox::rewrite(command))
    }

    fn is_interactive(&self, args: &[String], at_terminal: bool) -> bool {
        let has = |word: &str| args.iter().any(|arg| arg == word);
        has("app-server") || (at_terminal && !has("exec") && !has("e"))
    }

    fn usage_reader(&self) -> Option<fn(&Value) -> Option<Entry>> {
        Some(stream::entry)
    }

    fn install(
        &self,
        files: &mut [SettingsFile],
        hook: Option<&HookCommand>,
    ) -> Result<(), SettingsError> {
        let Some((rule, files)) = files.split_last_mut() else { return Ok(()) };
        rule.replace(shared::HEADER, hook.map(sandbox::rule_file))?;
        match files {
            [hooks, config] => hooks::install(hooks, Some(config), hook),
            managed => managed.iter_mut().try_for_each(|hooks| hooks::install(hooks, None, hook)),
        }
    }

    fn run_files(&self) -> Vec<PathBuf> {
        vec![sandbox::RUN_RULE.into()]
    }

    fn off_switch(&self, files: &[SettingsFile]) -> Option<&'static str> {
        let config: toml_edit::DocumentMut = files.get(1)?.text.as_ref()?.parse().ok()?;
        (!config.get("features")?.get("hooks")?.as_bool()?).then_some("features.hooks = false")
    }

    fn trusts(&self, folder: &Folder, account: Account<'_>) -> bool {
        settings::trusts(folder, account)
    }

    fn launch(&self, launch: &Launch<'_>) -> Result<Invocation, LaunchError> {
        let mut turn = Invocation::new(launch, &["exec", "--json", "--skip-git-repo-check"]);
        turn.push(&["--enable", "hooks"]);
        turn.option("-c", &settings::for_one_launch(launch).unwrap_or_default());
        if !launch.trusted {
            turn.skipped = launch.found(&[".codex"]);
        }
        if launch.has_sandbox {
            let rule = launch.config_dir.join(sandbox::RUN_RULE);
            turn.files.push((rule, sandbox::rule_file(launch.hook)));
        }
        // Typing into a running command and the hosted search fire no hook.
        turn.push(&["--disable", "unified_exec_tty", "-c", r#"web_search="disabled""#]);
        // In code mode the model would go on while its call waits for a person.
        let pause = u64::from(launch.hook.hung_seconds()) * 1000;
        turn.option("-c", &format!("features.code_mode.default_exec_yield_time_ms={pause}"));
        hooks::for_one_launch(launch.hook).iter().for_each(|setting| turn.option("-c", setting));
        turn.option("--model", launch.model);
        turn.push(launch.extra_args);
        // Without this a resumed conversation goes on in its old directory.
        turn.option("--cd", &launch.cwd.to_string_lossy());
        // The output does not say whether hooks ran until the model has acted. With a provider whose
        // key is missing, the host starts its session and stops there.
        let nowhere = r#"model_providers.byleave={name="none",env_key="BYLEAVE_NO_KEY"}"#;
        let rehearsal =
            ["--ephemeral", "-c", nowhere, "-c", r#"model_provider="byleave""#, "Say nothing."];
        turn.rehearsal = Some([turn.args.clone(), rehearsal.map(str::to_owned).into()].concat());
        if let Some(resume) = launch.resume {
            turn.push(&["resume", resume.id]);
            turn.copy = resume.transcript.filter(|_| resume.switched).and_then(|from| {
                let to = launch.config_dir.join("sessions").join(split_transcript(from)?.1);
                (to != Path::new(from)).then(|| (from.into(), to))
            });
        }
        turn.push(&["-"]);
        Ok(Invocation { context_by_hook: launch.resume.is_none(), ..turn })
    }

    /// It warns that approvals will be refused, although the hook gives them.
    fn is_noise(&self, line: &str) -> bool {
        line.starts_with("WARNING: This thread is configured to ask a human")
            || (line.starts_with("- To ")
                && (line.ends_with("from the TUI.") || line.ends_with("`codex exec resume`.")))
    }

    fn read(&self, line: &Value, reader: &mut Reader) {
        stream::read(line, reader);
    }
}

/// The questions in a call of `request_user_input`.
fn questions(payload: &[u8]) -> Vec<HostQuestion> {
    let call: Value = shared::parse(payload).unwrap_or_default();
    let is_question = shared::text(&call, "/tool_name") == "request_user_input";
    call.get("tool_input").filter(|_| is_question).map(held_questions::asked).unwrap_or_default()
}

/// `CODEX_HOME`, and the transcript's place among its sessions.
fn split_transcript(path: &str) -> Option<(&str, &str)> {
    path.rsplit_once("/sessions/")
}
