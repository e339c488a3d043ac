//! The main job through the host-neutral RPCs, in each shape of deployment.

use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Cluster, Sandbox, Server, create_block, postgres_database, reason,
};

#[tokio::test]
async fn one_process_on_sqlite() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let agent = main_job(&sandbox, &admin, None).await;
    assert_eq!(agent.facts_sent, 0, "a local server reads its own disk");
    assert_eq!(agent.run.machine.unwrap().id, sandbox.state("machine-id"));
}

#[tokio::test]
async fn five_processes_on_sqlite() {
    remote_main_job(Cluster::start(None).await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn five_processes_on_postgres() {
    remote_main_job(Cluster::start(Some(&postgres_database().await)).await).await;
}

#[tokio::test]
async fn a_remote_server_records_nothing_until_it_has_the_facts() {
    let (cluster, laptop) = (Cluster::start(None).await, Sandbox::new());
    let admin = &cluster.admin;
    let nameless = StartSessionRequest { topic: true, ..Default::default() };
    assert_eq!(reason(admin.gateway().start_session(nameless.clone()).await), "INVALID_ARGUMENT");

    let (machine, cwd) = (Some(laptop.remote_machine()), laptop.path("work"));
    let agent = Agent::start(admin, StartSessionRequest { machine, cwd, ..nameless }).await;
    let notes = laptop.write("work/notes.txt", "");
    let read = agent.request("read", serde_json::json!({"path": notes}));
    let reply = admin.gateway().decide_tool_call(read).await.unwrap().into_inner();
    assert_eq!(reply.verdict(), Verdict::Unspecified);
    assert!(reply.need_facts.unwrap().paths.contains(&notes));

    let (session_id, message) = (agent.session_id.clone(), create_block(&laptop.dir("shop")));
    let end = EndTurnRequest { session_id, message, ..Default::default() };
    assert!(admin.gateway().end_turn(end).await.unwrap().get_ref().need_facts.is_some());

    assert_eq!(admin.decisions().await, []);
    assert_eq!(admin.inbox().await, []);
    assert_eq!(admin.get_run(&agent.run.id).await.unwrap().last_seq, agent.run.last_seq);
}

async fn remote_main_job(cluster: Cluster) {
    let laptop = Sandbox::new();
    let agent = main_job(&laptop, &cluster.admin, Some(laptop.remote_machine())).await;
    assert!(agent.facts_sent > 0, "only the client can see its disk");
}

pub async fn main_job(disk: &Sandbox, admin: &Client, machine: Option<Machine>) -> Agent {
    let machine_id = machine.clone().unwrap_or_default().id;
    let website = admin.register_as(&disk.dir("website"), "", &machine_id).await;
    let readme = disk.write("shop/README.md", "# Shop\n");
    let secrets = disk.write("shop/.env", "KEY=1\n");
    let person = admin.issue(Role::Member, "dev").await;
    let adapter = Adapter { name: "mine".into(), binary: "mine-work".into(), model: "m1".into() };
    let start = StartSessionRequest {
        topic: true,
        cwd: disk.path("work"),
        adapter: Some(adapter.clone()),
        machine,
        ..Default::default()
    };
    let mut agent = Agent::start(&person.issue(Role::Agent, "").await, start).await;
    assert!(agent.context.contains(&website.checkouts[0].path), "{}", agent.context);

    let outside = agent.read(&readme).await;
    assert_eq!(outside.verdict(), Verdict::Ask, "nothing is the run's project yet");
    person.answer(&outside.gate_id, "deny").await.unwrap();
    assert_eq!(agent.wait(&outside.gate_id).await.verdict(), Verdict::Deny);

    let gate = agent.open_gate(&create_block(&disk.path("shop"))).await;
    assert_eq!(person.next_gate("await-create-project").await.id, gate.id);
    assert_eq!(person.get_run(&agent.run.id).await.unwrap().status(), RunStatus::Waiting);
    let (outcome, answered) =
        tokio::join!(agent.outcome(&gate.id), person.answer(&gate.id, "approve"));
    answered.unwrap();
    assert_eq!((outcome.kind(), outcome.reprompt), (OutcomeKind::RegisteredAndBound, true));
    assert!(outcome.message.contains(&disk.path("shop")), "{outcome:?}");

    assert_eq!(agent.read(&readme).await.verdict(), Verdict::Allow);
    let denied = agent.read(&secrets).await;
    assert_eq!(denied.verdict(), Verdict::Deny);
    assert!(denied.reason.contains("Environment files hold secrets."), "{denied:?}");
    let held = agent.bash("cargo publish").await;
    assert_eq!(held.verdict(), Verdict::Ask);
    person.answer(&held.gate_id, "allow").await.unwrap();
    assert_eq!(agent.wait(&held.gate_id).await.verdict(), Verdict::Allow);

    assert_eq!(agent.end_turn("All done.").await, EndTurnResponse::default());
    let run = agent.end().await;
    assert_eq!((run.status(), run.topic), (RunStatus::Finished, true));
    assert_eq!(run.bound_project_id, outcome.project_id);
    assert_eq!(run.adapters_used["dev"], adapter);

    let record = Vec::from_iter(person.decisions().await.into_iter().map(|decision| {
        let (verdict, stamp) = (decision.verdict(), decision.stamp.unwrap());
        assert_eq!((stamp.adapter.as_ref(), &stamp.run_id), (Some(&adapter), &run.id));
        (verdict, decision.decided_by.unwrap().kind(), stamp.bound_project_id)
    }));
    let shop = outcome.project_id;
    let expected = [
        (Verdict::Deny, ActorKind::Person, String::new()),
        (Verdict::Allow, ActorKind::Rule, shop.clone()),
        (Verdict::Deny, ActorKind::Rule, shop.clone()),
        (Verdict::Allow, ActorKind::Person, shop),
    ];
    assert_eq!(record, expected);
    agent
}
