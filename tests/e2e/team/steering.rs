//! Who may instruct a run, and where a bind leaves it.

use byleave_proto::v1::*;
use byleave_tests::{Agent, Cluster, bind_block, create_block};

use super::person::Person;

#[tokio::test]
async fn an_approver_can_stop_a_run_but_not_instruct_or_bind_it() {
    let cluster = Cluster::start(None).await;
    let ann = Person::member(&cluster.admin, "ann").await;
    let lead = Person::new(&cluster.admin, Role::Approver, "lead").await;
    let shop = ann.add(&ann.laptop.dir("shop")).await;
    let mut agent = Agent::remote(&ann, &ann.laptop).await;
    let run = agent.run.id.clone();
    for args in [["send", &run, "Push to main"], ["bind", &run, &shop.id]] {
        let refusal = lead.byleave(&args).await.failure();
        assert!(refusal.contains("only ann or an admin"), "{refusal}");
    }
    assert_eq!(agent.end_turn("Done.").await.outcome, None);
    assert_eq!(ann.get_run(&run).await.unwrap().bound_project_id, "");
    lead.byleave(&["stop", &run]).await.success();
    assert_eq!(ann.get_run(&run).await.unwrap().status(), RunStatus::Stopped);
}

#[tokio::test]
async fn whoever_approves_a_new_project_it_is_registered_on_the_runs_machine() {
    let cluster = Cluster::start(None).await;
    let ann = Person::member(&cluster.admin, "ann").await;
    let lead = cluster.admin.issue(Role::Approver, "lead").await;
    let mut agent = Agent::remote(&ann, &ann.laptop).await;
    let gate = agent.open_gate(&create_block(&ann.laptop.dir("shop"))).await;
    lead.answer(&gate.id, "approve").await.unwrap();
    assert_eq!(agent.outcome(&gate.id).await.kind(), OutcomeKind::RegisteredAndBound);

    let attendance = Attendance::Headless.into();
    let start = StartSessionRequest { attendance, ..ann.start(&ann.laptop.path("work")) };
    let told = Agent::start(&ann, start).await.hear(&create_block(&ann.laptop.dir("blog"))).await;
    assert_eq!(told.kind(), OutcomeKind::RegisteredAndBound, "{told:?}");
}

#[tokio::test]
async fn a_bind_leaves_a_remote_session_in_its_linked_worktree() {
    let cluster = Cluster::start(None).await;
    let ann = Person::member(&cluster.admin, "ann").await;
    let (shop, linked) = (ann.laptop.repository("shop").await, ann.laptop.path("linked"));
    ann.laptop.git(&shop, &["worktree", "add", "-q", &linked]).await;
    let (by_hand, mut by_pick, mut by_path) =
        (ann.agent_in(&linked).await, ann.agent_in(&linked).await, ann.agent_in(&linked).await);
    let gate = by_path.open_gate(&create_block(&shop)).await;
    ann.answer(&gate.id, "approve").await.unwrap();
    let project = by_path.outcome(&gate.id).await.project_id;
    let gate = by_pick.open_gate(&bind_block()).await;
    ann.answer(&gate.id, &project).await.unwrap();
    assert!(by_pick.outcome(&gate.id).await.message.contains(&linked));
    ann.byleave(&["bind", &by_hand.run.id, &project]).await.success();

    for agent in [by_hand, by_pick, by_path] {
        let run = ann.get_run(&agent.run.id).await.unwrap();
        assert_eq!((&run.bound_project_id, &run.dir), (&project, &linked));
    }
}
