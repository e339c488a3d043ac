//! Budgets: what they hold, who may raise them, and how a run goes on.

use std::fs;

use byleave_domain::prelude::*;
use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Execute, HostSession, Model, RealHost, Sandbox, Server, Step, permission,
    postgres_database, reason,
};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::notifications::Receiver;

/// What the scripted model reports for each reply.
const REPLY: u64 = Model::INPUT_TOKENS + Model::OUTPUT_TOKENS + Model::CACHED_TOKENS;

const POLICY: &str = r#"{"permission": {"bash": {"*": "allow", "rm *": "deny"}}}"#;

/// A tool call, from an agent that has used this many tokens so far of a model with no price.
pub async fn call_after(agent: &Agent, input_tokens: u64) -> DecideToolCallResponse {
    let tokens = Some(Usage { input_tokens, ..Usage::default() });
    let models = vec![ModelUsage { model: "homemade".into(), tokens, ..Default::default() }];
    let usage_report = Some(UsageReport { models, ..Default::default() });
    let request = agent.request("bash", json!({"command": "true"}));
    agent.clone().decide(DecideToolCallRequest { usage_report, ..request }).await
}

async fn answer(
    client: &Client,
    gate_id: &str,
    option: &str,
    reason: &str,
) -> Result<(), tonic::Status> {
    let (gate_id, options, reason) = (gate_id.into(), vec![option.into()], reason.into());
    let request = AnswerGateRequest { gate_id, options, reason, ..Default::default() };
    client.gate().answer_gate(request).await.map(drop)
}

async fn set(client: &Client, limit: u64) -> Budget {
    let request = SetBudgetRequest { unit: BudgetUnit::Tokens.into(), limit, ..Default::default() };
    client.session().set_budget(request).await.unwrap().into_inner().budget.unwrap()
}

async fn a_teams_budget(receiver: &Receiver, [one, other]: [&Client; 2]) {
    one.set_policy(POLICY).await;
    let (ada, bob) =
        (one.issue(Role::Member, "ada").await, other.issue(Role::Approver, "bob").await);
    let agents = join_all([&ada, &bob, &ada, &bob].map(Agent::topic)).await;
    let [adas, bobs] = [&agents[0], &agents[1]];
    call_after(adas, 50).await;
    let budget = set(one, 1000).await;
    assert_eq!((budget.used, budget.period()), (50, BudgetPeriod::Day), "the day so far counts");

    // Racing runs lose no count, and warn once between them.
    for total in [100, 150, 200, 210] {
        for decided in join_all(agents.iter().map(|agent| call_after(agent, total))).await {
            assert_eq!(decided.verdict(), Verdict::Allow);
        }
    }
    let run = other.get_run(&adas.run.id).await.unwrap();
    assert_eq!(run.budgets[0].used, 840);
    assert!(run.activity_line(0).contains("budget at 84%"));

    // One run uses it up, and it holds a run that is new, at the other replica.
    let held = call_after(adas, 400).await;
    let newcomer = Agent::topic(&bob).await;
    let also_held = call_after(&newcomer, 0).await;
    assert_eq!([held.verdict(), also_held.verdict()], [Verdict::Ask; 2]);

    // A member's own budget is another one, and the admin's is not theirs to change.
    let own = set(&ada, 1_000_000).await;
    assert!(own.id != budget.id && own.owner == "ada");
    for person in [&ada, &bob] {
        assert_eq!(reason(answer(person, &held.gate_id, "raise", "").await), "FORBIDDEN");
        let remove = RemoveBudgetRequest { budget_id: budget.id.clone() };
        assert_eq!(reason(person.session().remove_budget(remove).await), "FORBIDDEN");
    }
    let options = vec!["raise".to_owned()];
    let in_dialog =
        ReportDialogRequest { gate_id: held.gate_id.clone(), options, ..Default::default() };
    assert!(ada.gateway().report_dialog(in_dialog).await.is_err());
    assert_eq!(reason(answer(one, &held.gate_id, "raise-by", "lots").await), "INVALID_ARGUMENT");

    // One raise, however often it is sent, frees both. It allows no call by itself.
    for admin in [one, other] {
        answer(admin, &held.gate_id, "raise-by", "0.3k").await.unwrap();
    }
    for (agent, gate_id) in [(adas, &held.gate_id), (&newcomer, &also_held.gate_id)] {
        let waited = agent.wait(gate_id).await;
        assert_eq!((waited.verdict(), waited.repeat_call), (Verdict::Deny, true));
    }
    assert_eq!(call_after(adas, 699).await.verdict(), Verdict::Allow);
    let held = call_after(bobs, 211).await;
    assert!(held.reason.contains("1,330 tokens of 1,330 tokens"), "{}", held.reason);
    answer(&bob, &held.gate_id, "stop", "").await.unwrap();
    bobs.wait(&held.gate_id).await;
    assert_eq!(one.get_run(&bobs.run.id).await.unwrap().status(), RunStatus::Stopped);

    other.session().remove_budget(RemoveBudgetRequest { budget_id: budget.id }).await.unwrap();
    assert_eq!(call_after(adas, 699).await.verdict(), Verdict::Allow);
    let request = ListAuditRequest { text: "budget".into(), ..Default::default() };
    let entries = one.gateway().list_audit(request).await.unwrap().into_inner().entries;
    let changes = Vec::from_iter(entries.iter().rev().map(|it| (it.kind(), it.actor == "ada")));
    use AuditKind::{BudgetRaised, BudgetRemoved, BudgetSet};
    assert_eq!(
        changes,
        [(BudgetSet, false), (BudgetSet, true), (BudgetRaised, false), (BudgetRemoved, false)]
    );

    let warnings = receiver.wait_for("warned", 1).await;
    let said: Value = serde_json::from_str(&warnings[0].1).unwrap();
    assert!(
        said["text"].as_str().unwrap().contains("1,000 tokens a day for all work is at 8"),
        "{said}"
    );
    assert_eq!(warnings.len(), 1);
}

