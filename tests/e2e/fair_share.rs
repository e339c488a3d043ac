//! One person's agents cannot take the server from another's.

use byleave_proto::v1::*;
use byleave_tests::{Agent, Sandbox, Server, reason};
use futures::future::join_all;
use serde_json::json;
use tonic::{Code, Status};

/// The refusals of twenty calls that each of `agents` makes at once.
async fn burst(agents: &[Agent]) -> Vec<Status> {
    let calls = agents.iter().flat_map(|agent| [agent; 20]).map(async |agent| {
        let request = agent.request("bash", json!({"command": "pwd"}));
        agent.client.gateway().decide_tool_call(request).await.err()
    });
    join_all(calls).await.into_iter().flatten().collect()
}

#[tokio::test]
async fn a_flood_is_refused_only_while_another_person_works_and_their_calls_pass() {
    let home = Sandbox::new();
    home.configure("calls_per_second = 3");
    let (_server, admin) = Server::local(&home).await;
    let anns = join_all(
        [(); 2].map(async |()| Agent::topic(&admin.issue(Role::Agent, "ann").await).await),
    )
    .await;
    let alone = burst(&anns).await;
    assert!(alone.is_empty(), "{alone:?}");

    let mut bob = Agent::topic(&admin.issue(Role::Agent, "bob").await).await;
    assert_eq!(bob.bash("pwd").await.verdict(), Verdict::Allow);
    let (refusals, meanwhile) = tokio::join!(burst(&anns), bob.bash("pwd"));
    assert_eq!(meanwhile.verdict(), Verdict::Allow);
    assert!((1..40).contains(&refusals.len()), "{refusals:?}");

    let recorded = admin.decisions().await.len();
    assert_eq!(recorded, 80 + 2 - refusals.len(), "a refused call does nothing");
    for refusal in refusals {
        assert_eq!(refusal.code(), Code::ResourceExhausted);
        assert_eq!(reason(Err::<(), _>(refusal)), "RATE_LIMITED");
    }
}
