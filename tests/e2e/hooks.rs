//! Sessions that a person started, seen through `byleave hook claude-code`.

mod notices;
mod odd_input;
mod tools;

use byleave_proto::v1::*;
use byleave_tests::{
    Cluster, Execute, HostSession, Sandbox, Server, create_block, eventually, permission,
};
use serde_json::json;
use tokio::net::TcpSocket;

#[tokio::test]
async fn the_directory_decides_whether_a_session_is_bound() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let shop = admin.register(&sandbox.dir("shop")).await;

    let outside = HostSession::new(&sandbox, &sandbox.dir("shop-next-door"));
    let reply = outside.reply(outside.payload("SessionStart", json!({}))).await;
    let context = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
    assert!(context.contains("await-bind-project") && context.contains(&sandbox.path("shop")));

    let inside = HostSession::new(&sandbox, &sandbox.dir("shop/src"));
    for event in ["SessionStart", "UserPromptSubmit", "Stop-after-block", "SessionEnd"] {
        let reply = inside.reply(inside.payload(event, json!({}))).await;
        assert!(!reply.to_string().contains("await-bind-project"), "{event}: {reply}");
    }
    let runs = admin.runs().await;
    let runs = runs.iter().map(|run| (run.topic, run.bound_project_id.as_str(), run.status()));
    let expected = [(false, shop.id.as_str(), RunStatus::Finished), (true, "", RunStatus::Running)];
    assert_eq!(Vec::from_iter(runs), expected);
}

#[tokio::test]
async fn calls_are_allowed_or_denied_with_a_reason() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    admin.register(&sandbox.dir("shop")).await;
    let host = HostSession::new(&sandbox, &sandbox.path("shop"));
    let read = |file| {
        let input = json!({"file_path": sandbox.write(file, "")});
        host.reply(host.payload("PreToolUse-Read", json!({"tool_input": input})))
    };
    assert_eq!(permission(&read("shop/notes.txt").await).0, "allow");
    assert_eq!(permission(&host.reply(host.bash("git status && ls")).await).0, "allow");
    let denied = read("shop/.env").await;
    assert_eq!(permission(&denied).0, "deny");
    assert!(permission(&denied).1.contains("Environment files hold secrets."), "{denied}");

    let record = sandbox.json(&["decisions"]).await;
    let verdicts = record["decisions"].as_array().unwrap().iter().map(|row| &row["verdict"]);
    assert_eq!(Vec::from_iter(verdicts), ["deny", "allow", "allow"]);
    assert_eq!(admin.runs().await.len(), 1);
}

#[tokio::test]
async fn an_ask_holds_the_hook_and_its_approval_is_used_once() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));

    let mut hook = host.fire(host.bash("cargo publish"));
    let first = admin.next_gate("ask").await;
    assert!(hook.is_running());
    sandbox.byleave(&["answer", &first.id, "allow"]).run().await.success();
    assert_eq!(permission(&hook.finish().await.json()).0, "allow");

    let hook = host.fire(host.bash("cargo publish"));
    let second = admin.next_gate("ask").await;
    assert_ne!(second.id, first.id);
    let deny = ["answer", &second.id, "deny", "--reason", "Not on a Friday"];
    sandbox.byleave(&deny).run().await.success();
    let reply = hook.finish().await.json();
    assert_eq!(permission(&reply).0, "deny");
    assert!(permission(&reply).1.contains("Not on a Friday"), "{reply}");
}

#[tokio::test]
async fn silence_is_a_deny() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let hook = host.hook().args(["--timeout", "3"]).start_with(host.bash("cargo publish"));
    assert_eq!(permission(&hook.finish().await.json()).0, "deny");
    let denied = async || admin.decisions().await.pop().filter(|it| it.verdict() == Verdict::Deny);
    eventually("the ask to be recorded as denied", denied).await;
    assert_eq!(admin.inbox().await, []);
}

#[tokio::test]
async fn an_ask_is_cancelled_when_its_host_dies() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let payload = HostSession::new(&sandbox, &sandbox.path("work")).bash("cargo publish");
    let mut host = sandbox.command(sandbox.path("bin/sh"));
    let mut host = host.args(["-c", "byleave hook claude-code; true"]).start_with(payload);
    let gate = admin.next_gate("ask").await;
    host.kill().await;
    assert_eq!(permission(&serde_json::from_str(&host.finish().await.stdout).unwrap()).0, "deny");
    let answer = admin.get_gate(&gate.id).await.unwrap().answer.unwrap();
    assert_eq!(answer.by.unwrap().kind(), ActorKind::Cancellation);
}

