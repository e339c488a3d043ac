//! `byleave policy import`: which scope each file goes to, and what then holds.

use byleave_proto::v1::Verdict::{Allow, Ask, Deny};
use serde_json::{Value, json};

use super::Shop;

const PI_CONFIG: &str = "extensions/pi-permission-system/config.json";

#[tokio::test]
async fn a_pi_users_files_apply_only_once_imported() {
    let mut shop = Shop::new().await;
    assert!(shop.policy("import", "").await.failure().contains("pi has no rules"));
    let global = "\u{feff}// Mine.\r\n{\"permission\": {\"bash\": {\"make\": \"allow\"}}}\r\n";
    let agent = |rule: &str| format!("---\npermission:\n  bash:\n    {rule}\n---\n");
    shop.sandbox.write(&format!("home/.pi/agent/{PI_CONFIG}"), global);
    shop.sandbox.write("home/.pi/agent/agents/reviewer.md", agent("make: deny"));
    shop.sandbox.write("home/.pi/agent/agents/plain.md", "No rules.");
    shop.sandbox
        .write(&format!("shop/.pi/{PI_CONFIG}"), r#"{"permission": {"bash": {"just": "allow"}}}"#);
    shop.sandbox.write("shop/.pi/agents/reviewer.md", agent("just: never"));

    let refusal = shop.policy("import", "").await.failure();
    assert!(refusal.contains("reviewer.md") && refusal.contains("line 4"), "{refusal}");
    shop.sandbox.write("shop/.pi/agents/reviewer.md", agent("just: deny"));
    assert_eq!(shop.json("import --dry-run").await["imports"].as_array().unwrap().len(), 4);
    assert_eq!((shop.bash("make").await, shop.bash("just").await), (Ask, Ask));

    shop.policy("import", "").await.success();
    assert_eq!(shop.policy("show", "").await.success(), global);
    for command in ["make", "just"] {
        assert_eq!(
            (shop.bash(command).await, shop.bash_as("reviewer", command).await),
            (Allow, Deny)
        );
    }
    assert_eq!(shop.elsewhere().await.bash("just").await.verdict(), Ask);
}

#[tokio::test]
async fn an_unregistered_projects_file_never_becomes_the_default() {
    let shop = Shop::new().await;
    let file = shop.sandbox.write(&format!("work/.pi/{PI_CONFIG}"), "{}");
    assert_eq!(shop.sandbox.json(&["policy", "import"]).await["skipped"], json!([file]));
    assert!(shop.policy(&format!("import {file}"), "").await.failure().contains("project add"));
    assert_eq!(shop.json("history").await["policies"], json!([]));
}

#[tokio::test]
async fn claude_codes_denies_stay_on_top_across_its_files() {
    let mut shop = Shop::new().await;
    let write =
        |path, lists: Value| shop.sandbox.write(path, json!({"permissions": lists}).to_string());
    let user = write("home/.claude/settings.json", json!({"deny": ["Bash(git push:*)"]}));
    write("shop/.claude/settings.json", json!({"allow": ["Bash(git:*)", "Agent(Explore)"]}));
    write("shop/.claude/settings.local.json", json!({"ask": ["Bash(git log:*)"]}));

    let files = format!("import .claude/settings.json {user} .claude/settings.local.json");
    let printed = shop.policy(&files, "").await.success();
    assert!(printed.contains("allow Agent(Explore): left out"), "{printed}");
    for (command, verdict) in [("git fetch", Allow), ("git log", Ask), ("git push", Deny)] {
        assert_eq!(shop.bash(command).await, verdict, "{command}");
    }
    assert_eq!(shop.elsewhere().await.bash("git fetch").await.verdict(), Ask);
}

#[tokio::test]
async fn secrets_stay_denied_after_an_import() {
    let mut shop = Shop::new().await;
    shop.sandbox.write("shop/.env", "KEY=1");
    for (path, rules) in [
        ("home/.claude/settings.json", r#"{"permissions": {"allow": ["Bash", "Read", "Edit"]}}"#),
        (
            "home/.config/opencode/opencode.json",
            r#"{"$schema": "https://opencode.ai/config.json"}"#,
        ),
        ("shop/.claude/settings.json", r#"{"permissions": {"allow": ["Edit(**)"]}}"#),
    ] {
        shop.policy(&format!("import {}", shop.sandbox.write(path, rules)), "").await.success();
        let read = shop.agent.request("read", json!({"path": ".env"}));
        assert_eq!(shop.agent.decide(read).await.verdict(), Deny, "{path}");
        assert_eq!((shop.bash("echo x > .envrc").await, shop.bash("make").await), (Deny, Allow));
    }
}

#[tokio::test]
async fn every_hosts_files_go_to_their_scopes_in_one_command() {
    let mut shop = Shop::new().await;
    let gemini = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'cargo publish'\n\
        decision = 'ask_user'\npriority = 1";
    let files = [
        ("home/.claude/settings.json", r#"{"permissions": {"allow": ["Bash(git:*)"]}}"#),
        ("home/.codex/rules/default.rules", "prefix_rule(['git', 'push'], 'forbidden')"),
        ("home/.gemini/policies/mine.toml", gemini),
        ("shop/.codex/rules/shop.rules", "prefix_rule(['cargo'])"),
        (
            "shop/opencode.jsonc",
            r#"{"permission": {"bash": {"just *": "allow"}},
            "agent": {"tester": {"permission": {"bash": "allow"}}},}"#,
        ),
        ("shop/.opencode/agents/reviewer.md", "---\ntools:\n  bash: false\n---\n"),
    ];
    let files = files.map(|(path, rules)| shop.sandbox.write(path, rules)).join(" ");
    let printed = shop.policy(&format!("import {files}"), "").await.success();
    assert!(printed.contains("(Claude Code, Codex, Gemini CLI)"), "{printed}");

    for (agent, command, verdict) in [
        ("", "git fetch", Allow),
        ("", "git push", Deny),
        ("", "cargo build", Allow),
        ("", "cargo publish", Ask),
        ("", "just", Allow),
        ("", "make", Ask),
        ("tester", "make", Allow),
        ("tester", "git push", Deny),
        ("reviewer", "git fetch", Deny),
    ] {
        assert_eq!(shop.bash_as(agent, command).await, verdict, "{agent} {command}");
    }
    let mut elsewhere = shop.elsewhere().await;
    for (command, verdict) in [("git fetch", Allow), ("cargo build", Ask), ("just", Ask)] {
        assert_eq!(elsewhere.bash(command).await.verdict(), verdict, "{command}");
    }
}

#[tokio::test]
async fn a_file_in_doubt_changes_nothing_until_its_host_is_named() {
    let mut shop = Shop::new().await;
    let rules = r#"{"permission": {"edit": "deny", "webfetch": "deny"}}"#;
    assert!(shop.policy("import -", rules).await.failure().contains("--from"));
    shop.sandbox.dir("clone/.git");
    let foreign = shop.sandbox.write("clone/opencode.json", rules);
    assert!(shop.policy(&format!("import {foreign}"), "").await.failure().contains("project add"));
    assert_eq!(shop.json("history").await["policies"], json!([]));

    shop.policy("import - --from opencode", rules).await.success();
    let write = shop.agent.request("write", json!({"path": "a", "content": ""}));
    assert_eq!(shop.agent.decide(write).await.verdict(), Deny);
}
