//! What was acknowledged survives `kill -9`.

use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Cluster, Execute, HostSession, Sandbox, Server, create_block, eventually, permission,
    postgres_database,
};

#[tokio::test]
async fn a_held_hook_gets_its_answer_after_a_restart() {
    let sandbox = Sandbox::new();
    let (mut server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let agent = admin.issue(Role::Agent, "").await;
    let mut hook = host.hook().envs(agent.env()).start_with(host.bash("cargo publish"));
    let gate = admin.next_gate("ask").await;
    let inbox = sandbox.json(&["inbox"]).await;
    assert_eq!(inbox["gates"][0]["id"], gate.id);

    server.process.kill().await;
    server.restart().await;
    assert_eq!(sandbox.json(&["inbox"]).await, inbox);
    assert!(hook.is_running());

    sandbox.byleave(&["answer", &gate.id, "allow"]).run().await.success();
    assert_eq!(permission(&hook.finish().await.json()).0, "allow");
}

#[tokio::test]
async fn a_held_turn_follows_the_local_server_to_a_new_port() {
    let sandbox = Sandbox::new();
    let (mut server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let hook = host.fire(host.stop(&create_block(&sandbox.dir("shop"))));
    let gate = admin.next_gate("await-create-project").await;
    let inbox = sandbox.json(&["inbox"]).await;

    server.process.kill().await;
    server.restart_elsewhere().await;
    assert_eq!(sandbox.json(&["inbox"]).await, inbox);
    sandbox.byleave(&["answer", &gate.id, "approve"]).run().await.success();
    let reply = hook.finish().await.json();
    assert_eq!(reply["decision"], "block", "{reply}");
    assert!(reply["reason"].as_str().unwrap().contains(&sandbox.path("shop")), "{reply}");
}

#[tokio::test]
async fn answers_binds_and_decisions_survive() {
    let sandbox = Sandbox::new();
    let (mut server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let gate = agent.open_gate(&create_block(&sandbox.dir("shop"))).await;
    admin.answer(&gate.id, "approve").await.unwrap();
    let decided = agent.read(&sandbox.write("shop/.env", "")).await;

    server.process.kill().await;
    server.restart().await;
    let outcome = agent.outcome(&gate.id).await;
    assert_eq!(outcome.kind(), OutcomeKind::RegisteredAndBound);
    assert_eq!(admin.projects().await[0].id, outcome.project_id);
    assert_eq!(admin.get_run(&agent.run.id).await.unwrap().bound_project_id, outcome.project_id);
    assert_eq!(admin.decisions().await[0].id, decided.decision_id);
}

#[tokio::test]
async fn a_kill_between_any_two_effects_ends_in_one_project_and_one_bind() {
    for first_to_die in ["registry", "session"] {
        crash_after_an_answer(Cluster::start(None).await, first_to_die).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn a_kill_between_any_two_effects_on_postgres() {
    for first_to_die in ["registry", "session"] {
        crash_after_an_answer(Cluster::start(Some(&postgres_database().await)).await, first_to_die)
            .await;
    }
}

/// The answer commits, and its effects get as far as the service that is down. Then all die.
async fn crash_after_an_answer(mut cluster: Cluster, first_to_die: &str) {
    let (laptop, admin) = (Sandbox::new(), cluster.admin.clone());
    let machine = Some(laptop.remote_machine());
    let start = StartSessionRequest { topic: true, machine, ..Default::default() };
    let mut agent = Agent::start(&admin, start).await;
    let gate = agent.open_gate(&create_block(&laptop.dir("shop"))).await;

    cluster.servers.get_mut(first_to_die).unwrap().process.kill().await;
    let answered = admin.answer(&gate.id, "approve").await.unwrap();
    assert_eq!((answered.state(), answered.outcome), (GateState::Settled, None));
    if first_to_die == "session" {
        assert_eq!(admin.projects().await.len(), 1, "it is registered, and not yet bound");
    }
    for server in cluster.servers.values_mut() {
        server.process.kill().await;
    }
    for server in cluster.servers.values_mut() {
        server.restart().await;
    }

    let bound = async || {
        let project = admin.get_run(&agent.run.id).await.ok()?.bound_project_id;
        (!project.is_empty()).then_some(project)
    };
    let project = eventually("the bind", bound).await;
    let outcome = agent.outcome(&gate.id).await;
    assert_eq!((outcome.kind(), outcome.project_id), (OutcomeKind::RegisteredAndBound, project));
    assert_eq!(admin.projects().await.len(), 1);
    let events = admin.events(&agent.run.id).await;
    assert_eq!(events.iter().filter(|event| event.kind == "bind").count(), 1);
}
