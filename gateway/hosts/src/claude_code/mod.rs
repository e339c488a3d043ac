//! Claude Code.

mod hooks;
mod stream;
mod tools;

use serde_json::json;

use crate::{DecodeError, Host, HostEvent, HostProcess, Launch, Reply, StreamEvent};

pub(crate) struct ClaudeCode;

impl Host for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn profile(&self) -> &'static str {
        "claude"
    }

    fn binary(&self) -> &'static str {
        "claude"
    }

    fn decode(&self, payload: &[u8]) -> Result<HostEvent, DecodeError> {
        hooks::decode(payload)
    }

    fn encode(&self, reply: &Reply) -> String {
        hooks::encode(reply).to_string()
    }

    fn process(&self, env: &dyn Fn(&str) -> Option<String>) -> HostProcess {
        HostProcess {
            pid: env("CLAUDE_PID").and_then(|pid| pid.parse().ok()),
            interactive: match env("CLAUDE_CODE_SESSION_ATTENDED") {
                Some(attended) => attended == "1",
                // Without that variable, the entry point tells: under `-p` it is "sdk-cli".
                None => env("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entry| entry == "cli"),
            },
        }
    }

    fn launch_args(&self, launch: &Launch<'_>) -> Vec<String> {
        let settings = json!({
            // A project's own `true` would otherwise switch this hook off too.
            "disableAllHooks": false,
            "hooks": {"PreToolUse": [{"hooks": [{
                "type": "command",
                "command": launch.hook_program,
                "args": launch.hook_args,
                "timeout": launch.hook_timeout_seconds,
                "onFailure": "block",
            }]}]},
        })
        .to_string();
        let options = [
            ("--input-format", "stream-json"),
            ("--output-format", "stream-json"),
            // Should the hook stay silent, the host denies whatever it would have asked about.
            ("--permission-mode", "dontAsk"),
            ("--resume", launch.resume),
            ("--settings", &settings),
            ("--append-system-prompt", launch.context),
            ("--model", launch.model),
        ];
        let options = options.into_iter().filter(|(_, value)| !value.is_empty());
        let options = options.flat_map(|(flag, value)| [flag, value]);
        ["-p", "--verbose"].into_iter().chain(options).map(str::to_owned).collect()
    }

    fn user_message(&self, text: &str) -> String {
        json!({"type": "user", "message": {"role": "user", "content": text}}).to_string()
    }

    fn parse_stream(&self, line: &str) -> Vec<StreamEvent> {
        stream::parse(line)
    }
}
