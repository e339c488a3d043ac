//! pi. Its hook is called by `extension.ts`.

mod events;
mod files;
mod import;
mod stream;

use byleave_proto::v1::{Call, Dialog, UsageReport};
use serde_json::Value;

use crate::{
    import::Importer,
    shared::{module_dialog, plugin},
    *,
};

const EXTENSION: &[&str] = &[plugin::DIALOG, plugin::USAGE, include_str!("extension.ts")];

pub(crate) struct Pi;

impl Host for Pi {
    fn about(&self) -> &'static About {
        &About {
            name: "pi",
            title: "pi",
            profile: "pi",
            aliases: &[],
            signature: "pi - AI coding assistant",
            config_variable: "PI_CODING_AGENT_DIR",
            default_config: ".pi/agent",
            settings_files: &["extensions/byleave.ts"],
            managed_dirs: None,
            managed_files: &[],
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
        plugin::install(self.name(), files, EXTENSION, hook)
    }

    fn trusts(&self, folder: &Folder, account: Account<'_>) -> bool {
        let saved = account.disk.json(&account.config_dir.join("trust.json"));
        let nearest = folder.dir.ancestors().find_map(|dir| saved.get(dir.to_str()?)?.as_bool());
        nearest.unwrap_or_else(|| {
            let settings = account.disk.json(&account.config_dir.join("settings.json"));
            shared::text(&settings, "/defaultProjectTrust") == "always"
        })
    }

    fn launch(&self, launch: &Launch<'_>) -> Result<Invocation, LaunchError> {
        let extension = launch.scratch.join("byleave-run.ts");
        let mut turn = Invocation::new(launch, &["--print", "--mode", "json"]);
        turn.option("--extension", &extension.to_string_lossy());
        // The host would evaluate a worktree by where it is, and not by the checkout that it is of.
        turn.push(&[if launch.trusted { "--approve" } else { "--no-approve" }]);
        if !launch.trusted {
            turn.skipped = launch.found(&[".pi", ".agents/skills"]);
        }
        if let Some(Resume { id, transcript, moved, switched }) = launch.resume {
            // Only a fork runs its tools in another directory.
            turn.option(
                if moved || switched { "--fork" } else { "--session" },
                transcript.unwrap_or(id),
            );
        }
        turn.option("--model", launch.model);
        turn.push(launch.extra_args);
        turn.files.push((extension, plugin::module(self.name(), EXTENSION, launch.hook)));
        Ok(Invocation { context_by_hook: true, ..turn })
    }

    fn read(&self, line: &Value, reader: &mut Reader) {
        stream::read(line, reader);
    }
}
