//! `install`, `uninstall`, and the hooks that they write.

use std::{fs, os::unix::fs::PermissionsExt};

use byleave_tests::{Execute, Sandbox, Server, eventually, permission, tools};
use serde_json::{Value, json};

#[tokio::test]
async fn every_account_is_covered_and_a_broken_file_leaves_all_as_they_are() {
    let sandbox = Sandbox::new();
    sandbox.configure(
        "[account.work]\nconfig_dir = '~/.claude-work'\n[account.cx]\nconfig_dir = '~/.codex-work'",
    );
    let own = "{\n  // mine\n  \"model\": \"opus\"\n}\n";
    let real = sandbox.write("dotfiles/claude.json", own);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    sandbox.dir("home/.claude");
    let link = sandbox.link("home/.claude/settings.json", &real);

    let second = sandbox.write("home/.claude-work/settings.json", "{oops");
    assert!(sandbox.byleave(&["install", "claude-code"]).run().await.failure().contains(&second));
    fs::remove_file(&second).unwrap();
    let planned = sandbox.json(&["install", "claude-code", "--dry-run"]).await;
    assert_eq!(fs::read_to_string(&real).unwrap(), own);

    assert_eq!(sandbox.json(&["install", "claude-code"]).await, planned);
    assert_eq!(
        Vec::from_iter(
            planned["changes"]
                .as_array()
                .unwrap()
                .iter()
                .map(|change| change["path"].as_str().unwrap())
        ),
        [&link, &sandbox.path("home/.claude/hooks/byleave-shell")]
            .into_iter()
            .chain([&second, &sandbox.path("home/.claude-work/hooks/byleave-shell")])
            .collect::<Vec<_>>()
    );
    assert_eq!(sandbox.json(&["install", "claude-code"]).await["changes"], json!([]));
    assert!(fs::read_to_string(&real).unwrap().contains("onFailure"));
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    sandbox.json(&["uninstall", "claude-code"]).await;
    assert_eq!(fs::read_to_string(&real).unwrap(), own);
}

#[tokio::test]
async fn geminis_tool_hook_blocks_when_it_hangs() {
    let sandbox = Sandbox::new();
    sandbox.json(&["install", "gemini-cli"]).await;
    let settings: Value =
        serde_json::from_slice(&fs::read(sandbox.path("home/.gemini/settings.json")).unwrap())
            .unwrap();
    let command = settings["hooks"]["BeforeTool"][0]["hooks"][0]["command"].as_str().unwrap();
    let program = fs::read_link(sandbox.path("bin/byleave")).unwrap();
    sandbox.script("hung", "exec sleep 600");
    let command = command.replace(program.to_str().unwrap(), "hung").replace("-t 86415", "-t 0.1");
    let ended = sandbox.command(sandbox.path("bin/bash")).args(["-c", &command]).run().await;
    assert_eq!(ended.status.code(), Some(2));
    assert!(ended.failure().contains("byleave denied"));
}

#[tokio::test]
async fn codex_hears_no_decision_for_an_allow_and_its_patches_meet_the_rules_on_writes() {
    let sandbox = Sandbox::new();
    let _server = Server::local(&sandbox).await;
    let policy = r#"{"permission": {"*": "allow", "write": {"*prod.toml": "deny"}}}"#;
    sandbox.json(&["policy", "set", &sandbox.write("policy.json", policy)]).await;
    let captured = fs::read(tools::repository(
        "gateway/hosts/tests/payloads/codex/PreToolUse-apply_patch.json",
    ))
    .unwrap();
    let reply = async |header: &str| {
        let mut event: Value = serde_json::from_slice(&captured).unwrap();
        event["cwd"] = json!(sandbox.path("work"));
        event["tool_input"]["command"] =
            json!(format!("*** Begin Patch\n*** Add File: a\n+a\n*** {header}\n+b\n*** End Patch"));
        sandbox.byleave(&["hook", "codex"]).start_with(event.to_string()).finish().await.json()
    };
    assert_eq!(reply("Add File: dev.toml").await, json!({}));
    for header in ["Add File: prod.toml", "Update File: prod.toml", "Delete File: prod.toml"] {
        assert_eq!(permission(&reply(header).await).0, "deny", "{header}");
    }
}

