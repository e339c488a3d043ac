//! Documented limits that need a server or a disk, at their edges.

use byleave_proto::v1::*;
use byleave_tests::{Agent, Sandbox, Server, reason};
use serde_json::json;

#[tokio::test]
async fn a_glob_is_followed_to_2000_files() {
    let home = Sandbox::new();
    let (_server, admin) = Server::local(&home).await;
    let mut agent = Agent::bound(&admin, &admin.register(&home.dir("shop")).await).await;
    for number in 0..2000 {
        home.write(&format!("shop/{number}.txt"), "");
    }
    assert_eq!(agent.bash("wc -l *.txt").await.verdict(), Verdict::Allow);
    home.write("shop/more.txt", "");
    let past = agent.bash("wc -l *.txt").await;
    assert!(past.verdict() == Verdict::Ask && past.reason.contains("too many files"), "{past:?}");
}

#[tokio::test]
async fn a_request_id_has_at_most_256_bytes() {
    let home = Sandbox::new();
    let (_server, admin) = Server::local(&home).await;
    let mut agent = Agent::topic(&admin).await;
    let (session_id, gate_id) = (agent.session_id.clone(), agent.bash("deploy").await.gate_id);
    let send = async |bytes| {
        macro_rules! sent {
            ($service:ident.$rpc:ident($request:expr)) => {{
                let mut request = $request;
                request.request_id = "r".repeat(bytes);
                (stringify!($rpc), admin.$service().$rpc(request).await.map(drop))
            }};
        }
        let (gate_id, options) = (gate_id.clone(), vec!["allow".into()]);
        let (session_id, path) = (session_id.clone(), home.dir("shop"));
        [
            sent!(gateway.start_session(StartSessionRequest { topic: true, ..Default::default() })),
            sent!(gateway.decide_tool_call(agent.request("bash", json!({"command": "pwd"})))),
            sent!(gate.answer_gate(AnswerGateRequest { gate_id, options, ..Default::default() })),
            sent!(gateway.end_turn(EndTurnRequest { session_id, ..Default::default() })),
            sent!(registry.register_project(RegisterProjectRequest { path, ..Default::default() })),
        ]
    };
    for (rpc, result) in send(257).await {
        assert!(result.is_err(), "{rpc}");
        assert_eq!(reason(result), "LIMIT_EXCEEDED", "{rpc}");
    }
    for (rpc, result) in send(256).await {
        result.expect(rpc);
    }
}
