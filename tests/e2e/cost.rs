//! Tokens are counted once as a turn goes, and are priced.

use byleave_domain::prelude::*;
use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Execute, Model, RealHost, Sandbox, Server, Signal, Step, eventually,
};
use serde_json::json;

const REPLY_TOKENS: u64 = Model::INPUT_TOKENS + Model::OUTPUT_TOKENS + Model::CACHED_TOKENS;

const POLICY: &str = r#"{"permission": {"*": "allow", "bash": {"*": "allow", "touch *": "ask"}}}"#;

/// The tokens and cost of all runs, which the sums by day must repeat.
async fn used(admin: &Client) -> (u64, u64) {
    let runs: byleave_domain::records::Spend = admin.runs().await.iter().map(Run::spend).sum();
    let days = admin.session().list_usage(ListUsageRequest::default()).await.unwrap().into_inner();
    assert_eq!(runs, days.rows.iter().map(UsageRow::spend).sum());
    assert_eq!(runs.unpriced_tokens, 0, "{days:#?}");
    (runs.tokens.total(), runs.cost_micros)
}

/// `reply_micros` is what one reply costs at the model's list price.
async fn an_interrupted_turn_and_its_resumes_count_once(host: RealHost, reply_micros: u64) {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    admin.set_policy(POLICY).await;
    let done = Step::Say("Done.".into());
    let steps = [host.bash("ls"), host.bash("ls -a"), host.bash("touch a"), done.clone(), done];
    let model = Model::start(steps).await;
    host.set_up(&sandbox, &model);
    let replies = |count: u64| (count * REPLY_TOKENS, count * reply_micros);

    let run = host.run(&sandbox, &model, &["Go"]).start();
    admin.next_gate("ask").await;
    // A host may write the reply that makes a call only after the call's hook has started.
    let during = used(&admin).await;
    assert!([replies(2), replies(3)].contains(&during), "{during:?}");
    run.signal(Signal::Interrupt);
    run.finish().await.failure();
    assert_eq!(used(&admin).await, replies(3));

    let run = admin.runs().await.remove(0);
    host.run(&sandbox, &model, &["--resume", &run.id]).run().await.success();
    assert_eq!(used(&admin).await, replies(4));

    // Outside the runner, the same conversation is another run.
    sandbox.json(&["install", host.profile()]).await;
    let mut by_hand = host.by_hand(&sandbox, &model, "Go on");
    if host == RealHost::Codex {
        by_hand = host.by_hand(&sandbox, &model, "resume");
        by_hand.args([&run.sessions[0].host_session_id, "Go on"]);
    } else {
        by_hand.args(["--resume", &run.sessions[0].host_session_id]);
    }
    by_hand.run().await.success();
    assert_eq!((admin.runs().await.len(), model.requests().len()), (2, 5));
    assert_eq!(used(&admin).await, replies(5));
}

#[tokio::test]
#[ignore = "needs the host: run tests/full.sh"]
async fn on_claude_code_an_interrupted_turn_and_its_resumes_count_once() {
    an_interrupted_turn_and_its_resumes_count_once(RealHost::Claude, 100 * 4 + 10 * 20 + 4).await;
}

#[tokio::test]
#[ignore = "needs the host: run tests/full.sh"]
async fn on_codex_an_interrupted_turn_and_its_resumes_count_once() {
    an_interrupted_turn_and_its_resumes_count_once(RealHost::Codex, 100 * 5 + 10 * 30 + 10).await;
}

#[tokio::test]
#[ignore = "needs the host: run tests/full.sh"]
async fn a_persons_session_that_is_ended_mid_turn_counts_its_subagent_by_model() {
    let (sandbox, host) = (Sandbox::new(), RealHost::Claude);
    let (_server, admin) = Server::local(&sandbox).await;
    admin.set_policy(POLICY).await;
    let task = json!({"description": "Look", "prompt": "Look", "model": "haiku", "run_in_background": false});
    let steps = [Step::Call("Agent", task), Step::Say("Nothing.".into()), host.bash("touch a")];
    let model = Model::start(steps).await;
    host.set_up(&sandbox, &model);
    sandbox.json(&["install", host.profile()]).await;
    let session = host.by_hand(&sandbox, &model, "Go").start();
    admin.next_gate("ask").await;
    session.signal(Signal::Term);
    session.finish().await;

    let sums = async || sandbox.json(&["usage", "--by", "model"]).await;
    let is_whole = |sums: &serde_json::Value| sums["total"]["input_tokens"] == 300;
    let sums = eventually("all three replies", async || Some(sums().await).filter(is_whole)).await;
    let rows = sums["usage"].as_array().unwrap().iter();
    let rows = rows.map(|row| format!("{} {}", row["model"], row["cost_micros"]));
    assert_eq!(Vec::from_iter(rows), [r#""claude-haiku-5-5" 16"#, r#""claude-opus-5-6" 1208"#]);
}

#[tokio::test]
async fn a_clients_own_reports_are_priced_and_a_model_without_a_price_is_not_free() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let shown = async |args: &[&str]| sandbox.byleave(args).run().await.success();
    let mut call = async |totals: &[(&str, u64)]| {
        let total = |&(model, input_tokens): &(&str, u64)| ModelUsage {
            model: model.into(),
            tokens: Some(Usage { input_tokens, ..Usage::default() }),
            cost_micros: 0,
        };
        let report =
            UsageReport { models: totals.iter().map(total).collect(), ..Default::default() };
        let request = agent.request("todo", json!({}));
        agent.decide(DecideToolCallRequest { usage_report: Some(report), ..request }).await;
    };

    call(&[("ours", 1_000_000)]).await;
    assert!(shown(&["status"]).await.contains("no price"));
    let prices = sandbox.write("prices.csv", "model,input,output\r\nOurs,2,8\r\ngpt-5.5,1,1\r\n");
    assert_eq!(sandbox.json(&["price", "load", &prices]).await["set"], 2);
    call(&[("ours", 1_500_000), ("gpt-5.5", 1_000_000)]).await;
    shown(&["price", "remove", "gpt-5.5"]).await;
    call(&[("ours", 1_500_000), ("gpt-5.5", 2_000_000)]).await;

    shown(&["price", "set", "ours", "--input", "2", "--output", "8"]).await;
    let trail = shown(&["audit", "--changes"]).await;
    let counts = ["price-set", "price-removed"].map(|kind| trail.matches(kind).count());
    assert_eq!(counts, [2, 1], "a price that is set as it was is no change: {trail}");

    let csv = shown(&["usage", "--by", "model", "--csv"]).await;
    let rows = [
        ",,,,1500000,0,0,0,1500000,ours,1.000000,1000000",
        ",,,,2000000,0,0,0,2000000,gpt-5.5,6.000000,0",
    ];
    assert!(csv.lines().count() == 3 && rows.iter().all(|row| csv.contains(row)), "{csv}");
    let table = shown(&["usage", "--by", "person,account"]).await;
    assert!(table.contains("~$7.00+") && table.contains("1000000 tokens have no price"), "{table}");
    assert!(shown(&["status"]).await.contains("~$7.00+"));

    let listed = shown(&["price", "list", "--csv"]).await;
    assert!(
        listed.contains("ours,2,8,2,2,admin") && listed.contains("gpt-5.5,5,30,0.5,5,built-in")
    );
    sandbox.json(&["price", "load", &sandbox.write("all.csv", listed)]).await;
    let wrong =
        sandbox.byleave(&["price", "set", "ours", "--input", "NaN", "--output", "1"]).run().await;
    assert!(wrong.failure().contains("must be from 0 to"));
}
