//! Claude Code's dialect, against payloads captured from version 2.1.358.

use std::fs;

use byleave_hosts::{EventKind, Host, HostProcess, Reader, Reply};
use byleave_proto::v1::{Call, Subagent, Usage};
use serde_json::{Value, json};

const PAYLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/payloads/claude-code");

fn host() -> &'static dyn Host {
    byleave_hosts::by_name("claude-code").unwrap()
}

fn captured(name: &str) -> EventKind {
    host().decode(&fs::read(format!("{PAYLOADS}/{name}.json")).unwrap()).unwrap().kind
}

fn call(kind: EventKind) -> Call {
    let EventKind::ToolCall(call) = kind else { panic!("not a tool call: {kind:?}") };
    call
}

fn translate(tool: &str, input: &str) -> (String, String) {
    let payload = format!(
        r#"{{"hook_event_name":"PreToolUse","session_id":"s","tool_name":"{tool}","tool_input":{input}}}"#
    );
    let call = call(host().decode(payload.as_bytes()).unwrap().kind);
    (call.tool, call.input_json)
}

#[test]
fn every_captured_payload_decodes_as_its_event() {
    let files: Vec<_> = fs::read_dir(PAYLOADS).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(files.len() > 30);
    for file in files {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let fits = match (name.split('-').next().unwrap(), captured(name)) {
            ("SessionStart", kind) => kind == EventKind::SessionStart,
            ("UserPromptSubmit", kind) => kind == EventKind::Prompt { text: "go".into() },
            ("PreToolUse", kind) => call(kind).cwd == "/home/dev/alpha",
            ("Stop", kind) => {
                matches!(kind, EventKind::TurnEnd { message, .. } if !message.is_empty())
            }
            ("SessionEnd", kind) => {
                kind == EventKind::SessionEnd { reason: "other".into(), usage: None }
            }
            ("PermissionRequest", kind) => matches!(kind, EventKind::DialogOpen(_)),
            ("PostToolUse" | "PostToolUseFailure", kind) => {
                matches!(kind, EventKind::DialogAnswered(_))
            }
            (_, kind) => kind == EventKind::Other,
        };
        assert!(fits, "{name}");
    }
}

#[test]
fn captured_tools_map_to_the_vocabulary() {
    let notes = "/home/dev/alpha/notes.txt";
    let edit =
        json!({"path": notes, "oldText": "hello", "newText": "goodbye", "replaceAll": false});
    let echo = json!({"server": "demo", "tool": "echo", "arguments": {"text": "hi"}});
    for (name, tool, input) in [
        ("Bash", "bash", json!({"command": "touch build.log && ls"})),
        ("Read", "read", json!({"path": notes})),
        ("Write", "write", json!({"path": "/home/dev/alpha/new.txt", "content": "one\n"})),
        ("Edit", "edit", edit),
        ("Glob", "find", json!({"pattern": "*.txt"})),
        ("Grep", "grep", json!({"pattern": "world", "path": "/home/dev/alpha"})),
        ("mcp__demo__echo", "mcp", echo),
    ] {
        let call = call(captured(&format!("PreToolUse-{name}")));
        assert_eq!(call.tool, tool);
        assert_eq!(serde_json::from_str::<Value>(&call.input_json).unwrap(), input);
    }
    assert_eq!(call(captured("PreToolUse-WebFetch")).tool, "web_fetch");
    assert_eq!(call(captured("PreToolUse-Agent")).tool, "task");
}

