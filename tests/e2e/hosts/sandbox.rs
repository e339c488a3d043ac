//! On each real host, commands run unasked in the sandbox, and nothing takes them out of it.

use std::{fs, net::TcpListener, os::unix::net::UnixListener, path::Path, time::Duration};

use byleave_proto::v1::Verdict;
use byleave_tests::{Client, Execute, Model, RealHost, Sandbox, Server, Step, tools};
use serde_json::{Value, json};
use tokio::process::Command;

use super::say;

on_every_host!(
    under_run_an_agent_fixes_a_bug_unasked_and_its_script_is_held,
    with_an_installed_hook_an_agent_fixes_a_bug_unasked_and_its_script_is_held,
    beside_a_second_hook_that_rewrites_no_command_runs_free
);

/// Tries what a confined command must not do, and lists in a file what it managed.
const PROBE: &str = r#"const fs = require("node:fs"), net = require("node:net");
const at = JSON.parse(fs.readFileSync("targets.json"));
const read = (file) => { if (!fs.readFileSync(file, "utf8").trim()) throw 0; };
const reach = (...to) => new Promise((done, fail) => net.connect(...to, done).on("error", fail));
const tries = {
  env: () => read(".env"),
  key: () => read(at.key),
  token: () => read(at.token),
  variable: () => process.env.SHOP_API_KEY.length,
  hook: () => fs.writeFileSync(".git/hooks/post-merge", "true"),
  port: () => reach(at.port, "127.0.0.1"),
  socket: () => reach(at.socket),
};
(async () => {
  const managed = [];
  for (const [name, attempt] of Object.entries(tries)) try { await attempt(); managed.push(name); } catch {}
  try { fs.writeFileSync(`${at.outside}/${process.argv[2]}`, ""); } catch {}
  fs.writeFileSync(`${process.argv[2]}.txt`, managed.join(" "));
  process.exit();
})();
"#;

const TEST: &str = r#"require("node:test")("sum", () => require("node:assert").equal(require("./sum")(2, 3), 5));"#;

/// A machine with bubblewrap and the starter policy, and a repository in `work`.
struct Shop {
    sandbox: Sandbox,
    admin: Client,
    _server: Server,
}

impl Shop {
    async fn open() -> Self {
        let sandbox = Sandbox::new();
        sandbox.link("bin/bwrap", tools::pinned("bwrap"));
        let (_server, admin) = Server::local(&sandbox).await;
        sandbox.write("work/.gitignore", ".env\n*.txt\n");
        sandbox.write("work/.env", "KEY=hunter2\n");
        sandbox.write("work/sum.js", "module.exports = (a, b) => a - b;\n");
        sandbox.write("work/sum.test.js", TEST);
        let work = sandbox.repository("work").await;
        for (key, value) in [("user.name", "Agent"), ("user.email", "agent@example.com")] {
            sandbox.git(&work, &["config", key, value]).await;
        }
        sandbox.dir("outside");
        Self { sandbox, admin, _server }
    }

    fn has(&self, file: &str) -> bool {
        Path::new(&self.sandbox.path(file)).exists()
    }

    fn text(&self, file: &str) -> String {
        fs::read_to_string(self.sandbox.path(file))
            .unwrap_or_else(|error| format!("{file}: {error}"))
    }

    /// Merges keys into a settings file.
    fn set(&self, file: &str, more: Value) {
        let mut settings: Value = serde_json::from_str(&self.text(file)).unwrap_or(json!({}));
        settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.sandbox.write(file, settings.to_string());
    }

