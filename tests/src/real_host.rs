//! The pinned copy of each host, set up to talk to a [`Model`] and to nothing else.

use std::path::Path;

use serde_json::json;
use tokio::process::Command;

use crate::{Model, Sandbox, Step, tools};

/// A real agent CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named after the hosts")]
pub enum RealHost {
    Claude,
    Codex,
    Gemini,
    Pi,
    OpenCode,
}

impl RealHost {
    /// Its profile and its executable.
    pub fn profile(self) -> &'static str {
        ["claude", "codex", "gemini", "pi", "opencode"][self as usize]
    }

    /// A model that it takes.
    pub fn model(self) -> &'static str {
        ["opus", "gpt-5.5", "gemini-2.5-pro", "mock/mock-1", "mock/mock-1"][self as usize]
    }

    /// Puts it on the sandbox's `PATH`, with its default account signed in to `model`.
    pub fn set_up(self, sandbox: &Sandbox, model: &Model) {
        let is_missing = |program: &&str| !Path::new(&sandbox.path("bin")).join(program).exists();
        for program in [self.profile(), "node", "rg"].into_iter().filter(is_missing) {
            sandbox.link(&format!("bin/{program}"), tools::pinned(program));
        }
        let default =
            ["home/.claude", "home/.codex", "home", "home/.pi/agent", "home/.config/opencode"];
        self.sign_in(sandbox, default[self as usize], model);
    }

    /// Makes a config directory, and returns its path.
    pub fn sign_in(self, sandbox: &Sandbox, dir: &str, model: &Model) -> String {
        let url = format!("{}/v1", model.url());
        let write = |name: &str, text: String| drop(sandbox.write(&format!("{dir}/{name}"), text));
        match self {
            Self::Claude => {}
            Self::Codex => write("config.toml", format!(
                "model_provider = 'mock'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
                 feedback.enabled = false\nfeatures = {{ plugins = false, apps = false, daemon_auto_start = false }}\n\
                 [model_providers.mock]\nname = 'mock'\nbase_url = '{url}'\nenv_key = 'MOCK_KEY'\nwire_api = 'responses'\n"
            )),
            Self::Gemini => write(".gemini/settings.json", json!({
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": false},
                "telemetry": {"enabled": false},
                "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 1},
            }).to_string()),
            Self::Pi => {
                let cost = json!({"input": 2, "output": 10, "cacheRead": 1, "cacheWrite": 2});
                let mock = json!({"baseUrl": url, "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "mock-1", "cost": cost}]});
                write("models.json", json!({"providers": {"mock": mock}}).to_string());
                write("settings.json", json!({"retry": {"enabled": false}}).to_string());
            }
            Self::OpenCode => {
                let options = json!({"baseURL": url, "apiKey": "dummy"});
                let cost = json!({"input": 2, "output": 10, "cache_read": 1});
                let mock = json!({"npm": "@ai-sdk/openai-compatible", "models": {"mock-1": {"cost": cost}}, "options": options});
                write("opencode.json", json!({"autoupdate": false, "share": "disabled", "provider": {"mock": mock}}).to_string());
                // Without these it would install its plugin package at every start.
                let package = json!({"dependencies": {"@opencode-ai/plugin": "*"}});
                write("package.json", package.to_string());
                write("package-lock.json", json!({"packages": {"": package}}).to_string());
                write("node_modules/.keep", String::new());
            }
        }
        sandbox.dir(dir)
    }

    /// Gives a command the dummy key, and turns telemetry and updates off.
    pub fn environ(self, mut command: Command, model: &Model) -> Command {
        let own: &[(&str, &str)] = match self {
            Self::Claude => &model.claude_env(),
            Self::Codex => &[("MOCK_KEY", "dummy")],
            Self::Gemini => &[
                ("GEMINI_API_KEY", "dummy"),
                ("GOOGLE_GEMINI_BASE_URL", model.url()),
                ("GEMINI_CLI_NO_RELAUNCH", "true"),
            ],
            Self::Pi => {
                &[("PI_OFFLINE", "1"), ("PI_SKIP_VERSION_CHECK", "1"), ("PI_TELEMETRY", "0")]
            }
            Self::OpenCode => &[
                ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
                ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
            ],
        };
        command.envs(own.iter().copied());
        command
    }

    /// `byleave run` with this host.
    pub fn run(self, sandbox: &Sandbox, model: &Model, args: &[&str]) -> Command {
        let mut run = sandbox.byleave(&["run", "--cli", self.profile(), "--model", self.model()]);
        run.args(args);
        self.environ(run, model)
    }

    /// The host as a person starts it for one prompt, with its own checks as lax as they go.
    pub fn by_hand(self, sandbox: &Sandbox, model: &Model, prompt: &str) -> Command {
        let flags = match self {
            Self::Claude => "--allowedTools Bash,Read -p",
            Self::Codex => "exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox",
            Self::Gemini => "--approval-mode yolo --skip-trust -p",
            Self::Pi => "-p",
            Self::OpenCode => "run --auto",
        };
        let mut host = sandbox.command(sandbox.path(&format!("bin/{}", self.profile())));
        host.args(flags.split(' ')).args([prompt, "--model", self.model()]);
        self.environ(host, model)
    }

    /// The model's call of the shell.
    pub fn bash(self, command: &str) -> Step {
        match self {
            Self::Claude => Step::Call("Bash", json!({"command": command})),
            Self::Codex => Step::Call("exec_command", json!({"cmd": command})),
            Self::Gemini => Step::Call("run_shell_command", json!({"command": command})),
            Self::Pi | Self::OpenCode => Step::Call("bash", json!({"command": command})),
        }
    }

    /// The model's usual way to write a new file.
    pub fn write(self, path: &str, text: &str) -> Step {
        match self {
            Self::Claude => Step::Call("Write", json!({"file_path": path, "content": text})),
            Self::Codex => {
                let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
                let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch");
                Step::Call("apply_patch", json!(patch))
            }
            Self::Gemini => Step::Call("write_file", json!({"file_path": path, "content": text})),
            Self::Pi => Step::Call("write", json!({"path": path, "content": text})),
            Self::OpenCode => Step::Call("write", json!({"filePath": path, "content": text})),
        }
    }

    /// The model's usual way to read a file.
    pub fn read(self, path: &str) -> Step {
        match self {
            Self::Claude => Step::Call("Read", json!({"file_path": path})),
            Self::Codex => self.bash(&format!("cat {path}")),
            // Its own tool refuses this name before any hook hears of it.
            Self::Gemini if path == ".env" => self.bash("cat .env"),
            Self::Gemini => Step::Call("read_file", json!({"file_path": path})),
            Self::Pi => Step::Call("read", json!({"path": format!("@{path}")})),
            Self::OpenCode => Step::Call("read", json!({"filePath": path})),
        }
    }
}
