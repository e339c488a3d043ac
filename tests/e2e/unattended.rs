//! Autopilot, headless runs and deadlines. The gate service's own suite moves their clock.

use byleave_proto::v1::{
    Attendance::{Autopilot, Headless},
    *,
};
use byleave_tests::{Agent, Execute, Sandbox, Server, bind_block, create_block};

use crate::questions::databases;

#[tokio::test]
async fn autopilot_answers_in_the_server_and_says_that_no_person_did() {
    let sandbox = Sandbox::new();
    sandbox.configure("autopilot_seconds = 1");
    let (mut server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::unattended(&admin, Autopilot).await;
    let ask = agent.bash("make").await.gate_id;
    let gate = agent.open_gate(&databases()).await;
    server.process.kill().await;
    server.restart().await;
    let heard = agent.outcome(&gate.id).await.message;
    assert!(heard.contains(r#"by autopilot (no person): "SQLite""#), "{heard}");
    let ask = admin.get_gate(&ask).await.unwrap();
    assert_eq!((ask.state(), ask.auto_at), (GateState::Open, None));
}

#[tokio::test]
async fn a_person_can_hold_autopilot() {
    let sandbox = Sandbox::new();
    sandbox.configure("autopilot_seconds = 3600");
    let (_server, admin) = Server::local(&sandbox).await;
    let gate = Agent::unattended(&admin, Autopilot).await.open_gate(&databases()).await;
    assert!(sandbox.byleave(&["show", &gate.id]).run().await.success().contains("byleave hold"));
    let held = sandbox.json(&["hold", &gate.id]).await;
    assert!(held["gate"]["auto_at"].is_null() && held["gate"]["held_by"] != "");
}

#[tokio::test]
async fn a_risky_directory_needs_a_person() {
    let sandbox = Sandbox::new();
    sandbox.link("home/code", sandbox.dir("disk"));
    sandbox.configure("project_roots = [\"~/code\"]");
    let (_server, admin) = Server::local(&sandbox).await;
    for path in [
        "/".to_owned(),
        sandbox.path("home"),
        sandbox.dir("disk2"),
        sandbox.link("disk/out", "../work"),
    ] {
        let heard = Agent::unattended(&admin, Headless).await.hear(&create_block(&path)).await;
        assert_eq!(heard.kind(), OutcomeKind::Declined, "{path}");
        let gate = Agent::unattended(&admin, Autopilot).await.open_gate(&create_block(&path)).await;
        assert_eq!((gate.state(), gate.auto_at), (GateState::Open, None), "{path}");
    }
    assert!(admin.projects().await.is_empty());
    let heard = Agent::unattended(&admin, Headless)
        .await
        .hear(&create_block(&sandbox.dir("home/code/shop")))
        .await;
    assert_eq!(heard.kind(), OutcomeKind::RegisteredAndBound);
}

#[tokio::test]
async fn autopilot_binds_only_to_the_one_candidate() {
    let sandbox = Sandbox::new();
    sandbox.configure("autopilot_seconds = 1");
    let (_server, admin) = Server::local(&sandbox).await;
    for (folder, outcome) in [("shop", OutcomeKind::Bound), ("blog", OutcomeKind::NameAPath)] {
        admin.register(&sandbox.dir(folder)).await;
        assert_eq!(
            Agent::unattended(&admin, Autopilot).await.hear(&bind_block()).await.kind(),
            outcome
        );
    }
}

#[tokio::test]
async fn a_deadline_is_an_outcome_of_its_own_and_a_late_answer_is_told_when() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let start = StartSessionRequest { topic: true, deadline_seconds: 1, ..Default::default() };
    let mut agent = Agent::start(&admin, start).await;
    let gate = agent.open_gate(&databases()).await;
    assert_eq!(agent.outcome(&gate.id).await.kind(), OutcomeKind::Expired);
    assert!(admin.get_gate(&gate.id).await.unwrap().answer.unwrap().options.is_empty());
    let late = admin.answer(&gate.id, "pg").await.unwrap_err();
    assert!(late.message().ends_with(&format!("expired at {}", gate.expires_at.unwrap())));
}

#[tokio::test]
async fn no_run_leaves_a_projects_rules_by_registering_a_directory_within_it() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let shop = admin.register(&sandbox.dir("shop")).await;
    let mut agent = Agent::unattended(&admin, Attendance::Headless).await;
    assert_eq!(agent.hear(&create_block(&sandbox.dir("shop/src"))).await.project_id, shop.id);
    assert_eq!(admin.projects().await.len(), 1);
}
