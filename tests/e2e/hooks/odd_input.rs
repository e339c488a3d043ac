//! Events and files that no host should send, and a hook must still answer.

use std::fs;

use byleave_tests::{Execute, HostSession, Sandbox, Server, Signal, eventually, permission, tools};
use serde_json::json;

async fn fifo(sandbox: &Sandbox, relative: &str) -> String {
    let mut mkfifo = sandbox.command(tools::system("mkfifo").unwrap());
    mkfifo.arg(sandbox.path(relative)).run().await.success();
    sandbox.path(relative)
}

#[tokio::test]
async fn a_turn_ends_whatever_its_transcript_is() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let huge = sandbox.path("huge.jsonl");
    fs::File::create(&huge).unwrap().set_len(1 << 40).unwrap();
    let row =
        r#"{"type":"assistant","message":{"id":"m","text":"\ud83d","usage":{"output_tokens":7}}}"#;
    let sound = sandbox.write("sound.jsonl", row);
    sandbox.dir("sound/subagents");
    fifo(&sandbox, "sound/subagents/a.jsonl").await;

    let transcripts = [fifo(&sandbox, "pipe.jsonl").await, "/dev/zero".into(), huge, sound];
    for transcript in &transcripts {
        let stop = host.payload("Stop-after-block", json!({"transcript_path": transcript}));
        let hook = host.hook().args(["--timeout", "9"]).start_with(stop).finish().await;
        assert_eq!((hook.stderr.as_str(), hook.stdout.trim()), ("", "{}"), "{transcript}");
    }
    let run = admin.runs().await.remove(0);
    let ends = admin.events(&run.id).await.into_iter().filter(|event| event.kind == "turn-end");
    assert_eq!((ends.count(), run.tokens.unwrap().output_tokens), (transcripts.len(), 7));
}

#[tokio::test]
async fn a_hook_that_is_stuck_on_its_disk_still_denies() {
    let sandbox = Sandbox::new();
    fs::remove_file(sandbox.path("state/config.toml")).unwrap();
    fifo(&sandbox, "state/config.toml").await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let hook = host.hook().args(["--timeout", "3"]).start_with(host.bash("ls"));
    assert_eq!(permission(&hook.finish().await.json()).0, "deny");
}

#[tokio::test]
async fn a_signal_ends_a_hook_before_the_server_has_answered() {
    let sandbox = Sandbox::new();
    let (server, _) = Server::local(&sandbox).await;
    server.process.freeze();
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let hook = host.fire(host.bash("ls"));
    // The hook makes this file as it looks for the server, by when it listens for signals.
    eventually("the hook's start", async || fs::metadata(sandbox.path("state/start.lock")).ok())
        .await;
    hook.signal(Signal::Term);
    let reply = hook.finish().await.json();
    assert!(
        matches!(permission(&reply), ("deny", why) if why.contains("stopped waiting")),
        "{reply}"
    );
}

#[tokio::test]
async fn a_lone_surrogate_lets_a_prompt_go_on_and_denies_a_call() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let cut = |payload: String| payload.replace("HALF", r"\ud83d");
    let prompt = host.payload("UserPromptSubmit", json!({"prompt": "Fix the HALF icon"}));
    assert_eq!(host.reply(cut(prompt)).await, json!({}));
    assert_eq!(host.reply(cut(host.stop("Fixed HALF"))).await, json!({}));
    let run = admin.runs().await.remove(0);
    assert_eq!(run.title, "Fix the \u{fffd} icon");
    assert_eq!(admin.events(&run.id).await.pop().unwrap().kind, "turn-end");

    let reply = host.reply(cut(host.bash("echo HALF"))).await;
    assert!(matches!(permission(&reply), ("deny", why) if why.contains("surrogate")), "{reply}");
}

#[tokio::test]
async fn a_prompt_that_cannot_be_read_goes_on_in_every_host() {
    let sandbox = Sandbox::new();
    let long = "x".repeat(17 << 20);
    for (host, event, nothing) in [
        ("claude-code", json!({"hook_event_name": "UserPromptSubmit", "prompt": long}), "{}"),
        ("codex", json!({"hook_event_name": "Stop", "last_assistant_message": 1}), "{}"),
        ("gemini-cli", json!({"hook_event_name": "BeforeAgent", "prompt": [1]}), "{}"),
        ("pi", json!({"type": "before_agent_start", "prompt": 1}), "nothing"),
        ("opencode", json!({"type": "chat.message", "ctx": 1}), "nothing"),
    ] {
        let hook = sandbox.byleave(&["hook", host]).start_with(event.to_string());
        let reply = hook.finish().await.json().to_string();
        assert!(reply.contains(nothing) && !reply.contains("deny"), "{host}: {reply}");
    }
}
