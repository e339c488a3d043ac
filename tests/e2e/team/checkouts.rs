//! Whose a machine is, and which of its directories can get a project's allows.

use std::fs;

use byleave_disk as facts;
use byleave_proto::v1::*;
use byleave_tests::{Agent, Cluster, Execute, reason};
use serde_json::json;

use super::person::{Person, declare_remote, rpc, set_project_policy};

const REMOTE: &str = "git@git.example:acme/shop.git";

#[tokio::test]
async fn a_machine_is_its_first_reporters_until_an_admin_releases_it() {
    let cluster = Cluster::start(None).await;
    let admin = Person::new(&cluster.admin, Role::Admin, "root").await;
    let (ann, bo) = (Person::member(&admin, "ann").await, Person::member(&admin, "bo").await);
    let shop = ann.add(&ann.laptop.dir("shop")).await;
    declare_remote(&admin, &shop, REMOTE).await;
    let clone = ann.clone_of(REMOTE, "elsewhere").await;
    let as_bo = async |args: &[&str]| ann.laptop.byleave(args).envs(bo.env()).run().await;

    for args in [
        &["project", "attach", "shop", &clone][..],
        &["project", "add", &clone],
        &["project", "move", "shop", &clone],
    ] {
        let refusal = as_bo(args).await.failure();
        assert!(
            refusal.contains("belongs to ann") && refusal.contains("project release"),
            "{refusal}"
        );
    }
    let topic = StartSessionRequest { topic: true, ..ann.start("") };
    assert_eq!(reason(bo.gateway().start_session(topic).await), "FORBIDDEN");
    assert_eq!(admin.projects().await[0].checkouts, shop.checkouts);

    let release = ["project", "release", &ann.machine_id()];
    bo.byleave(&release).await.failure();
    admin.byleave(&release).await.success();
    Agent::remote(&bo, &ann.laptop).await;
    as_bo(&["project", "attach", "shop", &clone]).await.success();
    let refusal = ann.byleave(&["project", "add", &ann.laptop.dir("blog")]).await.failure();
    assert!(refusal.contains("belongs to bo"), "{refusal}");
}

#[tokio::test]
async fn an_admin_who_sets_up_a_machine_does_not_take_it() {
    let cluster = Cluster::start(None).await;
    let ann = Person::member(&cluster.admin, "ann").await;
    let dir = ann.laptop.dir("shop");
    let shop = cluster.admin.register_as(&dir, "", &ann.machine_id()).await;
    assert_eq!(ann.agent_in(&dir).await.run.bound_project_id, shop.id);
    assert_ne!(ann.add(&ann.laptop.dir("blog")).await.id, shop.id);
}

#[tokio::test]
async fn a_member_attaches_only_a_clone_of_a_declared_remote() {
    let cluster = Cluster::start(None).await;
    let admin = &cluster.admin;
    let (ann, bo) = (Person::member(admin, "ann").await, Person::member(admin, "bo").await);
    let shop = ann.add(&ann.laptop.dir("shop")).await;
    set_project_policy(admin, &shop, json!({"permission": {"bash": {"make *": "allow"}}})).await;
    let (empty, clone) = (bo.laptop.dir("empty"), bo.clone_of(REMOTE, "clone").await);
    let attach = async |dir| bo.byleave(&["project", "attach", "shop", dir]).await;
    let make = async |dir| bo.agent_in(dir).await.bash("make all").await.verdict();

    assert!(attach(&clone).await.failure().contains("no clone of a remote"));
    declare_remote(admin, &shop, REMOTE).await;
    assert!(attach(&empty).await.failure().contains("no clone of a remote"));
    let named = StartSessionRequest { project: shop.id.clone(), ..bo.start("") };
    assert_eq!(reason(bo.gateway().start_session(named).await), "CONFLICT");
    assert_eq!(make(&empty).await, Verdict::Ask);

    attach(&clone).await.success();
    assert_eq!(make(&clone).await, Verdict::Allow);
    bo.laptop
        .byleave(&["project", "attach", "shop", &empty])
        .envs(admin.env())
        .run()
        .await
        .success();
    assert_eq!(make(&empty).await, Verdict::Allow);
}

#[tokio::test]
async fn a_member_moves_a_checkout_only_once_its_folder_is_gone() {
    let cluster = Cluster::start(None).await;
    let ann = Person::member(&cluster.admin, "ann").await;
    let (old, new) = (ann.laptop.dir("shop"), ann.laptop.dir("new"));
    let shop = ann.add(&old).await;
    let relocate = ["project", "move", "shop", &new];
    assert!(ann.byleave(&relocate).await.failure().contains("no clone of a remote"));

    // Saying nothing of the old folder is not saying that it is gone.
    let machine = ann.machine_id();
    let located =
        rpc!(ann, registry.locate_path(LocatePathRequest { path: &new, machine: &machine }));
    let mut facts = Facts::default();
    facts::gather(&located.unwrap().need_facts.unwrap(), &mut facts);
    let moved = rpc!(
        ann,
        registry.move_checkout(MoveCheckoutRequest {
            project: "shop",
            path: &new,
            machine: machine,
            facts: facts
        })
    );
    assert_eq!(moved.unwrap().project, None);

    fs::rename(&old, &new).unwrap();
    ann.byleave(&relocate).await.success();
    assert_eq!(ann.agent_in(&new).await.run.bound_project_id, shop.id);
}
