//! A person at a host's terminal is asked once, where they are.

mod claude_code;
mod codex;
mod gemini_cli;
mod plugins;

use std::{fs, path::Path};

use byleave_proto::v1::{ActorKind, Gate, Verdict};
use byleave_tests::{
    Client, Execute, Model, Process, RealHost, Sandbox, Server, Step, eventually, tools,
};
use serde_json::{Value, json};

use super::say;

/// A machine with the starter policy, a host, and a repository in `work`.
struct Desk {
    host: RealHost,
    sandbox: Sandbox,
    admin: Client,
    model: Model,
    _server: Server,
}

impl Desk {
    async fn new(host: RealHost, sandbox: Sandbox, steps: impl IntoIterator<Item = Step>) -> Self {
        let (_server, admin) = Server::local(&sandbox).await;
        let model = Model::start(steps.into_iter().chain([say("All is done.")])).await;
        host.set_up(&sandbox, &model);
        let work = sandbox.repository("work").await;
        for (key, value) in [("user.name", "Agent"), ("user.email", "agent@example.com")] {
            sandbox.git(&work, &["config", key, value]).await;
        }
        sandbox.dir("outside");
        let desk = Self { host, sandbox, admin, model, _server };
        match host {
            // The sandbox leaves /tmp writable, and this whole machine may be there.
            RealHost::Codex => desk.append(
                "home/.codex/config.toml",
                &format!(
                    "[projects.'{work}']\ntrust_level = 'trusted'\n\
                     [notice.model_migrations]\n'gpt-5.5' = 'gpt-6-sol'\n\
                     [sandbox_workspace_write]\nexclude_slash_tmp = true\n"
                ),
            ),
            RealHost::Gemini => desk.append(
                "home/.gemini/trustedFolders.json",
                &json!({work: "TRUST_FOLDER"}).to_string(),
            ),
            RealHost::Claude => {
                let onboarded = json!({
                    "hasCompletedOnboarding": true,
                    "customApiKeyResponses": {"approved": ["dummy"]},
                    "projects": {work: {"hasTrustDialogAccepted": true}},
                });
                desk.append("home/.claude.json", &onboarded.to_string());
            }
            RealHost::Pi | RealHost::OpenCode => {}
        }
        desk
    }

    fn append(&self, file: &str, text: &str) {
        let before = fs::read_to_string(self.sandbox.path(file)).unwrap_or_default();
        self.sandbox.write(file, before + text);
    }

    fn has(&self, file: &str) -> bool {
        Path::new(&self.sandbox.path(file)).exists()
    }

    async fn install(&self) {
        self.sandbox.json(&["install", self.host.profile()]).await;
    }

    /// The host's terminal, with a first prompt.
    fn start(&self, flags: &[&str]) -> Process {
        let prompt: &[&str] = match self.host {
            RealHost::OpenCode => &["--prompt", "Go"],
            RealHost::Gemini => &["--prompt-interactive", "Go"],
            _ => &["Go"],
        };
        let program = self.sandbox.path(&format!("bin/{}", self.host.profile()));
        let mut command = self.sandbox.command(program);
        command.args(["--model", self.host.model()]).args(flags).args(prompt);
        self.host.environ(command, &self.model).start_at_terminal()
    }

    /// Waits for the open gate whose title has `text`.
    async fn card(&self, text: &str) -> Gate {
        let open = async || self.admin.inbox().await.into_iter().find(|it| it.title.contains(text));
        eventually(&format!("a card about {text}"), open).await
    }

    /// The verdict and the decider of each call that opened an ask.
    async fn asks(&self) -> Vec<(Verdict, ActorKind)> {
        let decisions = self.admin.decisions().await.into_iter();
        let asks = decisions.filter(|it| !it.gate_id.is_empty());
        asks.map(|it| (it.verdict(), it.decided_by.unwrap_or_default().kind())).collect()
    }
}

fn with_bubblewrap() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.link("bin/bwrap", tools::pinned("bwrap"));
    sandbox
}

fn question(text: &str) -> Value {
    let option = |label: &str| json!({"label": label, "description": "A colour"});
    let options = [option("Red"), option("Blue")];
    json!({"questions": [{"id": "a", "header": "Kite", "question": text, "options": options}]})
}

/// Reads, three edits, two test runs, a commit and a push to `outside/shop.git`.
async fn small_fix(host: RealHost, edit: Step, git: impl Fn(&str) -> Step) -> Desk {
    let sandbox = with_bubblewrap();
    let (sum, path) = ("module.exports = (a, b) => a - b;\n", |name| sandbox.path(name));
    let test = r#"require("node:assert").equal(require("./sum")(2, 3), 5);"#;
    let steps = [
        host.read(&sandbox.write("work/sum.js", sum)),
        host.bash("grep -n exports sum.js"),
        host.write(&path("work/sum.test.js"), test),
        host.bash("node --test"),
        edit,
        host.write(&path("work/CHANGES.md"), "The sum adds."),
        host.bash("node --test"),
        git("git add -A && git commit -qm 'Fix the sum'"),
        git("git push -q origin HEAD:refs/heads/fix"),
    ];
    let desk = Desk::new(host, sandbox, steps).await;
    let (work, remote) = (desk.sandbox.path("work"), desk.sandbox.dir("outside/shop.git"));
    desk.sandbox.git(&remote, &["init", "-q", "--bare"]).await;
    desk.sandbox.git(&work, &["remote", "add", "origin", &remote]).await;
    desk.sandbox.json(&["init", "--yes"]).await;
    desk
}

/// Checks that the tests failed and then passed, and that the push was the only ask.
async fn assert_fixed(desk: &Desk, by: ActorKind) {
    assert!(desk.model.saw(4, "AssertionError") && desk.model.saw(7, "pass 1"));
    let remote = desk.sandbox.path("outside/shop.git");
    let pushed = desk.sandbox.git(&remote, &["log", "-1", "--format=%s", "fix"]).await;
    assert_eq!(pushed, "Fix the sum");
    assert_eq!(desk.asks().await, [(Verdict::Allow, by)]);
}
