//! Nothing that a member does to the registry or to a bind sheds a project's denies.

use std::fs;

use byleave_proto::v1::{
    Verdict::{Allow, Ask, Deny},
    *,
};
use byleave_tests::{Agent, Cluster, Execute, HostSession, create_block, permission};
use serde_json::json;

use super::person::{Person, declare_remote, set_project_policy};

const REMOTE: &str = "git@git.example:acme/shop.git";

/// A member's project, for which an admin has set a deny of a command, one of a path and an allow.
struct Shop {
    cluster: Cluster,
    ann: Person,
    project: Project,
    dir: String,
}

impl Shop {
    async fn new() -> Self {
        let cluster = Cluster::start(None).await;
        let ann = Person::member(&cluster.admin, "ann").await;
        ann.laptop.write("shop/src/prices.csv", "kite,7\n");
        let dir = ann.laptop.repository("shop").await;
        let project = ann.add(&dir).await;
        let rules = json!({
            "bash": {"make deploy": "deny", "make test": "allow"},
            "path": {"./src/prices.csv": "deny"},
        });
        set_project_policy(&cluster.admin, &project, json!({"permission": rules})).await;
        Self { cluster, ann, project, dir }
    }

    /// The project's denies hold for the agent, and its allows do not.
    async fn assert_inherited_by(&self, agent: &mut Agent) {
        let denied = agent.bash("make deploy").await;
        assert_eq!(denied.verdict(), Deny, "{denied:?}");
        assert!(denied.reason.contains(&self.project.id), "{denied:?}");
        assert_eq!(agent.read(&format!("{}/src/prices.csv", self.dir)).await.verdict(), Deny);
        assert_eq!(agent.bash("make test").await.verdict(), Ask);
    }

    async fn as_admin(&self, args: &[&str]) {
        self.ann.laptop.byleave(args).envs(self.cluster.admin.env()).run().await.success();
    }
}

#[tokio::test]
async fn they_hold_after_removing_and_registering_again_until_an_admin_removes_it() {
    let shop = Shop::new().await;
    let Shop { ann, dir, .. } = &shop;
    ann.byleave(&["project", "remove", &shop.project.id]).await.success();
    shop.assert_inherited_by(&mut ann.agent_in(dir).await).await;
    assert_ne!(ann.add(dir).await.id, shop.project.id);
    shop.assert_inherited_by(&mut ann.agent_in(dir).await).await;
    let checked =
        ann.laptop.byleave(&["check", "make deploy"]).envs(ann.env()).current_dir(dir).run().await;
    assert!(checked.success().starts_with("deny"));

    shop.as_admin(&["project", "remove", &shop.project.id]).await;
    assert_eq!(ann.agent_in(dir).await.bash("make deploy").await.verdict(), Ask);
}

#[tokio::test]
async fn they_hold_in_a_subdirectory_or_worktree_that_is_registered_by_itself() {
    let shop = Shop::new().await;
    let (ann, src) = (&shop.ann, format!("{}/src", shop.dir));
    let inner = ann.add(&src).await;
    let mut agent = ann.agent_in(&src).await;
    assert_eq!(agent.run.bound_project_id, inner.id);
    shop.assert_inherited_by(&mut agent).await;
    let named = StartSessionRequest { project: inner.id, ..ann.start(&src) };
    shop.assert_inherited_by(&mut Agent::start(ann, named).await).await;

    let linked = ann.laptop.path("linked");
    ann.laptop.git(&shop.dir, &["worktree", "add", "-q", &linked]).await;
    let mut agent = ann.agent_in(&format!("{linked}/src")).await;
    assert_eq!(agent.read("prices.csv").await.verdict(), Deny);
}

#[tokio::test]
async fn they_hold_after_binding_elsewhere_unless_an_admin_binds() {
    let shop = Shop::new().await;
    let ann = &shop.ann;
    let [blog, wiki] =
        [ann.add(&ann.laptop.dir("blog")).await, ann.add(&ann.laptop.dir("wiki")).await];
    set_project_policy(
        &shop.cluster.admin,
        &blog,
        json!({"permission": {"bash": {"make deploy": "allow"}}}),
    )
    .await;
    let mut agent = ann.agent_in(&shop.dir).await;
    assert_eq!(agent.bash("make test").await.verdict(), Allow);
    for project in [&wiki, &blog] {
        ann.byleave(&["bind", &agent.run.id, &project.id]).await.success();
        shop.assert_inherited_by(&mut agent).await;
    }
    shop.as_admin(&["bind", &agent.run.id, &wiki.id]).await;
    assert_eq!(agent.bash("make deploy").await.verdict(), Ask);
}

