//! The built-in asks on each host's settings and sign-ins, and secrets that git tracks.

use byleave_tests::{Execute, Sandbox};
use serde_json::{Value, json};

const ALLOW_ALL: &str = r#"{"permission": {"*": "allow", "secrets": {"*.env": "deny"}}}"#;

/// A machine with a second account of three hosts, in directories with names of their own.
fn machine() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("work/open.json", ALLOW_ALL);
    sandbox.write("home/accounts/client/.credentials.json", "{}");
    sandbox.write("home/dotfiles/pi/auth.json", "{}");
    sandbox.dir("home/.pi");
    sandbox.link("home/.pi/agent", sandbox.path("home/dotfiles/pi"));
    for (name, host) in [("client", "claude"), ("second", "codex"), ("third", "gemini")] {
        sandbox.configure(&format!(
            "[account.{name}]\nhost = \"{host}\"\nconfig_dir = \"~/accounts/{name}\""
        ));
    }
    sandbox
}

async fn expect(sandbox: &Sandbox, command: &str, paths: &str, expected: &str) {
    let commands = Vec::from_iter(paths.split_whitespace().map(|path| command.replace("{}", path)));
    let line = |command| format!("{}\n", json!({"tool": "bash", "input": {"command": command}}));
    let mut check = sandbox.byleave(&["check", "--policy", "open.json", "--batch"]);
    let lines = String::from_iter(commands.iter().map(line));
    let verdicts = check.start_with(lines).finish().await.success();
    assert_eq!(verdicts.lines().count(), commands.len());
    for (command, verdict) in commands.iter().zip(verdicts.lines()) {
        let verdict: Value = serde_json::from_str(verdict).unwrap();
        assert_eq!(verdict["decision"], expected, "{command}: {verdict}");
    }
}

#[tokio::test]
async fn writing_what_a_host_loads_asks_in_every_account() {
    let sandbox = machine();
    let settings = ".mcp.json ~/.claude.json .claude/skills/a/SKILL.md .claude/commands/a.md
        .claude/settings.local.json .CLAUDE/Settings.json ~/.claude/shell-snapshots/a.sh
        .claude/worktrees/a/.claude/settings.json ~/.claude-work/settings.json .claude
        ~/accounts/client/settings.json ~/accounts/client/.claude.json ~/accounts/client
        ~/.codex/hooks.json ~/.codex/rules/default.rules ~/accounts/second/fast.config.toml
        .agents/skills/a/SKILL.md ~/.gemini/trustedFolders.json ~/accounts/third/.gemini/hooks/a
        .opencode/tool/a.ts .opencode/tools/a.ts ~/.config/opencode/config.json opencode.jsonc
        ~/.config/opencode/tools/a.ts ~/.cache/opencode/node_modules/a .pi .pi/mcp.json
        ~/.pi/agent/extensions/a.ts ~/dotfiles/pi/trust.json /etc/claude-code/a.json
        .byleave/policy.json";
    expect(&sandbox, "echo x > {}", settings, "ask").await;
    expect(&sandbox, "cat {}", settings, "allow").await;
    let others = "~/.claude/projects/-shop/memory/MEMORY.md .claude/worktrees/a/settings.json
        ~/.codex/worktrees/a/app.config.toml ~/.gemini/GEMINI.md .opencode/plans/a.md CLAUDE.md
        tools/a.ts auth.json ~/settings.json ~/skills/a.md ~/accounts/client/plans/a.md ~/.config
        ~/accounts/third/notes.md ~/accounts/client/config.toml";
    expect(&sandbox, "echo x > {}", others, "allow").await;

    sandbox.write("work/open.json", r#"{"permission": {"*": "allow"}}"#);
    expect(&sandbox, "echo x > {}", ".gemini/.env ~/.codex/.env", "ask").await;
}

#[tokio::test]
async fn reading_a_sign_in_asks_in_every_account() {
    let sandbox = machine();
    let sign_ins = "~/.claude/.credentials.json ~/.claude-work/.credentials.json ~/.codex/auth.json
        ~/accounts/client/.credentials.json ~/accounts/second/auth.json ~/dotfiles/pi/auth.json
        ~/accounts/third/.gemini/oauth_creds.json ~/.local/share/opencode/auth.json";
    expect(&sandbox, "cat {}", sign_ins, "ask").await;
    expect(&sandbox, "ls -l {}", sign_ins, "allow").await;
    expect(&sandbox, "grep -r token {}", "~/accounts ~/dotfiles", "ask").await;
    sandbox.write("work/src/auth.json", "{}");
    expect(&sandbox, "grep -r token {}", "src", "allow").await;
}

#[tokio::test]
async fn a_hook_names_the_account_that_its_host_runs_in() {
    let sandbox = machine();
    sandbox.json(&["policy", "set", "open.json"]).await;
    let account = sandbox.dir("home/unlisted");
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": "one", "cwd": sandbox.path("work"),
        "tool_name": "Read", "tool_input": {"file_path": format!("{account}/.credentials.json")},
    });
    let mut hook = sandbox.byleave(&["hook", "claude-code", "--timeout", "2"]);
    hook.env("CLAUDE_CONFIG_DIR", &account);
    let reply = hook.start_with(event.to_string()).finish().await.json();
    assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny");
    let decisions = sandbox.json(&["decisions"]).await;
    assert!(decisions.to_string().contains("a host's sign-in"), "{decisions}");
}

#[tokio::test]
async fn validate_names_each_tracked_file_that_a_rule_denies() {
    let sandbox = Sandbox::new();
    for file in ["work/deploy/prod.env", "work/.env.example", "shop/prices.csv", "shop/a.pem"] {
        sandbox.write(file, "x");
    }
    sandbox.repository("work").await;
    sandbox.write("work/.env", "untracked");
    sandbox.json(&["project", "add", &sandbox.repository("shop").await]).await;
    sandbox.write("tmp/shop.json", r#"{"permission": {"read": {"*.csv": "deny"}}}"#);
    sandbox.json(&["policy", "set", &sandbox.path("tmp/shop.json"), "--project", "shop"]).await;

    let report = sandbox.byleave(&["validate", "--json"]).run().await.stdout;
    let report: Value = serde_json::from_str(&report).unwrap();
    let findings = report["findings"].as_array().unwrap().iter();
    let tracked = findings.filter(|finding| finding["check"] == "secrets.tracked");
    assert_eq!(
        Vec::from_iter(tracked.map(|finding| finding["detail"]["path"].as_str().unwrap())),
        ["shop/a.pem", "shop/prices.csv", "work/deploy/prod.env"].map(|file| sandbox.path(file))
    );
}
