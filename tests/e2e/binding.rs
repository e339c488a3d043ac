//! The two bind blocks, each outcome, and what a bind records.

use std::fs;

use byleave_proto::v1::*;
use byleave_tests::{Agent, Client, Execute, Sandbox, Server, bind_block, create_block, reason};

fn option_ids(gate: &Gate) -> Vec<&str> {
    let mut ids = Vec::from_iter(gate.options.iter().map(|option| option.id.as_str()));
    ids.sort_unstable();
    ids
}

async fn headless(client: &Client) -> Agent {
    Agent::unattended(client, Attendance::Headless).await
}

#[tokio::test]
async fn each_outcome_is_distinct_and_reprompts() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let shop = sandbox.dir("shop");
    let mut messages = Vec::new();
    let mut expect = async |block: String, answer: Option<&str>, kind: OutcomeKind| {
        let mut agent = Agent::topic(&admin).await;
        let outcome = match answer {
            Some(option) => {
                let gate = agent.open_gate(&block).await;
                admin.answer(&gate.id, option).await.unwrap();
                agent.outcome(&gate.id).await
            }
            None => agent.end_turn(&block).await.outcome.unwrap(),
        };
        assert_eq!((outcome.kind(), outcome.reprompt), (kind, true), "{outcome:?}");
        let run = admin.get_run(&agent.run.id).await.unwrap();
        assert_eq!(
            (run.status(), &run.bound_project_id),
            (RunStatus::Running, &outcome.project_id)
        );
        assert!(!messages.contains(&outcome.message), "{outcome:?}");
        messages.push(outcome.message);
        outcome.project_id
    };

    assert_eq!(expect(bind_block(), None, OutcomeKind::NothingToBindTo).await, "");
    assert_eq!(expect(create_block("shop"), None, OutcomeKind::BadPath).await, "");
    assert_eq!(expect(create_block(&shop), Some("decline"), OutcomeKind::Declined).await, "");
    assert_eq!(admin.projects().await, []);

    let id = expect(create_block(&shop), Some("approve"), OutcomeKind::RegisteredAndBound).await;
    let alias = create_block(&sandbox.link("alias", &shop));
    assert_eq!(expect(alias, Some("approve"), OutcomeKind::AlreadyRegisteredAndBound).await, id);
    assert_eq!(expect(bind_block(), Some(&id), OutcomeKind::Bound).await, id);
    assert_eq!(admin.projects().await.len(), 1);
}

#[tokio::test]
async fn a_bad_path_is_explained_and_the_run_goes_on() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let cases = [
        (String::new(), "empty"),
        ("projects/shop".to_owned(), "absolute"),
        (sandbox.path("nowhere"), "does not exist"),
        (sandbox.write("file.txt", ""), "not a directory"),
    ];
    for (path, why) in cases {
        let request = RegisterProjectRequest { path: path.clone(), ..Default::default() };
        let refusal = admin.registry().register_project(request).await;
        assert!(refusal.as_ref().unwrap_err().message().contains(why), "{refusal:?}");
        assert_eq!(reason(refusal), "BAD_PATH");

        let mut agent = Agent::topic(&admin).await;
        let ended = agent.end_turn(&create_block(&path)).await;
        let outcome = ended.outcome.unwrap();
        assert_eq!((outcome.kind(), outcome.reprompt), (OutcomeKind::BadPath, true));
        assert!(outcome.message.contains(why), "{outcome:?}");
        assert_eq!(ended.gate, None);
        agent.open_gate(&create_block(&sandbox.dir("shop"))).await;
    }
    assert_eq!(admin.projects().await, []);
}

#[tokio::test]
async fn a_directory_that_vanishes_before_the_approval_is_not_registered() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let gate = agent.open_gate(&create_block(&sandbox.dir("shop"))).await;
    fs::remove_dir(sandbox.path("shop")).unwrap();
    admin.answer(&gate.id, "approve").await.unwrap();
    assert_eq!(agent.outcome(&gate.id).await.kind(), OutcomeKind::BadPath);
    assert_eq!(admin.projects().await, []);
}

