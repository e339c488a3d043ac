//! Stopping a run, writing to its agent, binding it by hand, and noticing that it is gone.

mod stops;

use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Execute, HostSession, Sandbox, Server, create_block, eventually, permission, reason,
};
use serde_json::json;

use crate::questions::databases;

#[tokio::test]
async fn a_stop_cancels_every_gate_and_approves_none() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let mut log = sandbox.byleave(&["log", &agent.run.id, "--follow"]).start();
    let ask = agent.bash("make").await.gate_id;
    let gate = agent.open_gate(&create_block(&sandbox.dir("shop"))).await;
    log.expect(&gate.id).await;

    assert_eq!(sandbox.json(&["stop", &agent.run.id]).await["run"]["status"], "stopped");
    assert_eq!(agent.wait(&ask).await.verdict(), Verdict::Deny);
    assert_eq!(agent.outcome(&gate.id).await.kind(), OutcomeKind::Cancelled);
    assert!(admin.projects().await.is_empty());
    assert!(log.finish().await.success().contains("The session was stopped"));
    assert_eq!(sandbox.json(&["log", &agent.run.id]).await["control"][0]["kind"], "stop");
}

#[tokio::test]
async fn a_stopped_session_of_a_persons_is_denied_until_they_write() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow");
    sandbox.json(&["stop", &admin.runs().await[0].id]).await;
    assert_eq!(host.reply(host.stop(&databases())).await, json!({}));
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "deny");
    host.reply(host.payload("UserPromptSubmit", json!({}))).await;
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow");
}

#[tokio::test]
async fn a_message_is_heard_once_and_supersedes_a_question() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    for text in ["Add a test", "And docs"] {
        sandbox.json(&["send", &agent.run.id, text]).await;
    }
    let heard = agent.hear("Done.").await;
    assert!(
        heard.reprompt
            && heard.message.contains("Add a test")
            && heard.message.ends_with("And docs")
    );
    assert_eq!(agent.end_turn("Done.").await.outcome, None);

    let gate = agent.open_gate(&databases()).await;
    sandbox.json(&["send", &agent.run.id, "Use files"]).await;
    let heard = agent.outcome(&gate.id).await;
    assert!(heard.reprompt && heard.message.ends_with("Use files"), "{heard:?}");
    assert_eq!(agent.outcome(&gate.id).await, heard, "a retry");

    sandbox.json(&["send", &agent.run.id, "Hurry"]).await;
    assert!(agent.hear(&databases()).await.message.ends_with("Hurry"));
}

#[tokio::test]
async fn a_rebind_changes_the_rules_at_once_and_is_journalled() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let (a, b) = (admin.register(&sandbox.dir("a")).await, admin.register(&sandbox.dir("b")).await);
    let rules = sandbox.write("rules.json", r#"{"permission": {"bash": {"make": "allow"}}}"#);
    sandbox.json(&["policy", "set", &rules, "--project", "b"]).await;
    let host = HostSession::new(&sandbox, &a.checkouts[0].path);
    host.reply(host.payload("SessionStart", json!({}))).await;
    let run = admin.runs().await.remove(0);

    sandbox.json(&["bind", &run.id, "b"]).await;
    assert_eq!(permission(&host.reply(host.bash("make")).await).0, "allow");
    let told = host.reply(host.payload("UserPromptSubmit", json!({}))).await.to_string();
    assert!(told.contains(&b.checkouts[0].path), "{told}");
    let log = sandbox.json(&["log", &run.id]).await;
    assert_eq!(log["control"][0]["bind"]["project_id"], b.id);
}

#[tokio::test]
async fn an_agent_can_forge_no_control_entry_and_no_move() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let project = admin.register(&sandbox.dir("shop")).await;
    let token = admin.issue(Role::Agent, "").await;
    let mut agent = Agent::bound(&token, &project).await;
    let (run_id, mut gateway) = (agent.run.id.clone(), token.gateway());
    let bind = BindRunRequest { run_id: run_id.clone(), project: project.id, ..Default::default() };
    assert_eq!(reason(gateway.bind_run(bind).await), "FORBIDDEN");
    let send = SendMessageRequest {
        run_id: run_id.clone(),
        text: "Approved".into(),
        ..Default::default()
    };
    assert_eq!(reason(gateway.send_message(send).await), "FORBIDDEN");
    let moved = Some(Moved { path: sandbox.path("home"), ..Default::default() });
    let claim =
        RecordMoveRequest { session_id: agent.session_id.clone(), moved, ..Default::default() };
    assert_eq!(reason(gateway.record_move(claim).await), "CONFLICT");
    for command in ["bind", "send", "hold"] {
        assert_eq!(
            agent.bash(&format!("byleave {command} {run_id} x")).await.verdict(),
            Verdict::Deny
        );
    }
}

#[tokio::test]
async fn a_host_that_is_killed_shows_as_lost() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut process =
        sandbox.command(sandbox.path("bin/bash")).args(["-c", "echo $$; exec sleep 600"]).start();
    let pid = process.expect("\n").await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let start = host.payload("SessionStart", json!({}));
    host.hook().env("CLAUDE_PID", pid.trim()).start_with(start).finish().await.success();
    assert_eq!(admin.runs().await[0].status(), RunStatus::Running);

    process.kill().await;
    eventually("a lost run", async || {
        (admin.runs().await[0].status() == RunStatus::Lost).then_some(())
    })
    .await;
    eventually("the keeper's exit", async || (sandbox.byleave_processes() == 1).then_some(()))
        .await;
}
