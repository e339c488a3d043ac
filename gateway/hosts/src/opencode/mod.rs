//! OpenCode. Its hook is called by `plugin.ts`.

mod events;
mod files;
mod stream;

use std::path::{Path, PathBuf};

use jsonc_parser::cst::CstRootNode;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};

use crate::{shared::plugin, *};

const PLUGIN: &str = include_str!("plugin.ts");
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const NOT_IN_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%').add(b'?');

pub(crate) struct OpenCode;

impl Host for OpenCode {
    fn about(&self) -> &'static About {
        &About {
            name: "opencode",
            profile: "opencode",
            aliases: &["opencode-http"],
            signature: "opencode run",
            config_variable: "OPENCODE_CONFIG_DIR",
            default_config: ".config/opencode",
            settings_files: &["plugins/byleave.ts"],
            managed_dirs: Some(["/etc/opencode", "/Library/Application Support/opencode"]),
            managed_files: &["plugins/byleave.ts", "opencode.json"],
            files: files::FILES,
            has_dialog: false,
            shows_notices: true,
            abandons_hooks: false,
        }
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

    fn process(&self, env: Env<'_>) -> HostProcess {
        plugin::process(env)
    }

    fn install(
        &self,
        files: &mut [SettingsFile],
        hook: Option<&HookCommand>,
    ) -> Result<(), SettingsError> {
        let (module, managed) = files.split_at_mut(files.len().min(1));
        plugin::install(module, PLUGIN, hook)?;
        // The host looks for plugins in a person's directory, but must be told of an administrator's.
        managed
            .iter_mut()
            .try_for_each(|config| config.edit(|text| list_plugin(text, hook.is_some())))
    }

    fn launch(&self, launch: &Launch<'_>) -> Invocation {
        let module = launch.scratch.join("byleave-run.ts");
        let mut turn = Invocation::new(launch, &["run", "--format", "json"]);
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

        let inherited = (launch.env)(CONFIG_VARIABLE)
            .and_then(|text| jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok());
        let mut config: Map<String, Value> = inherited.unwrap_or_default();
        let url = format!("file://{}", utf8_percent_encode(&module.to_string_lossy(), NOT_IN_URL));
        if let Value::Array(plugins) = config.entry("plugin").or_insert(json!([])) {
            plugins.push(url.into());
        }
        turn.env.push((CONFIG_VARIABLE.into(), Value::from(config).to_string()));
        // The host skips a plugin that fails to load. Only ours lifts this rule, whose pattern
        // matches every tool; while it stands, the host refuses each call.
        turn.env.push(("OPENCODE_PERMISSION".into(), json!({"**": "ask"}).to_string()));
        turn.files.push((module, plugin::module(PLUGIN, launch.hook)));
        Invocation { context_by_hook: true, ..turn }
    }

    fn read(&self, line: &Value, reader: &mut Reader) {
        stream::read(line, reader);
    }
}

fn list_plugin(config: &str, wanted: bool) -> Result<String, String> {
    const ENTRY: &str = "./plugins/byleave.ts";
    let root = CstRootNode::parse(config, &Default::default())
        .map_err(|error| format!("it is not JSON: {error}"))?;
    let plugins = root.object_value_or_create().and_then(|top| top.array_value_or_create("plugin"));
    let plugins = plugins.ok_or("its `plugin` is not a list")?;
    match plugins.elements().into_iter().find(|entry| entry.to_serde_value() == Some(ENTRY.into()))
    {
        Some(entry) if !wanted => entry.remove(),
        None if wanted => drop(plugins.append(ENTRY.into())),
        _ => return Ok(config.to_owned()),
    }
    Ok(root.to_string())
}
