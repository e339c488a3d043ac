//! A stop holds against all that is not the person, and against what was under way.

use std::sync::Arc;

use axum::{Json, Router, routing::post};
use byleave_proto::v1::*;
use byleave_tests::{Agent, HostSession, Sandbox, Server, permission};
use serde_json::json;
use tokio::{net::TcpListener, sync::Barrier};

#[tokio::test]
async fn nothing_that_a_host_does_by_itself_undoes_a_stop() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow");
    sandbox.json(&["stop", &admin.runs().await[0].id]).await;
    for (event, fields) in [
        ("SessionStart", json!({"source": "compact"})),
        ("SessionEnd", json!({})),
        ("SessionStart", json!({"source": "resume"})),
        ("UserPromptSubmit", json!({"prompt": "<task-notification>\n<task-id>b1</task-id>"})),
        ("UserPromptSubmit", json!({"prompt": "Check the build", "source": "schedule_wakeup"})),
        ("UserPromptSubmit", json!({"prompt": "Go on", "agent_id": "a1"})),
        ("UserPromptSubmit", json!({"prompt": ""})),
    ] {
        host.reply(host.payload(event, fields.clone())).await;
        assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "deny", "{event} {fields}");
    }
    host.reply(host.payload("UserPromptSubmit", json!({"source": "user"}))).await;
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow");
}

#[tokio::test]
async fn a_call_that_is_being_judged_during_a_stop_is_denied() {
    for ruling in ["allow", "defer"] {
        // The judge meets the test once as it is asked, and again before it replies.
        let meeting = Arc::new(Barrier::new(2));
        let judges = meeting.clone();
        let reply = move || async move {
            judges.wait().await;
            judges.wait().await;
            let input = json!({"ruling": ruling, "reason": ""});
            Json(json!({"content": [{"type": "tool_use", "name": "rule", "input": input}]}))
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (sandbox, url) =
            (Sandbox::new(), format!("http://{}/v1", listener.local_addr().unwrap()));
        let app = byleave_rpc::Handler::of(Router::new().route("/v1/messages", post(reply)));
        let listener = byleave_rpc::serve::Listener::new(listener, 8);
        tokio::spawn(byleave_rpc::serve::run(listener, app, Default::default()));
        sandbox.write("state/key", "dummy-key");
        sandbox.configure(&format!(
            "[judge]\napi = 'anthropic'\nurl = '{url}'\nmodel = 'm'\napi_key_file = 'key'"
        ));
        let (_server, admin) = Server::local(&sandbox).await;
        admin.set_policy(r#"{"authorizerChain": ["judge"], "permission": {"*": "ask"}}"#).await;

        let host = HostSession::new(&sandbox, &sandbox.path("work"));
        let hook = host.fire(host.bash("make"));
        byleave_tests::within("the judge's call", meeting.wait()).await;
        let stop = StopRunRequest { run_id: admin.runs().await.remove(0).id, ..Default::default() };
        admin.gateway().stop_run(stop).await.unwrap();
        meeting.wait().await;
        let reply = hook.finish().await.json();
        assert!(matches!(permission(&reply), ("deny", why) if why.contains("stopped")), "{reply}");
        assert_eq!(admin.inbox().await, []);
    }
}

#[tokio::test]
async fn an_approval_that_was_not_heard_before_a_stop_is_void() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let ask = agent.bash("make").await.gate_id;
    admin.answer(&ask, "allow").await.unwrap();
    sandbox.json(&["stop", &agent.run.id]).await;
    assert_eq!(agent.wait(&ask).await.verdict(), Verdict::Deny);
}