async fn receiver() -> (Receiver, String) {
    let (receiver, settings) = Receiver::start(&[("warned", "json")]).await;
    (receiver, settings + "events = ['budget.warning']")
}

#[tokio::test]
async fn a_teams_budget_holds_every_run_until_an_admin_raises_it() {
    let (sandbox, (receiver, settings)) = (Sandbox::new(), receiver().await);
    sandbox.configure(&settings);
    let (_server, admin) = Server::local(&sandbox).await;
    Box::pin(a_teams_budget(&receiver, [&admin, &admin])).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn a_teams_budget_holds_across_replicas() {
    let (database, (receiver, settings)) = (postgres_database().await, receiver().await);
    let (homes, mut replicas) = ([Sandbox::new(), Sandbox::new()], Vec::new());
    for home in &homes {
        home.configure(&settings);
        let server = Server::start(home.byleave(&["serve", "--database", &database])).await;
        replicas.push((Client::new(&server.url, &home.state("tokens/admin")), server));
    }
    Box::pin(a_teams_budget(&receiver, [&replicas[0].0, &replicas[1].0])).await;
}

#[tokio::test]
async fn no_way_out_of_the_policy_leads_past_a_budget_and_no_raise_past_the_policy() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let byleave = async |args: &str| sandbox.byleave(&Vec::from_iter(args.split(' '))).run().await;
    admin.set_policy(POLICY).await;
    let (shop, other) = (sandbox.dir("shop"), sandbox.dir("other"));
    let project = admin.register(&shop).await;
    admin.register(&other).await;
    let mut agent = Agent::bound(&admin, &project).await;
    assert_eq!(agent.bash("byleave budget set --usd 99").await.verdict(), Verdict::Deny);
    call_after(&agent, 100_000).await;
    for wrong in ["set", "set --usd 0", "set --usd 1,5", "set --usd 1 --tokens 1", "remove gone"] {
        assert!(!byleave(&format!("budget {wrong}")).await.status.success(), "{wrong}");
    }
    byleave("budget set --project shop --usd 1 --per month").await.success();
    let listed = byleave("budget list").await.success();
    assert!(
        listed.contains("150%: $1.50 of $1.00, counting 100,000 tokens with no price"),
        "{listed}"
    );
    assert!(byleave("status").await.success().contains("budget used up"));
    assert_eq!(call_after(&Agent::in_dir(&admin, &other).await, 1).await.verdict(), Verdict::Allow);

    let session = HostSession::new(&sandbox, &shop);
    for way_out in ["pause 10m", "policy monitor on"] {
        byleave(way_out).await.success();
    }
    let unanswered = session.fire(session.bash("true"));
    let gate_id = admin.next_gate("budget").await.id;
    admin.gateway().withdraw(WithdrawRequest { gate_id, reason: String::new() }).await.unwrap();
    assert_eq!(permission(&unanswered.finish().await.json()).0, "deny");
    let logged = admin.decisions().await.pop().unwrap();
    assert!(logged.verdict() == Verdict::Deny && logged.reason.contains("budget"), "{logged:?}");
    for way_back in ["pause --off", "policy monitor off"] {
        byleave(way_back).await.success();
    }

    let held = ["true", "rm notes"].map(|command| session.fire(session.bash(command)));
    let both = async || Some(admin.inbox().await).filter(|gates| gates.len() == 2);
    let card = byleave_tests::eventually("two cards", both).await.remove(0);
    let shown = byleave(&format!("show {}", card.id)).await.success();
    assert!(
        shown.contains("Allow $0.50 more  Raises it to $2.00 for the rest of the month"),
        "{shown}"
    );
    byleave("budget set --project shop --usd 5 --per month").await.success();
    for (hook, verdict) in held.into_iter().zip(["allow", "deny"]) {
        assert_eq!(permission(&hook.finish().await.json()).0, verdict);
    }
}