#[tokio::test]
async fn options_come_from_the_registry_when_shown_and_answered() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let first = admin.register(&sandbox.dir("first")).await;
    let mut agent = Agent::topic(&admin).await;
    let gate = agent.open_gate(&bind_block()).await;
    assert!(option_ids(&gate).contains(&first.id.as_str()));

    let later = admin.register(&sandbox.dir("later")).await;
    let elsewhere = admin.register_as(&sandbox.dir("elsewhere"), "", "another-machine").await;
    let shown = admin.get_gate(&gate.id).await.unwrap();
    assert!(option_ids(&shown).contains(&later.id.as_str()));
    assert!(!option_ids(&shown).contains(&elsewhere.id.as_str()));

    for stale in ["no-such-project", &elsewhere.id] {
        assert_eq!(reason(admin.answer(&gate.id, stale).await), "UNKNOWN_OPTION");
    }
    admin.answer(&gate.id, &later.id).await.unwrap();
    assert_eq!(agent.outcome(&gate.id).await.project_id, later.id);
}

#[tokio::test]
async fn a_bind_is_in_the_control_entries_the_journal_and_the_run() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let gate = agent.open_gate(&create_block(&sandbox.dir("shop"))).await;
    assert_eq!(option_ids(&gate), ["approve", "decline"]);
    assert_eq!(gate.recommended, ["approve"]);
    sandbox.byleave(&["answer", &gate.id, "approve"]).run().await.success();
    let project = agent.outcome(&gate.id).await.project_id;

    let log = sandbox.json(&["log", &agent.run.id]).await;
    for list in ["events", "control"] {
        let entries = log[list].as_array().unwrap();
        let binds = Vec::from_iter(entries.iter().filter(|entry| entry["kind"] == "bind"));
        assert_eq!(binds.len(), 1, "{log}");
        assert_eq!(binds[0]["bind"]["project_id"], project);
    }
    assert_eq!(sandbox.json(&["status"]).await["runs"][0]["bound_project_id"], project);

    let beat = HeartbeatRequest { session_id: agent.session_id.clone(), ..Default::default() };
    let entries = admin.gateway().heartbeat(beat).await.unwrap().into_inner().entries;
    assert_eq!(Vec::from_iter(entries.iter().map(|entry| entry.kind.as_str())), ["bind"]);
}

#[tokio::test]
async fn a_bound_run_cannot_bind_again() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let shop = admin.register(&sandbox.dir("shop")).await;
    let mut agent = Agent::bound(&admin, &shop).await;
    for block in [bind_block(), create_block(&sandbox.dir("other"))] {
        let outcome = agent.end_turn(&block).await.outcome.unwrap();
        assert_eq!(outcome.kind(), OutcomeKind::NothingToBindTo);
    }
    assert_eq!(admin.get_run(&agent.run.id).await.unwrap().bound_project_id, shop.id);
}

#[tokio::test]
async fn a_quoted_block_opens_no_gate() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let block = create_block(&sandbox.dir("shop"));
    let quoted: String = block.lines().map(|line| format!("> {line}\n")).collect();
    assert_eq!(agent.end_turn(&quoted).await, EndTurnResponse::default());
    agent.open_gate(&block.replace('\n', "\r\n")).await;
}

#[tokio::test]
async fn headless_takes_the_recommendation_and_denies_asks() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = headless(&admin).await;
    let outcome = agent.hear(&create_block(&sandbox.dir("shop"))).await;
    assert_eq!(outcome.kind(), OutcomeKind::RegisteredAndBound);
    let bind = admin.events(&agent.run.id).await.into_iter().find_map(|event| match event.body {
        Some(event::Body::Bind(bind)) => bind.by,
        _ => None,
    });
    assert_eq!(bind.unwrap().kind(), ActorKind::Headless);
    assert_eq!(agent.bash("cargo publish").await.verdict(), Verdict::Deny);
    assert_eq!(admin.inbox().await, []);
}

#[tokio::test]
async fn headless_binds_only_when_there_is_one_project() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let only = admin.register(&sandbox.dir("only")).await;
    let outcome = headless(&admin).await.hear(&bind_block()).await;
    assert_eq!((outcome.kind(), outcome.project_id), (OutcomeKind::Bound, only.id));

    admin.register(&sandbox.dir("second")).await;
    let outcome = headless(&admin).await.hear(&bind_block()).await;
    assert_eq!((outcome.kind(), outcome.project_id.as_str()), (OutcomeKind::NameAPath, ""));
}

#[tokio::test]
async fn ending_a_session_is_no_approval() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let gate = agent.open_gate(&create_block(&sandbox.dir("shop"))).await;
    agent.end().await;
    assert_eq!(reason(admin.answer(&gate.id, "approve").await), "GATE_SETTLED");
    assert_eq!(agent.outcome(&gate.id).await.kind(), OutcomeKind::Cancelled);
    assert_eq!(admin.projects().await, []);
}