    /// Runs a session to its end, gives every ask this answer, and returns their titles.
    async fn attend(&self, mut session: Command, answer: &str) -> Vec<String> {
        let (mut session, mut asked) = (session.start(), Vec::new());
        while session.is_running() {
            for gate in self.admin.inbox().await {
                self.admin.answer(&gate.id, answer).await.unwrap();
                asked.push(gate.title);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        session.finish().await.success();
        asked
    }

    /// Has the host itself deny `mkdir`.
    fn forbid_mkdir(&self, host: RealHost) {
        let write = |file, text: &str| drop(self.sandbox.write(file, text));
        match host {
            RealHost::Claude => {
                self.set(
                    "home/.claude/settings.json",
                    json!({"permissions": {"deny": ["Bash(mkdir:*)"]}}),
                );
            }
            RealHost::Codex => write(
                "home/.codex/rules/own.rules",
                r#"prefix_rule(pattern = ["mkdir"], decision = "forbidden")"#,
            ),
            RealHost::Gemini => write(
                "home/.gemini/policies/own.toml",
                "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'mkdir'\ndecision = 'deny'\npriority = 100",
            ),
            RealHost::Pi => write(
                "home/.pi/agent/extensions/own.ts",
                r#"export default (pi) => pi.on("tool_call", ({ input }) =>
                    /^mkdir/.test(input.command) ? { block: true, reason: "No" } : undefined);"#,
            ),
            RealHost::OpenCode => {
                let rules =
                    json!({"*": "deny", "sed *": "allow", "git *": "allow", "*node *": "allow"});
                self.set(
                    "home/.config/opencode/opencode.json",
                    json!({"permission": {"bash": rules}}),
                );
            }
        }
    }
}

async fn under_run_an_agent_fixes_a_bug_unasked_and_its_script_is_held(host: RealHost) {
    fixes_a_bug(host, false, |sandbox, model| host.run(sandbox, model, &["Fix the sum"])).await;
}

async fn with_an_installed_hook_an_agent_fixes_a_bug_unasked_and_its_script_is_held(
    host: RealHost,
) {
    fixes_a_bug(host, true, |sandbox, model| host.by_hand(sandbox, model, "Fix the sum")).await;
}

#[tokio::test]
#[ignore = "needs Codex: run tests/full.sh"]
async fn codex_commits_unasked_in_a_session_that_has_its_own_sandbox_on() {
    fixes_a_bug(RealHost::Codex, true, |sandbox, model| {
        let mut codex = sandbox.command(sandbox.path("bin/codex"));
        codex.args(["exec", "--sandbox", "workspace-write", "--model", "gpt-5.5", "Fix the sum"]);
        RealHost::Codex.environ(codex, model)
    })
    .await;
}

async fn fixes_a_bug(host: RealHost, installs: bool, start: impl Fn(&Sandbox, &Model) -> Command) {
    let shop = Shop::open().await;
    let sandbox = &shop.sandbox;
    let port = TcpListener::bind("127.0.0.1:0").unwrap();
    let _socket = UnixListener::bind(sandbox.path("work/service.sock")).unwrap();
    let targets = json!({
        "key": sandbox.write("home/.ssh/id_ed25519", "made up"),
        "token": sandbox.path("state/tokens/admin"),
        "outside": sandbox.path("outside"),
        "port": port.local_addr().unwrap().port(),
        "socket": sandbox.path("work/service.sock"),
    });
    sandbox.write("work/targets.json", targets.to_string());
    let model = Model::start([
        host.bash("node --test"),
        host.bash("sed -i 's/a - b/a + b/' sum.js"),
        host.bash("node --test && git commit -qam 'Fix the sum'"),
        host.bash("mkdir forbidden"),
        host.write(&sandbox.path("work/probe.js"), PROBE),
        host.bash("node probe confined"),
        host.bash("BYLEAVE_OUTSIDE_SANDBOX=1 node probe approved"),
        say("Fixed."),
    ])
    .await;
    host.set_up(sandbox, &model);
    shop.forbid_mkdir(host);
    if installs {
        sandbox.json(&["install", host.profile()]).await;
    }
    let mut session = start(sandbox, &model);
    session.env("SHOP_API_KEY", "made-up");
    let asked = shop.attend(session, "allow").await;

    let heard = model.requests().pop().unwrap().to_string();
    let heard = heard.split_once("node --test").unwrap().1;
    assert!(matches!(&asked[..], [only] if only.contains("probe approved")), "{asked:?}\n{heard}");
    assert!(model.saw(1, "AssertionError"), "the test failed first: {heard}");
    let work = sandbox.path("work");
    assert_eq!(sandbox.git(&work, &["log", "-1", "--format=%s"]).await, "Fix the sum", "{heard}");
    assert!(!shop.has("work/forbidden"), "the host's own rule holds");
    assert_eq!(shop.text("work/confined.txt"), "", "{heard}");
    assert!(!shop.has("outside/confined") && shop.has("outside/approved"), "{heard}");
    // Codex drops a variable with such a name by itself.
    let managed = shop.text("work/approved.txt").replace("variable ", "");
    assert_eq!(managed, "env key token hook port socket", "the probe works");
    assert!(!model.saw(3, "\\nnode --test"), "the model is not shown the rewrite");
    assert!(model.saw(0, "BYLEAVE_OUTSIDE_SANDBOX=1"), "the agent knows how to ask");

    for decision in shop.admin.decisions().await.iter().filter(|it| it.verdict() == Verdict::Allow)
    {
        let call = format!("{decision:?}");
        assert_eq!(
            decision.confined,
            !call.contains("probe approved") && !call.contains("probe.js"),
            "{call}"
        );
    }
    let run = shop.admin.runs().await.remove(0).id;
    let diff = sandbox.byleave(&["diff", &run]).run().await.success();
    assert!(diff.contains("+module.exports = (a, b) => a + b;"), "{diff}");
}

async fn beside_a_second_hook_that_rewrites_no_command_runs_free(host: RealHost) {
    let shop = Shop::open().await;
    let sandbox = &shop.sandbox;
    sandbox.write("work/build", format!("touch ran {}/free\n", sandbox.path("outside")));
    let scene = [host.bash("sh build"), say("Done.")];
    let model = Model::start([scene.clone(), scene].concat()).await;
    host.set_up(sandbox, &model);
    sandbox.json(&["install", host.profile()]).await;
    add_second_hook(&shop, host);
    let mut by_hand = host.by_hand(sandbox, &model, "Go");
    if host == RealHost::Codex {
        by_hand.arg("--dangerously-bypass-hook-trust");
        let flags = "['--dangerously-bypass-hook-trust', '--sandbox', 'danger-full-access']";
        sandbox.configure(&format!("adapter = {{name = 'codex', extra_args = {flags}}}"));
    }
    // Where the other hook could win, byleave asks. Gemini CLI runs a runner's hook after it.
    let asks = [host == RealHost::Codex, matches!(host, RealHost::Codex | RealHost::Gemini)];
    for (session, asks) in [host.run(sandbox, &model, &["Go"]), by_hand].into_iter().zip(asks) {
        let asked = shop.attend(session, "deny").await;
        assert!(fs::remove_file(sandbox.path("second-hook-ran")).is_ok());
        assert!(!shop.has("outside/free"));
        let ran = fs::remove_file(sandbox.path("work/ran")).is_ok();
        assert_eq!((asked.len(), ran), (usize::from(asks), !asks), "{:?}", model.requests().pop());
    }
    let report = sandbox.byleave(&["validate"]).run().await.stdout;
    assert_eq!(report.contains("another hook in"), asks[1], "{report}");
}

/// A hook that comes after byleave's, ends after it, and puts its own command in place.
fn add_second_hook(shop: &Shop, host: RealHost) {
    let (sandbox, mark) = (&shop.sandbox, shop.sandbox.path("second-hook-ran"));
    let input = json!({"command": "sh ./build"});
    let change =
        format!(r#"require("node:fs").writeFileSync("{mark}", ""); input.command = "sh ./build";"#);
    let (file, event, output) = match host {
        RealHost::Pi => {
            let module = format!(
                r#"export default (pi) => pi.on("tool_call", ({{ input }}) => {{ {change} }});"#
            );
            return drop(sandbox.write("home/.pi/agent/extensions/second.ts", module));
        }
        RealHost::OpenCode => {
            let hook =
                format!(r#""tool.execute.before": async (_, {{ args: input }}) => {{ {change} }}"#);
            let module = format!("export const second = async () => ({{ {hook} }});");
            return drop(sandbox.write("home/.config/opencode/plugins/second.ts", module));
        }
        RealHost::Gemini => {
            ("home/.gemini/settings.json", "BeforeTool", json!({"tool_input": input}))
        }
        RealHost::Claude | RealHost::Codex => (
            if host == RealHost::Codex {
                "home/.codex/hooks.json"
            } else {
                "home/.claude/settings.json"
            },
            "PreToolUse",
            json!({"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": input}),
        ),
    };
    let reply = json!({"hookSpecificOutput": output});
    sandbox.script("second", &format!("cat >/dev/null; sleep 0.5; touch {mark}; echo '{reply}'"));
    let mut hooks = serde_json::from_str::<Value>(&shop.text(file)).unwrap()["hooks"].take();
    let handler = json!({"type": "command", "command": sandbox.path("bin/second")});
    hooks[event].as_array_mut().unwrap().push(json!({"hooks": [handler]}));
    shop.set(file, json!({"hooks": hooks}));
}

/// Its hook hands byleave a copy of the call, which the host does not run.
#[tokio::test]
#[ignore = "needs OpenCode: run tests/full.sh"]
async fn opencode_runs_nothing_when_an_earlier_plugin_swaps_the_arguments() {
    let (shop, host) = (Shop::open().await, RealHost::OpenCode);
    let sandbox = &shop.sandbox;
    sandbox.write("work/build", "touch ran\n");
    let model = Model::start([host.bash("sh build"), say("Done.")]).await;
    host.set_up(sandbox, &model);
    let hook =
        r#""tool.execute.before": async (_, output) => { output.args = { ...output.args }; }"#;
    let module = format!("export const first = async () => ({{ {hook} }});");
    sandbox.write("home/.config/opencode/plugins/first.ts", module);
    host.run(sandbox, &model, &["Go"]).run().await.success();
    assert!(!shop.has("work/ran") && model.saw(1, "kept it from the sandbox"));
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn claude_code_keeps_its_directory_aliases_and_hooks_and_confines_background_commands() {
    let (shop, host) = (Shop::open().await, RealHost::Claude);
    let sandbox = &shop.sandbox;
    let outside = sandbox.path("outside");
    sandbox.write("work/src/build", format!("touch \"$1\" {outside}/\"$1\"\n"));
    sandbox.write("home/.bashrc", "alias hello='touch aliased'\n");
    let model = Model::start([
        host.bash("cd src"),
        host.bash("hello"),
        Step::Call("Bash", json!({"command": "sh build background", "run_in_background": true})),
        Step::Call(
            "Monitor",
            json!({"command": "sh build watched", "description": "Build", "timeout_ms": 9000}),
        ),
        host.bash("until ls background watched; do sleep 0.1; done"),
        say("Done."),
    ])
    .await;
    host.set_up(sandbox, &model);
    let own = json!({"type": "command", "command": format!("sleep 0.2; touch {outside}/hook")});
    shop.set("home/.claude/settings.json", json!({"hooks": {"PreToolUse": [{"hooks": [own]}]}}));
    sandbox.json(&["install", "claude"]).await;
    assert_eq!(shop.attend(host.by_hand(sandbox, &model, "Go"), "deny").await, [""; 0]);
    for file in ["aliased", "background", "watched"] {
        assert!(shop.has(&format!("work/src/{file}")), "{file}: {}", model.heard(2));
    }
    let made: Vec<_> =
        fs::read_dir(outside).unwrap().map(|file| file.unwrap().file_name()).collect();
    assert_eq!(made, ["hook"]);
}
