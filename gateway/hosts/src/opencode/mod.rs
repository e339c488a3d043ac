//! OpenCode. Its hook is called by `plugin.ts`.

mod events;
mod files;
mod import;
mod project;
mod questions;
mod stream;

use std::path::{Path, PathBuf};

use byleave_proto::v1::{Call, Dialog, HostQuestion, UsageReport};
use jsonc_parser::cst::{CstNode, CstRootNode};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};

use crate::{
    import::Importer,
    shared::{module_dialog, plugin},
    *,
};

const CHANNEL: &str = include_str!("channel.ts");
const PLUGIN: &[&str] =
    &[CHANNEL, plugin::USAGE, include_str!("prompts.ts"), include_str!("plugin.ts")];
const TERMINAL_PLUGIN: &[&str] = &[CHANNEL, plugin::DIALOG, include_str!("dialog.ts")];
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const RULES_VARIABLE: &str = "OPENCODE_PERMISSION";
/// A pattern that matches every tool and that nobody writes. `plugin.ts` has it too.
const GUARD: &str = "****";
const NOT_IN_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%').add(b'?');

pub(crate) struct OpenCode;

impl Host for OpenCode {
    fn about(&self) -> &'static About {
        &About {
            name: "opencode",
            title: "OpenCode",
            profile: "opencode",
            aliases: &["opencode-http"],
            signature: "opencode run",
            config_variable: "OPENCODE_CONFIG_DIR",
            default_config: ".config/opencode",
            settings_files: &["plugins/byleave.ts", "byleave-dialog.ts", "tui.json"],
            managed_dirs: Some(["/etc/opencode", "/Library/Application Support/opencode"]),
            managed_files: &["plugins/byleave.ts", "opencode.json"],
            files: files::FILES,
            starter_paths: files::STARTER_PATHS,
            project_sets_env: false,
            has_dialog: false,
            shows_notices: true,
            abandons_hooks: false,
        }
    }

    fn importer(&self) -> &'static Importer {
        &import::format::IMPORTER
    }

    fn default_config_dir(&self, env: Env<'_>) -> PathBuf {
        match env("XDG_CONFIG_HOME") {
            Some(base) => Path::new(&base).join("opencode"),
            None => Path::new(&env("HOME").unwrap_or_default()).join(self.about().default_config),
        }
    }

    fn decode(&self, payload: &[u8]) -> Result<HostEvent, DecodeError> {
        events::decode(payload)
    }

    fn encode(&self, reply: &Reply) -> String {
        plugin::encode(reply)
    }

    fn call_ref(&self, payload: &[u8]) -> Option<CallRef> {
        events::call_ref(payload)
    }

    fn dialog(&self, _call: &Call) -> Dialog {
        Dialog::TellsAtOnce
    }

    fn open_dialog(&self, payload: &[u8], ask: &DialogAsk) -> Option<String> {
        module_dialog::open(self, payload, ask)
    }

    fn close_dialog(&self, payload: &[u8], choice: &Choice) -> String {
        match choice {
            Choice::Allow { note, .. } => self.encode(&Reply::Allow { reason: note.clone() }),
            Choice::Deny { reason } => self.encode(&Reply::Deny { reason: reason.clone() }),
            Choice::Closed => self.encode(&Reply::Nothing),
            Choice::Answers(picked) => questions::reply(payload, picked),
        }
    }

    fn questions(&self, payload: &[u8], _disk: &dyn Disk) -> Vec<HostQuestion> {
        questions::asked(payload)
    }

    fn approved(&self, reply: String) -> String {
        plugin::approved(reply)
    }

    fn route(&self, setup: &Setup<'_>, call: &ShellCall<'_>) -> Result<Route, Obstacle> {
        plugin::route(self.name(), setup, call)
    }

    fn rewrite(&self, _payload: &[u8], command: &str) -> Option<String> {
        Some(plugin::rewrite(command))
    }

    fn process(&self, env: Env<'_>) -> HostProcess {
        plugin::process(env)
    }

    fn usage_report(&self, payload: &[u8]) -> Option<UsageReport> {
        plugin::usage_report(payload)
    }

    fn install(
        &self,
        files: &mut [SettingsFile],
        hook: Option<&HookCommand>,
    ) -> Result<(), SettingsError> {
        let (module, others) = files.split_at_mut(files.len().min(1));
        plugin::install(self.name(), module, PLUGIN, hook)?;
        let list = |config: &mut SettingsFile, entry| {
            config.edit(|text| list_plugin(text, entry, hook.is_some()))
        };
        // The host finds a person's plugins, but must be told of an administrator's and a terminal's.
        match others {
            [dialog, terminal] => {
                dialog.replace(plugin::HEADER, hook.map(|_| plugin::bundle(TERMINAL_PLUGIN)))?;
                list(terminal, "./byleave-dialog.ts")
            }
            managed => managed.iter_mut().try_for_each(|file| list(file, "./plugins/byleave.ts")),
        }
    }

    fn launch(&self, launch: &Launch<'_>) -> Result<Invocation, LaunchError> {
        let module = launch.scratch.join("byleave-run.ts");
        // byleave does the asking. `--auto` approves what the host would ask, and keeps its denies.
        let mut turn = Invocation::new(launch, &["run", "--format", "json", "--auto"]);
        let project::Kept { denies, instructions } = match launch.trusted {
            true => project::Kept::default(),
            false => project::leave_out(launch, &mut turn)?,
        };
        if let Some(Resume { id, moved, switched, .. }) = launch.resume {
            turn.option("--session", id);
            // A conversation keeps the directory that it was made or imported in.
            turn.transfer = (moved || switched).then(|| Transfer {
                export: vec!["export".into(), id.into()],
                import: vec!["import".into()],
            });
        }
        turn.option("--model", launch.model);
        turn.push(launch.extra_args);

        let inherited = |name| trust::parse_json(&(launch.env)(name)?);
        let config = inherited(CONFIG_VARIABLE).and_then(|config| config.as_object().cloned());
        let mut config: Map<String, Value> = config.unwrap_or_default();
        if !instructions.is_empty()
            && let Value::Array(files) = config.entry("instructions").or_insert(json!([]))
        {
            // The host would expand `{file:…}` and `{env:…}` in a folder's name.
            let paths = instructions.iter().filter_map(|file| file.to_str());
            files.extend(paths.filter(|path| !path.contains('{')).map(Value::from));
        }
        let url = format!("file://{}", utf8_percent_encode(&module.to_string_lossy(), NOT_IN_URL));
        if let Value::Array(plugins) = config.entry("plugin").or_insert(json!([])) {
            plugins.push(url.into());
        }
        turn.env.push((CONFIG_VARIABLE.into(), Value::from(config).to_string()));
        let mut rules = project::rules(inherited(RULES_VARIABLE).as_ref());
        rules.extend(denies);
        // The host skips a plugin that fails to load. Only ours lifts this rule.
        rules.insert(GUARD.into(), "deny".into());
        turn.env.push((RULES_VARIABLE.into(), Value::from(rules).to_string()));
        turn.files.push((module, plugin::module(self.name(), PLUGIN, launch.hook)));
        Ok(Invocation { context_by_hook: true, ..turn })
    }

    fn read(&self, line: &Value, reader: &mut Reader) {
        stream::read(line, reader);
    }
}

fn list_plugin(config: &str, entry: &str, wanted: bool) -> Result<String, String> {
    let root = CstRootNode::parse(config, &Default::default())
        .map_err(|error| format!("it is not JSON: {error}"))?;
    let top = root.object_value_or_create().ok_or("it is not a JSON object")?;
    let plugins = top.array_value_or_create("plugin").ok_or("its `plugin` is not a list")?;
    match plugins.elements().into_iter().find(|it| it.to_serde_value() == Some(entry.into())) {
        Some(listed) if !wanted => listed.remove(),
        None if wanted => drop(plugins.append(entry.into())),
        _ => return Ok(config.to_owned()),
    }
    if plugins.elements().is_empty() && !plugins.children().iter().any(CstNode::is_comment) {
        top.get("plugin").into_iter().for_each(|list| list.remove());
    }
    Ok(root.to_string())
}
