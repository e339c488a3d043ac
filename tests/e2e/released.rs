//! What each release stored, in `tests/released/VERSION`, opens whole.

mod client;
mod exchanges;

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Execute, Sandbox, Server, block, create_block, postgres_database, tools, web,
};
use serde_json::{Value, json};
use sqlx::{Connection, Executor, SqliteConnection};

const TOKEN: &str = "the-admin-token-of-the-released-fixtures";

#[tokio::test]
async fn every_released_database_opens_in_place() {
    for release in releases() {
        open_in_place(&release).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn every_released_database_restores_to_postgres() {
    for release in releases() {
        let (home, database) = (home(), postgres_database().await);
        let mut restore = home.byleave(&["restore", "--database", &database]);
        restore.arg(release.join("byleave.db")).run().await.success();
        check(&release, home.byleave(&["serve", "--database", &database])).await;
    }
}

#[tokio::test]
async fn a_database_from_before_the_sandbox_stays_careful_in_place_and_when_restored() {
    let (kept, restored) = (home(), home());
    let file = kept.path("state/byleave.db");
    fs::copy(tools::repository("tests/released/0.1.0/byleave.db"), &file).unwrap();
    // As it was before anyone set a policy.
    let mut database = SqliteConnection::connect(&format!("sqlite://{file}")).await.unwrap();
    let unset = "DELETE FROM permission_policies; UPDATE permission_revision SET revision = 0";
    database.execute(unset).await.unwrap();
    database.close().await.unwrap();
    restored.byleave(&["restore", &file]).run().await.success();

    for home in [&kept, &restored] {
        let server = Server::start(home.byleave(&["serve"])).await;
        let mut permission = Client::new(&server.url, TOKEN).permission();
        let policy = permission.get_policy(GetPolicyRequest::default()).await.unwrap();
        assert_eq!(policy.into_inner().policy.unwrap().text, byleave_policy::CAREFUL);
    }
}

/// `BYLEAVE_FIXTURE` names a directory in which to keep it, as a release does.
#[tokio::test]
async fn this_version_writes_a_fixture_that_opens() {
    let home = home();
    let dir = env::var("BYLEAVE_FIXTURE").unwrap_or_else(|_| home.dir("fixture"));
    let mut serve = home.byleave(&["serve"]);
    serve.env("BYLEAVE_ADMIN_TOKEN", TOKEN);
    let server = Server::start(serve).await;
    let admin = Client::new(&server.url, TOKEN);
    work(&admin).await;
    home.byleave(&["backup", &format!("{dir}/byleave.db")]).run().await.success();
    fs::write(format!("{dir}/record.json"), format!("{:#}\n", record(&admin).await)).unwrap();
    open_in_place(dir.as_ref()).await;
}

fn releases() -> Vec<PathBuf> {
    let all = fs::read_dir(tools::repository("tests/released")).unwrap();
    let releases = Vec::from_iter(all.map(|entry| entry.unwrap().path()));
    assert!(!releases.is_empty());
    releases
}

/// A fixture ages, and its evidence is to stay.
fn home() -> Sandbox {
    let home = Sandbox::new();
    home.configure("evidence_days = 0");
    home
}

/// Leaves a record of every kind, and one question open.
async fn work(admin: &Client) {
    admin
        .set_policy(r#"{"permission": {"*": "ask", "bash": {"ls *": "allow", "rm *": "deny"}}}"#)
        .await;
    let machine = Machine { id: "laptop".into(), home: "/home/dev".into(), ..Default::default() };
    let adapter = Adapter { name: "claude".into(), binary: "cc-work".into(), model: "opus".into() };
    let (machine, adapter) = (Some(machine), Some(adapter));
    let start = StartSessionRequest { topic: true, machine, adapter, ..Default::default() };
    let mut agent = Agent::start(admin, start.clone()).await;
    let bind = agent.open_gate(&create_block("/usr/share")).await;
    admin.answer(&bind.id, "approve").await.unwrap();
    agent.outcome(&bind.id).await;
    agent.bash("ls -l").await;
    agent.bash("rm -rf 'a\0b'").await;
    let gate_id = agent.bash("make déploy").await.gate_id;
    let remember = Some(Remember { scope: GrantScope::Project.into(), ..Default::default() });
    let options = vec!["allow".into()];
    let answer = AnswerGateRequest { gate_id, options, remember, ..Default::default() };
    admin.gate().answer_gate(answer).await.unwrap();
    let usage = Some(Usage { input_tokens: 1200, output_tokens: 34, ..Default::default() });
    let end = EndTurnRequest { session_id: agent.session_id.clone(), usage, ..Default::default() };
    admin.gateway().end_turn(end).await.unwrap();
    agent.end().await;
    let plan = block("await-confirmation", json!({"title": "Go on?"}));
    Agent::start(admin, start).await.open_gate(&plan).await;
}

async fn record(admin: &Client) -> Value {
    let mut calls = vec![
        ("RegistryService/ListProjects", json!({})),
        ("SessionService/ListRuns", json!({})),
        ("SessionService/ListUsage", json!({})),
        ("PermissionService/GetPolicy", json!({})),
        ("PermissionService/ListDecisions", json!({})),
        ("PermissionService/ListGrants", json!({})),
    ];
    for run in admin.runs().await {
        calls.push(("SessionService/ListEvents", json!({"runId": run.id})));
        calls.push(("SessionService/ListControlEntries", json!({"runId": run.id})));
    }
    let all = ListGatesRequest { include_settled: true, ..Default::default() };
    for gate in admin.gate().list_gates(all).await.unwrap().into_inner().gates {
        calls.push(("GateService/GetGate", json!({"gateId": gate.id})));
    }
    let mut record = json!({});
    for (rpc, request) in calls {
        let (status, reply) = web::json(admin, rpc, request.clone()).await;
        assert_eq!(status, 200, "{rpc}: {reply}");
        record[format!("{rpc} {request}")] = reply;
    }
    record
}

async fn open_in_place(release: &Path) {
    let home = home();
    fs::copy(release.join("byleave.db"), home.path("state/byleave.db")).unwrap();
    check(release, home.byleave(&["serve"])).await;
}

async fn check(release: &Path, serve: tokio::process::Command) {
    let server = Server::start(serve).await;
    let admin = Client::new(&server.url, TOKEN);
    let then = serde_json::from_slice(&fs::read(release.join("record.json")).unwrap()).unwrap();
    assert_holds(&record(&admin).await, &then, "");
    let answered = admin.answer(&admin.inbox().await[0].id, "approve").await.unwrap();
    assert_eq!(answered.outcome.unwrap().kind(), OutcomeKind::Approved);
}

/// A later version may add keys.
fn assert_holds(now: &Value, then: &Value, at: &str) {
    match then {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, then)| assert_holds(&now[key], then, &format!("{at}/{key}")));
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{at}");
            items.iter().enumerate().for_each(|(index, then)| assert_holds(&now[index], then, at));
        }
        _ => assert_eq!(now, then, "{at}"),
    }
}
