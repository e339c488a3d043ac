//! What makes a directory a project's, and what a project keeps through its changes.

mod places;
mod unregistered;

use std::fs;

use byleave_domain::prelude::*;
use byleave_proto::v1::*;
use byleave_tests::{Agent, Execute, Sandbox, Server, bind_block, reason};
use serde_json::json;

#[tokio::test]
async fn a_moved_project_keeps_its_id_runs_rules_and_grants() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let project = admin.register(&sandbox.dir("shop-old")).await;
    let rules = sandbox.write("rules.json", r#"{"permission": {"bash": {"make test": "allow"}}}"#);
    sandbox.json(&["policy", "set", &rules, "--project", &project.id]).await;
    let write = async |agent: &mut Agent| {
        agent.decide(agent.request("write", json!({"path": "src/a.rs", "content": ""}))).await
    };
    let mut before = Agent::bound(&admin, &project).await;
    let ask = write(&mut before).await.gate_id;
    sandbox.json(&["answer", &ask, "allow", "--remember", "project"]).await;

    fs::rename(sandbox.path("shop-old"), sandbox.path("shop")).unwrap();
    let moved = sandbox.json(&["project", "move", "shop-old", "../shop"]).await;
    assert_eq!(moved["project"]["checkouts"][0]["path"], sandbox.path("shop"));
    let mut after = Agent::in_dir(&admin, &sandbox.path("shop")).await;
    assert_eq!(after.run.bound_project_id, project.id);
    assert_eq!(after.bash("make test").await.verdict(), Verdict::Allow);
    assert_eq!(write(&mut after).await.verdict(), Verdict::Allow);
    assert!(admin.runs().await.iter().all(|run| run.bound_project_id == project.id));
    assert!(Agent::in_dir(&admin, &sandbox.dir("shop-old")).await.run.topic);
}

#[tokio::test]
async fn a_worktree_is_its_project_and_a_clone_is_not_unless_attached() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let (api, fix) = (sandbox.repository("api").await, sandbox.path("fix"));
    sandbox.git(&api, &["worktree", "add", "-q", &fix]).await;
    let project = admin.register(&fix).await;
    assert_eq!(project.checkouts[0].path, api);
    let rules = sandbox.write("rules.json", r#"{"permission": {"bash": {"make test": "allow"}}}"#);
    sandbox.json(&["policy", "set", &rules, "--project", "api"]).await;
    let mut agent = Agent::in_dir(&admin, &sandbox.dir("fix/src")).await;
    assert_eq!((&agent.run.bound_project_id, &agent.run.dir), (&project.id, &fix));
    assert_eq!(agent.bash("make test").await.verdict(), Verdict::Allow);

    // A copied `.git` file makes no worktree.
    sandbox.write("forged/.git", fs::read(format!("{fix}/.git")).unwrap());
    assert!(Agent::in_dir(&admin, &sandbox.path("forged")).await.run.topic);

    // Each shares its root commit and its origin with the other.
    let [second, third] = ["api-b", "api-c"].map(|name| sandbox.path(name));
    for clone in [&second, &third] {
        sandbox.git(&api, &["clone", "-q", &api, clone]).await;
    }
    assert_ne!(admin.register(&second).await.id, project.id);
    assert!(
        sandbox
            .byleave(&["project", "attach", "api", &second])
            .run()
            .await
            .failure()
            .contains("another project")
    );
    assert!(Agent::in_dir(&admin, &third).await.run.topic);
    sandbox.json(&["project", "attach", "api", &third]).await;
    assert_eq!(
        Agent::in_dir(&admin, &third).await.bash("make test").await.verdict(),
        Verdict::Allow
    );

    let laptop = Sandbox::new();
    let attach = ["project", "attach", "api", &laptop.dir("api"), "--json"];
    let attached = laptop.byleave(&attach).envs(admin.env()).run().await.json();
    assert_eq!(attached["project"]["checkouts"][0]["machine"], laptop.state("machine-id"));
}

#[tokio::test]
async fn worktrees_of_neighbouring_bare_repositories_are_two_projects() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let template = sandbox.repository("template").await;
    for name in ["a", "b"] {
        let (bare, tree) = (sandbox.path(&format!("git/{name}.git")), sandbox.path(name));
        sandbox.git(&template, &["clone", "-q", "--bare", ".", &bare]).await;
        sandbox.git(&bare, &["worktree", "add", "-q", &tree]).await;
        let project = admin.register(&tree).await;
        assert_eq!(project.name, name);
        let run = Agent::in_dir(&admin, &tree).await.run;
        assert_eq!((run.bound_project_id, run.dir), (project.id, tree));
    }
}

