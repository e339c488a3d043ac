//! What a log keeps of a call.

use byleave_policy::CallRef;
use serde_json::{Value, json};

use crate::world::{World, compile, fixture};

fn masked(command: &str) -> String {
    let input = json!({ "command": command });
    let policy = compile(&[]);
    let kept = policy.without_contents(CallRef { tool: "bash", input: &input });
    policy.mask_secrets(&kept).unwrap_or(kept).input()["command"].as_str().unwrap().to_owned()
}

#[test]
fn secrets_in_commands_are_masked() {
    for command in [
        "KEY=§ ./sync",
        "export AWS_SECRET_ACCESS_KEY='§'; make",
        "AWS_ACCESS_KEY_ID=\"§\" make",
        "curl -H 'Authorization: Bearer §' -H \"X-Api-Key: §\" -u ann:§ 'https://x.test/?access_token=§&a=b'",
        "curl -d '{\"password\": \"§\"}' https://ann:§@x.test",
        "deploy --token § --db-password=§",
        "mysql -u root -p§ shop",
        "cat <<E > .envrc\nDB_PASSWORD=§\nE",
    ] {
        assert_eq!(masked(&command.replace('§', "hunter2")), command.replace('§', "REDACTED"));
    }
    assert_eq!(masked(&format!("echo ghp_{}", "a1".repeat(18))), "echo REDACTED");
    assert_eq!(masked("PASSWORD='a;b c' make"), "PASSWORD='REDACTED' make");
}

#[test]
fn masking_hides_no_command() {
    for command in
        ["git commit -m 'fix the key'", "TOKEN=$(cat f) make", "grep 'KEY=' f; rm x; echo 'a'"]
    {
        assert_eq!(masked(command), command);
    }
    assert!(masked("echo 'KEY='x; rm -r y; echo ''").contains("rm -r y"));
}

#[test]
fn contents_and_prose_are_left_out() {
    let policy = compile(&[]);
    for (tool, input) in [
        ("write", json!({"path": "a", "content": "/PRIVATE"})),
        ("edit", json!({"path": "a", "edits": [{"oldText": "PRIVATE", "newText": "PRIVATE"}]})),
        ("patch", json!({"patch": "PRIVATE", "files": [{"path": "a", "action": "add"}]})),
        ("task", json!({"prompt": "PRIVATE"})),
        ("mcp", json!({"server": "mail", "tool": "send", "args": "{\"body\": \"PRIVATE\"}"})),
    ] {
        let kept = policy.without_contents(CallRef { tool, input: &input }).input().to_string();
        assert!(!kept.contains("PRIVATE"), "{kept}");
    }
}

#[test]
fn what_is_kept_gets_the_same_verdict() {
    let world = World::new();
    for line in world.fill(&fixture("cases.jsonl")).lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let (tool, input) = (case["tool"].as_str().unwrap(), &case["input"]);
        let policy = world.policy(case["policy"].as_str().unwrap());
        let kept = policy.without_contents(CallRef { tool, input });
        assert_eq!(
            world.call(&policy, tool, kept.input()),
            world.call(&policy, tool, input),
            "{line}"
        );
    }
}
