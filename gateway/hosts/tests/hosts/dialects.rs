//! Codex, Gemini CLI, pi and OpenCode.

use std::fs;

use byleave_hosts::{EventKind, Reply, by_name};
use serde_json::{Value, json};

pub const PAYLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/payloads");

pub fn payload(host: &str, name: &str) -> Value {
    serde_json::from_slice(&fs::read(format!("{PAYLOADS}/{host}/{name}.json")).unwrap()).unwrap()
}

pub fn decode(host: &str, payload: &Value) -> EventKind {
    by_name(host).unwrap().decode(payload.to_string().as_bytes()).unwrap().kind
}

/// A call as its tool, its input and its purpose.
fn call(host: &str, payload: &Value) -> Value {
    let EventKind::ToolCall(call) = decode(host, payload) else { panic!("no call: {payload}") };
    json!([call.tool, serde_json::from_str::<Value>(&call.input_json).unwrap(), call.purpose])
}

#[test]
fn captured_tools_map_to_the_vocabulary() {
    let edit = json!({"path": "notes.txt", "oldText": "two", "newText": "TWO", "replaceAll": true});
    let echo = json!({"server": "demo", "tool": "echo", "arguments": {"text": "hi"}});
    let captured = |host, name| call(host, &payload(host, name));
    assert_eq!(
        captured("gemini-cli", "BeforeTool.replace"),
        json!(["edit", edit, "Upper-case two"])
    );
    assert_eq!(captured("gemini-cli", "BeforeTool.run_shell_command")[1]["workdir"], "src");
    assert_eq!(
        captured("gemini-cli", "BeforeTool.web_fetch")[1]["url"],
        "http://127.0.0.1:18080/page"
    );
    assert_eq!(captured("codex", "PreToolUse-mcp__demo__echo")[1], echo);
    for (host, name, tool) in [
        ("codex", "PreToolUse-view_image", "read"),
        ("codex", "PreToolUse-collaborationspawn_agent-codemode", "task"),
        ("codex", "PreToolUse-collaborationwait_agent-codemode", "todo"),
        ("gemini-cli", "BeforeTool.glob", "find"),
        ("gemini-cli", "BeforeTool.invoke_agent", "task"),
        ("pi", "tool_call.edit", "edit"),
        ("pi", "tool_call.codemode", "codemode"),
        ("opencode", "tool.execute.before.webfetch", "web_fetch"),
        ("opencode", "tool.execute.before.apply_patch", "patch"),
    ] {
        assert_eq!(captured(host, name)[0], tool, "{name}");
    }
}

#[test]
fn an_mcp_tool_is_the_same_call_on_every_host() {
    let (arguments, mut gemini) = (json!({"q": 1}), payload("gemini-cli", "BeforeTool.glob"));
    gemini["mcp_context"] = json!({"server_name": "my_docs", "tool_name": "find_page"});
    gemini["tool_input"] = arguments.clone();
    let pi =
        json!({"type": "tool_call", "toolName": "mcp__my_docs__find_page", "input": arguments});
    let opencode = json!({"input": {"tool": "my_docs_find_page"}, "output": {"args": arguments}, "mcpServers": ["my", "my_docs"]});
    let expected =
        json!(["mcp", {"server": "my_docs", "tool": "find_page", "arguments": arguments}, ""]);
    for (host, payload) in [("gemini-cli", gemini), ("pi", pi), ("opencode", opencode)] {
        assert_eq!(call(host, &payload), expected, "{host}");
    }
}

#[test]
fn a_patch_names_every_file_and_stays_whole() {
    let patch = "*** Begin Patch\r\n  *** Add File: a b \r\n+*** Add File: text\r\n*** Update File: c\r\n\
                 *** Move to: d\r\n@@\r\n*** Delete File:e\r\n*** End Patch";
    let mut event = payload("codex", "PreToolUse-apply_patch");
    event["tool_input"]["command"] = patch.into();
    let files = json!([
        {"path": "a b", "action": "add"},
        {"path": "c", "action": "update", "to": "d"},
        {"path": "e", "action": "delete"},
    ]);
    assert_eq!(call("codex", &event)[1], json!({"patch": patch, "files": files}));
}

#[test]
fn a_path_is_evaluated_as_its_host_opens_it() {
    let mut gemini = payload("gemini-cli", "BeforeTool.read_file");
    gemini["tool_input"] = json!({"file_path": "@/%2Eenv", "path": "harmless"});
    assert_eq!(call("gemini-cli", &gemini)[1], json!({"path": ".env", "host_path": "harmless"}));
    let pi = json!({"type": "tool_call", "toolName": "read", "input": {"path": "my\u{a0}keys"}});
    assert_eq!(call("pi", &pi)[1]["path"], "my keys");
}

#[test]
fn gemini_neither_repeats_an_answered_block_nor_takes_a_reprompt_for_the_persons() {
    let said = |name| match decode("gemini-cli", &payload("gemini-cli", name)) {
        EventKind::TurnEnd { message, .. } => message,
        other => panic!("{other:?}"),
    };
    assert!(said("AfterAgent").contains("await-bind-project"));
    assert_eq!(said("AfterAgent.after-reprompt"), "done");

    let mut prompt = payload("gemini-cli", "BeforeAgent");
    assert_eq!(decode("gemini-cli", &prompt), EventKind::Prompt { text: "go".into() });
    prompt["prompt"] = encode("gemini-cli", Reply::Reprompt("Bound.".into()))["reason"].clone();
    assert_eq!(decode("gemini-cli", &prompt), EventKind::Other);
}

pub fn encode(host: &str, reply: Reply) -> Value {
    serde_json::from_str(&by_name(host).unwrap().encode(&reply)).unwrap()
}

#[test]
fn each_host_gets_the_only_replies_that_it_accepts() {
    let (allow, deny) = (Reply::Allow { reason: "ok".into() }, |reason: &str| Reply::Deny {
        reason: reason.into(),
    });
    assert_eq!(encode("codex", allow), json!({}));
    assert_eq!(
        encode("codex", deny(""))["hookSpecificOutput"]["permissionDecisionReason"],
        "Denied by byleave."
    );
    assert_eq!(encode("gemini-cli", deny("no")), json!({"decision": "deny", "reason": "no"}));
}