#[tokio::test]
async fn they_hold_in_a_conversation_that_is_resumed_inside() {
    let shop = Shop::new().await;
    let (ann, agent) = (&shop.ann, shop.cluster.admin.issue(Role::Agent, "ann").await);
    let mut host = HostSession::new(&ann.laptop, &ann.laptop.dir("elsewhere"));
    let reply = async |host: &HostSession<'_>, payload| {
        host.hook().envs(agent.env()).start_with(payload).finish().await.json()
    };
    reply(&host, host.payload("SessionStart", json!({}))).await;
    reply(&host, host.payload("SessionEnd", json!({}))).await;
    host.cwd.clone_from(&shop.dir);
    reply(&host, host.payload("SessionStart-resume", json!({}))).await;
    let denied = reply(&host, host.bash("make deploy")).await;
    assert_eq!(permission(&denied).0, "deny");
    assert!(permission(&denied).1.contains("make deploy"), "{denied}");
}

#[tokio::test]
async fn they_hold_in_a_topic_that_starts_inside_and_after_its_bind() {
    let shop = Shop::new().await;
    let ann = &shop.ann;
    let topic = StartSessionRequest { topic: true, ..ann.start(&format!("{}/src", shop.dir)) };
    let mut agent = Agent::start(ann, topic).await;
    shop.assert_inherited_by(&mut agent).await;
    let gate = agent.open_gate(&create_block(&ann.laptop.dir("blog"))).await;
    ann.answer(&gate.id, "approve").await.unwrap();
    assert_eq!(agent.outcome(&gate.id).await.kind(), OutcomeKind::RegisteredAndBound);
    shop.assert_inherited_by(&mut agent).await;
}

#[tokio::test]
async fn they_hold_when_a_topic_binds_to_a_subdirectory() {
    let shop = Shop::new().await;
    let (ann, src) = (&shop.ann, format!("{}/src", shop.dir));
    let mut by_gate = Agent::remote(ann, &ann.laptop).await;
    let gate = by_gate.open_gate(&create_block(&src)).await;
    ann.answer(&gate.id, "approve").await.unwrap();
    let inner = by_gate.outcome(&gate.id).await.project_id;
    shop.assert_inherited_by(&mut by_gate).await;

    let mut by_hand = Agent::remote(ann, &ann.laptop).await;
    ann.byleave(&["bind", &by_hand.run.id, &inner]).await.success();
    shop.assert_inherited_by(&mut by_hand).await;
}

#[tokio::test]
async fn they_hold_for_a_session_that_starts_inside_and_names_another_project() {
    let shop = Shop::new().await;
    let ann = &shop.ann;
    let project = ann.add(&ann.laptop.dir("blog")).await.id;
    let start = StartSessionRequest { project, ..ann.start(&shop.dir) };
    shop.assert_inherited_by(&mut Agent::start(ann, start).await).await;
}

#[tokio::test]
async fn they_hold_in_a_folder_that_comes_back_after_its_checkout_was_moved() {
    let shop = Shop::new().await;
    let (ann, away) = (&shop.ann, shop.ann.laptop.path("away"));
    fs::rename(&shop.dir, &away).unwrap();
    ann.byleave(&["project", "move", &shop.project.id, &ann.laptop.dir("empty")]).await.success();
    fs::rename(&away, &shop.dir).unwrap();
    shop.assert_inherited_by(&mut ann.agent_in(&shop.dir).await).await;
}

#[tokio::test]
async fn they_hold_in_any_clone_of_a_declared_remote() {
    let shop = Shop::new().await;
    let ann = &shop.ann;
    let early = ann.clone_of(REMOTE, "early").await;
    ann.add(&early).await;
    declare_remote(&shop.cluster.admin, &shop.project, REMOTE).await;
    assert_eq!(ann.agent_in(&early).await.bash("make deploy").await.verdict(), Deny);

    // Removing the project would take its remotes with it.
    ann.byleave(&["project", "remove", &shop.project.id]).await.failure();
    let late = ann.clone_of(REMOTE, "late").await;
    assert_eq!(ann.agent_in(&late).await.bash("make deploy").await.verdict(), Deny);
}