#[test]
fn purpose_and_lineage_travel_beside_the_input() {
    let call = call(captured("PreToolUse-Bash-subagent"));
    assert_eq!(call.purpose, "Purpose of: ls");
    assert_eq!(call.input_json, r#"{"command":"ls"}"#);
    let subagent = Subagent { id: "a065c7c0e80b3593b".into(), name: "general-purpose".into() };
    assert_eq!(call.lineage, [subagent]);
}

#[test]
fn other_tools_keep_what_they_mean() {
    for (theirs, input, ours, expected) in [
        ("Monitor", r#"{"command":"top","description":"d"}"#, "bash", r#"{"command":"top"}"#),
        ("Monitor", r#"{"ws":1}"#, "Monitor", r#"{"ws":1}"#),
        ("TodoWrite", r#"{"todos":[]}"#, "todo", r#"{"todos":[]}"#),
        ("Novel", r#"{"z": 5.0, "a":1e2}"#, "Novel", r#"{"z": 5.0, "a":1e2}"#),
        ("Skill", r#"{"skill":"pdf","args":"x"}"#, "skill", r#"{"name":"pdf","args":"x"}"#),
        ("Read", r#"{"file_path":"/a","path":"/b"}"#, "read", r#"{"path":"/a","host_path":"/b"}"#),
        ("Bash", r#"{"workdir":"/b"}"#, "bash", r#"{"host_workdir":"/b"}"#),
    ] {
        assert_eq!(translate(theirs, input), (ours.to_owned(), expected.to_owned()));
    }
}

#[test]
fn unreadable_payloads_are_errors() {
    let tool = r#"{"hook_event_name":"PreToolUse","session_id":"s","tool_name":"Bash""#;
    for payload in
        ["", "[]", "{}", tool, &format!("{tool}}}"), &format!(r#"{tool},"tool_input":1}}"#)]
    {
        assert!(host().decode(payload.as_bytes()).is_err(), "{payload}");
    }
}

#[test]
fn replies_are_in_the_hosts_dialect() {
    let encode = |reply| serde_json::from_str::<Value>(&host().encode(&reply)).unwrap();
    let deny = json!({
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": "\"no\"\n",
    });
    assert_eq!(encode(Reply::Deny { reason: "\"no\"\n".into() })["hookSpecificOutput"], deny);
    assert_eq!(encode(Reply::Reprompt("go".into())), json!({"decision": "block", "reason": "go"}));
    assert_eq!(encode(Reply::Notice("wait".into())), json!({"systemMessage": "wait"}));
    assert_eq!(encode(Reply::Nothing), json!({}));
}

#[test]
fn the_environment_says_whether_a_person_is_there() {
    let process = |env: Value| host().process(&|name| Some(env[name].as_str()?.to_owned()));
    let attended = json!({"CLAUDE_PID": "7", "CLAUDE_CODE_SESSION_ATTENDED": "1"});
    assert_eq!(
        process(attended),
        HostProcess { pid: Some(7), interactive: Some(true), script: None }
    );
    let nested = json!({"CLAUDE_CODE_SESSION_ATTENDED": "0", "CLAUDE_CODE_ENTRYPOINT": "cli"});
    assert!(!process(nested).interactive.unwrap());
    assert!(process(json!({"CLAUDE_CODE_ENTRYPOINT": "cli"})).interactive.unwrap());
    assert!(!process(json!({"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"})).interactive.unwrap());
    assert_eq!(process(json!({})).pid, None);
}

#[test]
fn a_result_counts_its_own_turn_with_subagents() {
    let line = json!({
        "type": "result", "result": "done", "is_error": false,
        "usage": {"input_tokens": 1},
        "modelUsage": {"a": {"inputTokens": 900}},
        "model_usage_since_last_result": {
            "a": {"inputTokens": 10, "outputTokens": 2},
            "b": {"inputTokens": 5, "cacheReadInputTokens": 3},
        },
    });
    let mut reader = Reader::default();
    assert_eq!(reader.line(host(), b"not json"), []);
    reader.line(host(), line.to_string().as_bytes());
    let result = reader.finish().unwrap();
    let usage =
        Usage { input_tokens: 15, output_tokens: 2, cache_read_tokens: 3, ..Usage::default() };
    assert_eq!((result.message.as_str(), result.error, result.usage), ("done", None, usage));
}
