//! Hosts' less usual tools meet the rules for what they reach.

use byleave_tests::{Execute, Sandbox, Server};
use serde_json::{Value, json};

/// What `host` is told of a call, where a person is at its terminal and so no ask waits.
async fn reply(sandbox: &Sandbox, host: &str, tool: &str, input: &Value) -> String {
    let cwd = sandbox.path("work");
    let event = json!({
        "hook_event_name": if host == "gemini-cli" { "BeforeTool" } else { "PreToolUse" },
        "session_id": "s", "cwd": cwd, "tool_name": tool, "tool_input": input,
        "type": "tool_call", "ctx": {"sessionId": "s", "cwd": cwd}, "toolName": tool, "input": input,
    });
    let mut hook = sandbox.byleave(&["hook", host]);
    hook.env("CLAUDE_CODE_ENTRYPOINT", "cli").start_with(event.to_string()).finish().await.success()
}

#[tokio::test]
async fn files_that_are_sent_and_resources_that_are_read_meet_their_denies() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let rules = json!({
        "*": "allow", "path": {"*.env": "deny"}, "mcp": {"prod:*": "deny"},
        "ReadMcpResourceDirTool": "deny",
    });
    admin.set_policy(&json!({"permission": rules}).to_string()).await;
    let image = json!({"items": [{"type": "local_image", "path": ".env"}]});
    for (host, tool, input, is_denied) in [
        ("claude-code", "SendUserFile", json!({"files": ["a.txt", ".env"]}), true),
        ("claude-code", "SendUserFile", json!({"files": ["a.txt"]}), false),
        ("claude-code", "LSP", json!({"operation": "hover", "filePath": ".env"}), true),
        ("claude-code", "ReadMcpResourceTool", json!({"server": "prod", "uri": "db://a"}), true),
        ("claude-code", "ReadMcpResourceTool", json!({"server": "docs", "uri": "db://a"}), false),
        (
            "claude-code",
            "ReadMcpResourceTool",
            json!({"server": "docs", "uri": "file:///a/.env"}),
            true,
        ),
        ("claude-code", "ReadMcpResourceDirTool", json!({"server": "docs", "uri": "db://"}), true),
        ("claude-code", "ListMcpResourcesTool", json!({"server": "prod"}), true),
        ("codex", "read_mcp_resource", json!({"server": "prod", "uri": "db://a"}), true),
        ("codex", "spawn_agent", image, true),
        ("gemini-cli", "read_mcp_resource", json!({"uri": "prod:db://a"}), true),
        ("pi", "list_mcp_resources", json!({"server": "prod"}), true),
    ] {
        let reply = reply(&sandbox, host, tool, &input).await;
        let told = if is_denied { "is denied" } else { "is allowed" };
        assert!(reply.contains(told), "{host} {tool} {input}: {reply}");
    }
}