#[tokio::test]
async fn a_clone_of_a_declared_remote_attaches_by_itself() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let project = admin.register(&sandbox.dir("api")).await;
    let laptop = Sandbox::new();
    let clone = laptop.repository("work/api").await;
    laptop
        .git(&clone, &["remote", "add", "origin", "https://ann:secret@git.example/acme/api"])
        .await;
    let start = StartSessionRequest {
        cwd: laptop.dir("work/api/src"),
        machine: Some(laptop.remote_machine()),
        ..Default::default()
    };
    assert!(Agent::start(&admin, start.clone()).await.run.topic);

    let remotes = vec!["git@git.example:acme/api.git".to_owned()];
    let declare = SetRemotesRequest { project: project.id.clone(), remotes };
    let member = admin.issue(Role::Member, "bo").await;
    assert_eq!(reason(member.registry().set_remotes(declare).await), "FORBIDDEN");
    sandbox.json(&["project", "remotes", "api", "git@git.example:acme/api.git"]).await;
    assert_eq!(Agent::start(&admin, start).await.run.bound_project_id, project.id);
    assert_eq!(admin.projects().await[0].path_on(&laptop.remote_machine().id), Some(&*clone));
}

#[tokio::test]
async fn an_unregistered_repository_is_offered_first() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let other = admin.register(&sandbox.dir("blog")).await;
    let shop = sandbox.repository("shop").await;
    for machine in [Some(sandbox.remote_machine()), None] {
        let start = StartSessionRequest {
            cwd: sandbox.dir("shop/src"),
            machine: machine.clone(),
            ..Default::default()
        };
        let mut agent = Agent::start(&admin, start).await;
        let gate = agent.open_gate(&bind_block()).await;
        assert_eq!((&*gate.options[0].id, &gate.options[0].detail), ("this-repository", &shop));
        assert_eq!(gate.options[1].id == other.id, machine.is_none());
        admin.answer(&gate.id, "this-repository").await.unwrap();
        assert_eq!(admin.get_run(&agent.run.id).await.unwrap().dir, shop);
    }
}

#[tokio::test]
async fn a_removed_project_keeps_its_history_and_cannot_be_picked() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    admin.register(&sandbox.dir("blog")).await;
    let shop = admin.register(&sandbox.dir("shop")).await;
    Agent::bound(&admin, &shop).await.bash("ls").await;
    let mut agent = Agent::topic(&admin).await;
    let gate = agent.open_gate(&bind_block()).await;

    let remove = RemoveProjectRequest { project: "shop".into(), checkout: None };
    assert_eq!(
        reason(admin.issue(Role::Member, "bo").await.registry().remove_project(remove).await),
        "FORBIDDEN"
    );
    sandbox.json(&["project", "remove", "shop"]).await;
    assert!(admin.answer(&gate.id, &shop.id).await.unwrap_err().message().contains("removed"));
    assert_eq!(admin.inbox().await.len(), 1);
    assert_eq!(admin.get_run(&agent.run.id).await.unwrap().bound_project_id, "");
    assert!(
        sandbox
            .byleave(&["bind", &agent.run.id, &shop.id])
            .run()
            .await
            .failure()
            .contains("was removed")
    );
    assert_eq!(
        sandbox.json(&["decisions", "--project", &shop.id]).await["decisions"][0]["subject"],
        "ls"
    );
    assert_ne!(admin.register(&sandbox.path("shop")).await.id, shop.id);
}

#[tokio::test]
async fn import_reads_the_upstream_file_and_never_writes_it() {
    let sandbox = Sandbox::new();
    let (shop, link) = (sandbox.dir("shop"), sandbox.link("link", "shop"));
    let records =
        json!([{"id": "a", "path": shop}, {"path": link}, {"path": "/gone/away"}, {"id": 3}]);
    let saved = format!("\u{feff}{:#}", json!({"projects": records, "daemonToken": "t"}))
        .replace('\n', "\r\n");
    sandbox.write("home/.the-framework.json", saved);
    let imported = &sandbox.json(&["project", "import"]).await["imports"];
    assert_eq!(
        (&imported[1]["project_id"], &imported[1]["already_existed"]),
        (&imported[0]["project_id"], &json!(true))
    );
    assert!(
        imported[2]["error"].as_str().unwrap().contains("does not exist")
            && imported[3]["error"] != ""
    );
    let bare = sandbox.write("bare.json", json!([{"path": sandbox.dir("blog")}]).to_string());
    sandbox.json(&["project", "import", &bare]).await;
    assert_eq!(sandbox.json(&["project", "list"]).await["projects"].as_array().unwrap().len(), 2);

    let torn = sandbox.write("torn.json", "{\"projects\": [");
    assert!(
        sandbox.byleave(&["project", "import", &torn]).run().await.failure().contains("line 1")
    );
    assert_eq!(fs::read_to_string(torn).unwrap(), "{\"projects\": [");
}

#[tokio::test]
async fn a_bind_leaves_a_session_in_the_worktree_that_it_works_in() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let (shop, linked) = (sandbox.repository("shop").await, sandbox.path("linked"));
    sandbox.git(&shop, &["worktree", "add", "-q", &linked]).await;
    let agent = Agent::in_dir(&admin, &linked).await;
    let project = admin.register(&shop).await;
    assert_eq!(sandbox.json(&["bind", &agent.run.id, &project.id]).await["run"]["dir"], linked);
}
