//! Remembering an approval.

use byleave_proto::v1::{
    Verdict::{Allow, Ask, Deny},
    *,
};
use byleave_tests::{Agent, Execute, Sandbox};
use serde_json::json;

use crate::asks::under;

async fn remember(sandbox: &Sandbox, agent: &mut Agent, command: &str, how: &[&str]) -> String {
    let gate = agent.bash(command).await.gate_id;
    sandbox.byleave(&["answer", &gate, "allow", "--remember"]).args(how).run().await.success()
}

#[tokio::test]
async fn a_grant_for_a_run_lasts_over_turns_and_restarts_and_never_beats_a_deny() {
    let sandbox = Sandbox::new();
    let policy = json!({"permission": {"bash": {"git commit --amend *": "deny"}}});
    let (mut server, admin, mut agent) = under(&sandbox, policy).await;
    let said = remember(&sandbox, &mut agent, "git commit -m 'one\n\ntwo'", &["run"]).await;
    assert!(said.contains("remembered: bash `git commit *`"), "{said}");
    agent.end_turn("Done.").await;
    server.process.kill().await;
    server.restart().await;
    agent.client = byleave_tests::Client::new(&server.url, &admin.token);

    assert_eq!(agent.bash("timeout 45 git commit -m three").await.verdict(), Allow);
    assert_eq!(agent.bash("git commit -m x --amend").await.verdict(), Deny);
    let mut next = Agent::bound(&agent.client, &agent.client.projects().await[0]).await;
    assert_eq!(next.bash("git commit -m four").await.verdict(), Ask);
}

#[tokio::test]
async fn a_grant_for_a_project_reaches_its_owners_runs_there_until_it_is_revoked() {
    let sandbox = Sandbox::new();
    let (_server, admin, mut agent) = under(&sandbox, json!({})).await;
    remember(
        &sandbox,
        &mut agent,
        "KEY=example make ci",
        &["project", "--pattern", "KEY=example make ci *", "--for", "1h"],
    )
    .await;
    let grant = sandbox.json(&["grant", "list", "--project", "shop"]).await["grants"][0].clone();
    assert_eq!(grant["pattern"], "make ci *");
    assert!(grant["expires_at"].is_string());

    let shop = admin.projects().await.remove(0);
    let mut same = Agent::bound(&admin, &shop).await;
    let mut elsewhere = Agent::bound(&admin, &admin.register(&sandbox.dir("blog")).await).await;
    let mut stranger = Agent::bound(&admin.issue(Role::Agent, "other").await, &shop).await;
    assert_eq!(same.bash("make ci").await.verdict(), Allow);
    assert_eq!(same.bash("make clean").await.verdict(), Ask);
    assert_eq!(elsewhere.bash("make ci").await.verdict(), Ask);
    assert_eq!(stranger.bash("make ci").await.verdict(), Ask);

    sandbox.byleave(&["grant", "revoke", grant["id"].as_str().unwrap()]).run().await.success();
    assert_eq!(same.bash("make ci").await.verdict(), Ask);
    assert_eq!(sandbox.json(&["grant", "list"]).await["grants"], json!([]));
}

#[tokio::test]
async fn one_grant_settles_every_open_ask_that_it_covers() {
    let sandbox = Sandbox::new();
    let (_server, admin, mut agent) = under(&sandbox, json!({})).await;
    let mut covered = Vec::new();
    for n in 0..11 {
        covered.push(agent.bash(&format!("cargo test -p crate{n}")).await.gate_id);
    }
    let other = agent.bash("cargo test && cargo publish").await.gate_id;
    remember(&sandbox, &mut agent, "cargo test", &["run"]).await;
    for gate in covered {
        let waited = agent.wait(&gate).await;
        assert_eq!(waited.verdict(), Allow);
        assert!(waited.outcome.unwrap().message.contains("a remembered approval"));
    }
    assert_eq!(admin.inbox().await.into_iter().map(|gate| gate.id).collect::<Vec<_>>(), [other]);
}

#[tokio::test]
async fn what_cannot_be_remembered_is_refused_and_the_ask_stays_open() {
    let sandbox = Sandbox::new();
    let (_server, admin, mut agent) = under(&sandbox, json!({})).await;
    for (command, option) in [("sudo make install", "allow"), ("make", "deny")] {
        let gate = agent.bash(command).await.gate_id;
        let complaint =
            sandbox.byleave(&["answer", &gate, option, "--remember", "run"]).run().await.failure();
        assert!(complaint.contains("remember"), "{complaint}");
    }
    assert_eq!(admin.inbox().await.len(), 2);
}