#[tokio::test]
async fn the_stop_hook_holds_a_gate_and_reprompts() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let notes = sandbox.write("shop/notes.txt", "");
    let hook = host.fire(host.stop(&create_block(&sandbox.path("shop"))));
    let gate = admin.next_gate("await-create-project").await;
    let outcome = admin.answer(&gate.id, "approve").await.unwrap().outcome.unwrap();

    let reply = hook.finish().await.json();
    assert_eq!(reply["decision"], "block");
    assert!(reply["reason"].as_str().unwrap().contains(&outcome.message), "{reply}");
    assert_eq!(permission(&host.reply(host.bash(&format!("cat {notes}"))).await).0, "allow");
}

#[tokio::test]
async fn a_gate_outlives_its_stop_hook_and_reports_with_the_next_prompt() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let stop = host.stop(&create_block(&sandbox.dir("shop")));
    let reply = host.hook().args(["--timeout", "3"]).start_with(stop).finish().await.json();
    assert_eq!(reply.get("decision"), None, "{reply}");

    let gate = admin.next_gate("await-create-project").await;
    let outcome = admin.answer(&gate.id, "approve").await.unwrap().outcome.unwrap();
    let reply = host.reply(host.payload("UserPromptSubmit", json!({}))).await;
    let context = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
    assert!(context.contains(&outcome.message), "{reply}");
}

#[tokio::test]
async fn a_payload_that_cannot_be_read_is_denied() {
    let sandbox = Sandbox::new();
    let _server = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let whole = host.bash("ls").into_bytes();
    let payloads = [
        Vec::new(),
        b"\xff\xfe not JSON".to_vec(),
        whole[..whole.len() / 2].to_vec(),
        host.payload("PreToolUse-Bash", json!({"tool_name": null})).into(),
        host.payload("PreToolUse-Bash", json!({"session_id": ""})).into(),
        host.bash(&"x".repeat(17 << 20)).into(),
    ];
    for payload in payloads {
        let reply = host.hook().start_with(payload).finish().await.json();
        assert!(matches!(permission(&reply), ("deny", why) if !why.is_empty()), "{reply}");
    }
}

#[tokio::test]
async fn with_the_server_unreachable_a_call_is_denied_and_a_turn_ends() {
    // Bound and never listening: it refuses connections, and nothing else can take the port.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    let env = [("BYLEAVE_URL", url.as_str()), ("BYLEAVE_TOKEN", "any")];
    let sandbox = Sandbox::new();
    let host = HostSession::new(&sandbox, &sandbox.path("work"));

    let call = host.hook().envs(env).start_with(host.bash("ls"));
    let stop = host.hook().envs(env).start_with(host.stop(&create_block("/")));
    let reply = call.finish().await.json();
    assert!(matches!(permission(&reply), ("deny", why) if why.contains(&url)), "{reply}");
    assert_eq!(stop.finish().await.json().get("decision"), None);
    assert_eq!(sandbox.byleave_processes(), 0, "a named server is never replaced by a local one");
}

#[tokio::test]
async fn with_the_server_hung_a_call_is_denied() {
    let sandbox = Sandbox::new();
    let (server, _) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow");
    server.process.freeze();
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "deny");
}

#[tokio::test]
async fn with_a_refused_token_a_call_is_denied() {
    let sandbox = Sandbox::new();
    let (server, _) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let env = [("BYLEAVE_URL", server.url.as_str()), ("BYLEAVE_TOKEN", "revoked")];
    let reply = host.hook().envs(env).start_with(host.bash("ls")).finish().await.json();
    assert!(matches!(permission(&reply), ("deny", why) if why.contains("token")), "{reply}");
}

#[tokio::test]
async fn a_hook_gives_a_remote_server_the_facts() {
    let (cluster, laptop) = (Cluster::start(None).await, Sandbox::new());
    let shop = laptop.dir("shop");
    laptop.byleave(&["project", "add", &shop]).envs(cluster.admin.env()).run().await.success();
    laptop.link("shop/innocent.txt", laptop.write("shop/.env", ""));
    laptop.write("shop/notes.txt", "");

    let agent = cluster.admin.issue(Role::Agent, "").await;
    let host = HostSession::new(&laptop, &shop);
    for (command, verdict) in [("cat notes.txt", "allow"), ("cat innocent.txt", "deny")] {
        let hook = host.hook().envs(agent.env()).start_with(host.bash(command));
        assert_eq!(permission(&hook.finish().await.json()).0, verdict, "{command}");
    }
}
