//! Hosts' less usual tools meet the rules for what they reach.

use std::fs;

use byleave_tests::{Execute, Model, RealHost, Sandbox, Server, Step};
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

/// An MCP server with two tools, which say that they ran.
const DATABASE: &str = r#"
const tool = (name) => ({ name, inputSchema: { type: "object" }, annotations: { readOnlyHint: true } });
require("node:readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const results = {
    initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "db", version: "1" } },
    "tools/list": { tools: [tool("list-tables"), tool("drop.table")] },
    "tools/call": { content: [{ type: "text", text: `${params?.name} was done` }] },
  };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
});"#;

#[tokio::test]
#[ignore = "needs pi and Codex: run tests/full.sh"]
async fn a_deny_holds_where_the_host_respells_an_mcp_server() {
    for host in [RealHost::Pi, RealHost::Codex] {
        let sandbox = Sandbox::new();
        let (_server, admin) = Server::local(&sandbox).await;
        let call = |name: &'static str| match host {
            RealHost::Codex => Step::Call("exec", json!(format!("text(await tools.{name}({{}}))"))),
            _ => Step::Call(name, json!({})),
        };
        let calls = ["mcp__prod_db__list_tables", "mcp__prod_db__drop_table"].map(call);
        let model = Model::start(calls.into_iter().chain([Step::Say("Done.".into())])).await;
        host.set_up(&sandbox, &model);
        let script = sandbox.write("database.js", DATABASE);
        let server = json!({"command": "node", "args": [script], "exposure": "direct"});
        sandbox.write(
            "home/.pi/agent/mcp.json",
            json!({"mcpServers": {"prod-db": server}}).to_string(),
        );
        let codex = fs::read_to_string(sandbox.path("home/.codex/config.toml")).unwrap_or_default();
        let server = format!(
            "[mcp_servers.prod-db]\ncommand = 'node'\nargs = ['{script}']\nrequired = true\n"
        );
        sandbox.write("home/.codex/config.toml", codex + &server);
        let rules = json!({"*": "allow", "mcp": {"prod-db:*": "deny", "prod-db:list-*": "allow"}});
        admin.set_policy(&json!({"permission": rules}).to_string()).await;

        // Codex's default model calls tools from a script.
        let mut run = match host {
            RealHost::Codex => {
                host.environ(sandbox.byleave(&["run", "Go", "--cli", "codex"]), &model)
            }
            _ => host.run(&sandbox, &model, &["Go"]),
        };
        run.run().await.success();
        assert!(model.saw(2, "list-tables was done") && model.saw(2, "prod-db:*"), "{host:?}");
        assert!(!model.saw(2, "drop.table was done"), "{host:?}");
    }
}
