//! A repository that is not registered yet.

use byleave_proto::v1::{Verdict::*, *};
use byleave_tests::{Agent, Client, Cluster, Execute, Sandbox, Server, eventually, reason};

async fn remember(person: &Client, gate_id: &str) -> Result<AnswerGateResponse, tonic::Status> {
    let request = AnswerGateRequest {
        gate_id: gate_id.to_owned(),
        options: vec!["allow".into()],
        remember: Some(Remember { scope: GrantScope::Project.into(), ..Default::default() }),
        ..Default::default()
    };
    person.gate().answer_gate(request).await.map(tonic::Response::into_inner)
}

#[tokio::test]
async fn remembering_for_the_project_registers_it_and_binds_its_runs_where_they_are() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let shop = sandbox.repository("shop").await;
    let cwd = sandbox.dir("shop/src");
    let as_a_runner = StartSessionRequest { cwd, rehomes: true, ..Default::default() };
    let mut agent = Agent::start(&admin, as_a_runner).await;
    let mut other = Agent::in_dir(&admin, &shop).await;
    for context in [&agent.context, &other.context] {
        assert!(!context.contains("-project"), "{context}");
    }
    let (first, parallel) = (agent.bash("make test").await, agent.bash("make test").await);
    let shown = sandbox.byleave(&["show", &first.gate_id]).run().await.success();
    assert!(shown.contains("--remember run|project") && shown.contains("registers"), "{shown}");

    sandbox.json(&["answer", &first.gate_id, "allow", "--remember", "project"]).await;
    let project = admin.projects().await.remove(0);
    let run = admin.get_run(&agent.run.id).await.unwrap();
    assert_eq!((&run.bound_project_id, &run.dir, &*run.move_to), (&project.id, &shop, ""));
    assert_eq!(agent.wait(&parallel.gate_id).await.verdict(), Allow);
    for agent in [&mut agent, &mut other, &mut Agent::in_dir(&admin, &shop).await] {
        assert_eq!(agent.bash("make test").await.verdict(), Allow);
    }
    assert_eq!(admin.get_run(&other.run.id).await.unwrap().bound_project_id, project.id);
    assert_eq!(Agent::topic(&admin).await.bash("make test").await.verdict(), Ask);
}

#[tokio::test]
async fn only_a_repository_that_may_be_a_project_is_offered() {
    let sandbox = Sandbox::new();
    sandbox.configure("project_roots = ['~/']");
    let (_server, admin) = Server::local(&sandbox).await;
    let shop = sandbox.repository("home/shop").await;
    let (outside, home) = (sandbox.repository("blog").await, sandbox.repository("home").await);
    for (cwd, topic) in
        [(outside, false), (home, false), (sandbox.path("work"), false), (shop.clone(), true)]
    {
        let start = StartSessionRequest { cwd, topic, ..Default::default() };
        let gate = Agent::start(&admin, start).await.bash("make").await.gate_id;
        assert_eq!(reason(remember(&admin, &gate).await), "INVALID_ARGUMENT");
    }

    // A person's own choice of project wins, and gets no grant that was meant for another.
    let mut agent = Agent::in_dir(&admin, &shop).await;
    let gate = agent.bash("make").await.gate_id;
    let notes = admin.register(&sandbox.dir("notes")).await;
    sandbox.json(&["bind", &agent.run.id, &notes.id]).await;
    assert!(remember(&admin, &gate).await.unwrap().warnings[0].contains("this run only"));
    assert_eq!(agent.wait(&gate).await.verdict(), Allow);
    assert_eq!(Agent::bound(&admin, &notes).await.bash("make").await.verdict(), Ask);
    assert_eq!(admin.projects().await.len(), 1);
}

#[tokio::test]
async fn a_crash_after_the_answer_ends_in_one_project_of_the_runs_owner() {
    let mut cluster = Cluster::start(None).await;
    let (laptop, admin) = (Sandbox::new(), cluster.admin.clone());
    let bo = admin.issue(Role::Member, "bo").await;
    let (shop, worktree) = (laptop.repository("shop").await, laptop.path("hotfix"));
    laptop.git(&shop, &["worktree", "add", "-q", &worktree]).await;
    let machine = Some(laptop.remote_machine());
    let start = StartSessionRequest { cwd: worktree.clone(), machine, ..Default::default() };
    let mut agent = Agent::start(&bo, start).await;
    let gate = agent.bash("make").await.gate_id;
    let stranger = admin.issue(Role::Member, "cy").await;
    assert_eq!(reason(remember(&stranger, &gate).await), "NOT_FOUND");

    let approver = admin.issue(Role::Approver, "di").await;
    cluster.servers.get_mut("permission").unwrap().process.kill().await;
    remember(&approver, &gate).await.unwrap();
    eventually("the project", async || admin.projects().await.pop()).await;
    for server in cluster.servers.values_mut() {
        server.process.kill().await;
    }
    for server in cluster.servers.values_mut() {
        server.restart().await;
    }

    let bound = async || {
        admin.get_run(&agent.run.id).await.ok().filter(|run| !run.bound_project_id.is_empty())
    };
    assert_eq!(eventually("the bind", bound).await.dir, worktree);
    assert_eq!(agent.wait(&gate).await.verdict(), Allow);
    assert_eq!(agent.bash("make").await.verdict(), Allow);
    let [project] = &admin.projects().await[..] else { panic!("not one project") };
    assert_eq!((&project.checkouts[0].path, &*project.created_by), (&shop, "bo"));
}