/// A model that makes `calls` tool calls in one turn, each of which adds a line to `log`.
async fn runaway(host: RealHost, sandbox: &Sandbox, calls: usize) -> Model {
    let steps = (1..=calls).map(|step| host.bash(&format!("echo {step} >> log")));
    let model = Model::start(steps.chain([Step::Say("All done.".into())])).await;
    host.set_up(sandbox, &model);
    model
}

async fn log(admin: &Client) -> Vec<usize> {
    let log = fs::read_to_string(format!("{}/log", admin.runs().await[0].dir)).unwrap_or_default();
    log.lines().map(|line| line.parse().unwrap()).collect()
}

async fn a_runaway_turn_is_held_and_goes_on_when_raised(host: RealHost) {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    admin.set_policy(POLICY).await;
    let model = runaway(host, &sandbox, 7).await;
    sandbox.json(&["budget", "set", "--per", "run", "--tokens", &(3 * REPLY).to_string()]).await;
    let run = host.run(&sandbox, &model, &["--topic", "Count"]).start();

    // The third reply uses it up. Its own call is held, or at the latest the next.
    let card = admin.next_gate("budget").await;
    let replies = model.requests().len();
    println!("{host:?} was held at call {replies}");
    assert!((3..=4).contains(&replies), "held at call {replies}");
    assert_eq!(log(&admin).await, Vec::from_iter(1..replies));

    sandbox.json(&["answer", &card.id, "raise-by", "--reason", "10k"]).await;
    assert!(run.finish().await.success().contains("All done."));
    assert_eq!(log(&admin).await, Vec::from_iter(1..=7), "the held call ran, and once");
    assert_eq!(admin.runs().await[0].tokens.unwrap().total(), 8 * REPLY);
}

#[tokio::test]
#[ignore = "needs the host: run tests/full.sh"]
async fn claude_code_is_held_in_a_runaway_turn() {
    a_runaway_turn_is_held_and_goes_on_when_raised(RealHost::Claude).await;
}

#[tokio::test]
#[ignore = "needs the host: run tests/full.sh"]
async fn codex_is_held_in_a_runaway_turn() {
    a_runaway_turn_is_held_and_goes_on_when_raised(RealHost::Codex).await;
}

#[tokio::test]
#[ignore = "needs the host: run tests/full.sh"]
async fn a_headless_run_pauses_and_its_card_moves_it_to_another_account() {
    let (sandbox, host) = (Sandbox::new(), RealHost::Codex);
    let model = runaway(host, &sandbox, 12).await;
    let mut accounts = String::new();
    for name in ["work", "spare"] {
        let dir = host.sign_in(&sandbox, name, &model);
        accounts += &format!("[account.{name}]\nhost = 'codex'\nconfig_dir = '{dir}'\n");
    }
    sandbox.configure(&accounts);
    let (_server, admin) = Server::local(&sandbox).await;
    admin.set_policy(POLICY).await;
    sandbox
        .json(&["budget", "set", "--account", "work", "--tokens", &(2 * REPLY).to_string()])
        .await;

    let args = ["--topic", "--headless", "--account", "work", "Count to twelve"];
    let paused = host.run(&sandbox, &model, &args).run().await.failure();
    assert!(paused.contains("account work is used up") && paused.contains("--resume"), "{paused}");
    let (run, ran) = (admin.runs().await.remove(0), log(&admin).await);
    assert!(run.status() == RunStatus::Paused && ran.len() <= 2, "{ran:?} {run:?}");

    let resumed = host.run(&sandbox, &model, &["--resume", &run.id]).start();
    let card = admin.next_gate("budget").await;
    assert_eq!(log(&admin).await, ran);
    assert_eq!(reason(answer(&admin, &card.id, "switch", "").await), "INVALID_ARGUMENT");
    answer(&admin, &card.id, "switch", "spare").await.unwrap();
    assert!(resumed.finish().await.success().contains("All done."));
    assert!(model.saw(12, "Count to twelve"), "the conversation came along");
    assert_eq!(log(&admin).await.last(), Some(&12));
    let run = admin.get_run(&run.id).await.unwrap();
    let accounts = Vec::from_iter(run.sessions.iter().map(|session| session.account()));
    assert_eq!((run.status(), accounts), (RunStatus::Finished, vec!["work", "work", "spare"]));
}

#[tokio::test]
async fn only_an_admin_moves_a_run_out_from_under_a_spent_budget() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let ada = admin.issue(Role::Member, "ada").await;
    let shop = ada.register(&sandbox.dir("shop")).await;
    let other = ada.register(&sandbox.dir("other")).await;
    let agent = Agent::bound(&ada, &shop).await;
    sandbox.json(&["budget", "set", "--project", "shop", "--tokens", "10"]).await;
    call_after(&agent, 11).await;
    let bind = BindRunRequest { run_id: agent.run.id, project: other.id, ..Default::default() };
    assert_eq!(reason(ada.gateway().bind_run(bind.clone()).await), "FORBIDDEN");
    admin.gateway().bind_run(bind).await.unwrap();
}
