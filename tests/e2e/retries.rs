//! A repeated call has one effect, and of rival answers one wins.

use byleave_proto::v1::*;
use byleave_tests::{Agent, Sandbox, Server, create_block, reason};
use futures::future::join_all;
use serde_json::json;

#[tokio::test]
async fn a_retried_write_has_one_effect() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    /// Sends a request twice at once and again later, and expects the same `$field` each time.
    macro_rules! thrice {
        ($service:ident.$rpc:ident($request:expr) => $field:expr) => {{
            let request = $request;
            let send = async || admin.$service().$rpc(request.clone()).await.unwrap().into_inner();
            let (first, second) = tokio::join!(send(), send());
            let [first, second, third] = [first, second, send().await].map($field);
            assert_eq!((&first, &first), (&second, &third), stringify!($rpc));
            first
        }};
    }

    let start = StartSessionRequest { request_id: "a".into(), topic: true, ..Default::default() };
    let session_id = thrice!(gateway.start_session(start.clone()) => |reply| reply.session_id);
    let agent = Agent::start(&admin, start).await;
    assert_eq!(admin.runs().await.len(), 1);

    for command in ["pwd", "cargo publish"] {
        let call = agent.request("bash", json!({"command": command}));
        let call = DecideToolCallRequest { request_id: command.into(), ..call };
        thrice!(gateway.decide_tool_call(call) => |reply| reply);
    }
    assert_eq!((admin.decisions().await.len(), admin.inbox().await.len()), (2, 1));

    let end = EndTurnRequest {
        request_id: "b".into(),
        session_id,
        message: create_block(&sandbox.dir("shop")),
        usage: Some(Usage { input_tokens: 7, ..Default::default() }),
        ..Default::default()
    };
    thrice!(gateway.end_turn(end) => |reply| reply.gate.unwrap().id);
    assert_eq!(admin.get_run(&agent.run.id).await.unwrap().tokens.unwrap().input_tokens, 7);

    let path = sandbox.dir("website");
    let register = RegisterProjectRequest { request_id: "c".into(), path, ..Default::default() };
    assert!(!thrice!(registry.register_project(register) => |reply| reply.already_existed));

    let set = SetPolicyRequest { request_id: "d".into(), text: "{}".into(), ..Default::default() };
    assert_eq!(thrice!(permission.set_policy(set) => |reply| reply.policy.unwrap().version), 1);
}

#[tokio::test]
async fn an_approval_cannot_be_moved_to_another_call() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let [asked, other] = ["cargo build", "cargo publish"].map(|command| DecideToolCallRequest {
        request_id: "one".into(),
        ..agent.request("bash", json!({"command": command}))
    });
    let gate_id = agent.decide(asked).await.gate_id;
    admin.answer(&gate_id, "allow").await.unwrap();
    assert_eq!(reason(admin.gateway().decide_tool_call(other).await), "REQUEST_ID_REUSED");
}

#[tokio::test]
async fn one_of_many_racing_answers_wins() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let gate_id = agent.bash("cargo publish").await.gate_id;
    let mut rivals = Vec::new();
    for (number, option) in (0..10).zip(["allow", "deny"].into_iter().cycle()) {
        rivals.push((admin.issue(Role::Approver, &format!("approver-{number}")).await, option));
    }
    let race = || join_all(rivals.iter().map(|(rival, option)| rival.answer(&gate_id, option)));

    let (won, lost): (Vec<_>, Vec<_>) = race().await.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 1, "{won:?}");
    assert!(lost.into_iter().all(|refusal| reason(refusal) == "GATE_SETTLED"));
    let answer = won[0].clone().unwrap().answer.unwrap();
    let verdict = if answer.options == ["allow"] { Verdict::Allow } else { Verdict::Deny };
    assert_eq!(agent.wait(&gate_id).await.verdict(), verdict);
    assert_eq!(admin.decisions().await[0].decided_by, answer.by);

    let repeated = race().await.into_iter().flatten().map(|gate| gate.answer.unwrap());
    assert_eq!(Vec::from_iter(repeated), [answer]);
}