#[tokio::test]
async fn a_host_whose_hooks_are_turned_off_is_not_called_installed() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.codex/config.toml", "a.b = 1\nz = 1\na.c = 2");
    assert_eq!(sandbox.json(&["uninstall", "codex"]).await["changes"], json!([]));
    for (host, file, setting) in [
        ("claude", ".claude/settings.json", r#"{"disableAllHooks": true}"#),
        ("codex", ".codex/config.toml", "features.hooks = false"),
        ("gemini", ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#),
    ] {
        sandbox.write(&format!("home/{file}"), setting);
        assert!(
            sandbox.byleave(&["install", host]).run().await.failure().contains("turned off"),
            "{host}"
        );
    }
}

#[tokio::test]
async fn a_prompt_after_an_interrupt_withdraws_the_ask_that_gemini_left() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let hook = |mut event: Value| {
        (event["session_id"], event["cwd"]) = (json!("one"), json!(sandbox.path("work")));
        sandbox.byleave(&["hook", "gemini-cli"]).start_with(event.to_string())
    };
    let left = hook(
        json!({"hook_event_name": "BeforeTool", "tool_name": "run_shell_command", "tool_input": {"command": "make"}}),
    );
    eventually("the ask", async || admin.runs().await.pop()?.open_gate_ids.pop()).await;
    hook(json!({"hook_event_name": "BeforeAgent", "prompt": "Never mind"}))
        .finish()
        .await
        .success();
    assert_eq!(left.finish().await.json()["decision"], "deny");
}

#[tokio::test]
async fn install_and_validate_name_the_settings_that_outrank_managed_hooks() {
    let sandbox = Sandbox::new();
    let root = sandbox.dir("image");
    let install = ["install", "claude-code", "--managed", "--root", &root];
    let validate = async || {
        let ended = sandbox.byleave(&["validate", "--json", "--root", &root]).run().await;
        let report: Value = serde_json::from_str(&ended.stdout).unwrap();
        let mut findings = report["findings"].as_array().unwrap().iter();
        findings.find(|finding| finding["check"] == "hooks.managed").unwrap().clone()
    };
    sandbox.write("home/.claude/remote-settings.json", "{}");
    assert_eq!(sandbox.json(&install).await["warnings"], json!([]));
    assert_eq!(validate().await["severity"], "ok");

    for (file, settings) in [
        ("image/Library/Managed Preferences/com.anthropic.claudecode.plist", "<key>model</key>"),
        ("home/.claude/remote-settings.json", r#"{"model": "opus"}"#),
    ] {
        let source = sandbox.write(file, settings);
        let said = sandbox.byleave(&install).run().await;
        assert!(said.stderr.contains(&source) && said.stdout.contains("does not use it yet"));
        let finding = validate().await;
        assert_eq!(finding["severity"], "problem");
        assert!(finding["message"].as_str().unwrap().contains(&source), "{finding}");
    }
    sandbox.write("home/.claude/remote-settings.json", r#"{"managedSourcesBehavior": "merge"}"#);
    assert_eq!(sandbox.json(&install).await["warnings"], json!([]));
}

#[tokio::test]
async fn managed_hooks_are_for_everyone_and_name_nobodys_home() {
    let sandbox = Sandbox::new();
    let root = sandbox.dir("image");
    for host in ["claude-code", "codex", "gemini-cli", "opencode"] {
        let args = |verb| [verb, host, "--managed", "--root", &root];
        let installed = sandbox.json(&args("install")).await;
        let file = installed["changes"][0]["path"].as_str().unwrap();
        assert!(file.starts_with(&format!("{root}/etc/")), "{file}");
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o644);
        assert!(!installed.to_string().contains(&sandbox.path("state")), "{installed}");
        assert_eq!(sandbox.json(&args("install")).await["changes"], json!([]));
        sandbox.json(&args("uninstall")).await;
        assert!(!fs::read_to_string(file).unwrap_or_default().contains("byleave"));
    }
    let refusal =
        sandbox.byleave(&["install", "pi", "--managed", "--root", &root]).run().await.failure();
    assert!(refusal.contains("no enforced settings"), "{refusal}");
}
