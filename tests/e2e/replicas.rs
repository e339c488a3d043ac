//! Several servers on one database, and one server under strain.

use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Execute, Fleet, Proxy, Sandbox, Server, Signal, block, create_block, eventually,
    postgres_database, reason, within,
};
use futures::future::{join_all, select_all};
use serde_json::json;
use sqlx::{Connection, Executor, PgConnection, SqliteConnection};
use tokio::{io::AsyncWriteExt, net::TcpStream, task::JoinHandle};
use tonic::Status;

/// All roles on `database`.
async fn replica(database: &str) -> (Sandbox, Server, Client) {
    let home = Sandbox::new();
    let server = Server::start(home.byleave(&["serve", "--database", database])).await;
    let admin = Client::new(&server.url, &home.state("tokens/admin"));
    (home, server, admin)
}

/// One call, which outlasts the test's patience, so that only a wake-up ends it in time.
async fn waiter(client: &Client, gate_id: &str) -> JoinHandle<Result<Verdict, Status>> {
    let request =
        WaitRequest { gate_id: gate_id.into(), timeout_seconds: 600, host: String::new() };
    let mut gateway = client.gateway();
    let waiting = tokio::spawn(async move { Ok(gateway.wait(request).await?.get_ref().verdict()) });
    // Later calls on the same connection give the wait time to reach its gate.
    for _ in 0..3 {
        client.get_gate(gate_id).await.unwrap();
    }
    waiting
}

async fn sqlite(home: &Sandbox) -> SqliteConnection {
    SqliteConnection::connect(&format!("sqlite://{}", home.path("state/byleave.db"))).await.unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn replicas_that_start_together_share_binds_policies_grants_and_tokens() {
    let (database, laptop) = (postgres_database().await, Sandbox::new());
    let replicas = join_all([(); 3].map(|()| replica(&database))).await;
    let (here, there) = (&replicas[0].2, &replicas[1].2);
    let token = here.issue(Role::Agent, "dev").await;
    let mut agent = Agent::remote(&token, &laptop).await;
    let mut far = agent.through(&Client::new(&there.url, &token.token));
    assert_eq!(far.bash("pwd").await.verdict(), Verdict::Allow);

    let gate = agent.open_gate(&create_block(&laptop.dir("shop"))).await;
    here.answer(&gate.id, "approve").await.unwrap();
    agent.outcome(&gate.id).await;
    assert_eq!(far.read(&laptop.write("shop/a", "")).await.verdict(), Verdict::Allow);

    let remember = Some(Remember { scope: GrantScope::Run.into(), ..Default::default() });
    let (gate_id, options) = (far.bash("deploy").await.gate_id, vec!["allow".into()]);
    let answer =
        AnswerGateRequest { gate_id: gate_id.clone(), options, remember, ..Default::default() };
    here.gate().answer_gate(answer).await.unwrap();
    far.outcome(&gate_id).await;
    assert_eq!(far.bash("deploy").await.verdict(), Verdict::Allow);
    let grants = here.permission().list_grants(ListGrantsRequest::default()).await.unwrap();
    let grant_id = grants.into_inner().grants.remove(0).id;
    here.permission().revoke_grant(RevokeGrantRequest { grant_id }).await.unwrap();
    assert_eq!(far.bash("deploy").await.verdict(), Verdict::Ask);

    here.set_policy(r#"{"permission": {"*": "deny"}}"#).await;
    let denied = async || (far.bash("pwd").await.verdict() == Verdict::Deny).then_some(());
    eventually("the new policy", denied).await;

    let own = ListTokensRequest { owner: "dev".into(), ..Default::default() };
    let token_id = here.gateway().list_tokens(own).await.unwrap().into_inner().tokens.remove(0).id;
    here.gateway()
        .revoke_token(RevokeTokenRequest { token_id, ..Default::default() })
        .await
        .unwrap();
    let refused =
        async || far.client.gateway().get_server_info(GetServerInfoRequest {}).await.err();
    assert_eq!(eventually("the revocation", refused).await.code(), tonic::Code::Unauthenticated);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn waiters_hold_no_connection_and_wake_from_afar_even_after_a_lost_one() {
    let (database, laptop) = (postgres_database().await, Sandbox::new());
    let link = Proxy::to(&database).await;
    let (_a, _server, here) = replica(&link.instead_of(&database)).await;
    let (_b, _other, there) = replica(&database).await;
    let (mut agent, mut waiters) = (Agent::remote(&here, &laptop).await, Vec::new());
    // More than a pool has connections.
    for number in 0..25 {
        let gate = agent.bash(&format!("deploy {number}")).await.gate_id;
        waiters.push((waiter(&here, &gate).await, gate));
    }
    let (last, gate) = waiters.pop().unwrap();
    there.answer(&gate, "allow").await.unwrap();
    assert_eq!(within("a wake-up", last).await.unwrap().unwrap(), Verdict::Allow);

    link.close();
    let (first, gate) = waiters.remove(0);
    there.answer(&gate, "deny").await.unwrap();
    agent.through(&there).outcome(&gate).await;
    link.open(&database);
    // The catch-up read may meet a broken connection, and then the client is told to ask again.
    if let Ok(verdict) = within("the catch-up", first).await.unwrap() {
        assert_eq!(verdict, Verdict::Deny);
    }
    assert_eq!(agent.wait(&gate).await.verdict(), Verdict::Deny);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn a_rolling_restart_drains_and_hands_waiters_on() {
    let (mut fleet, laptop) = (Fleet::start(&postgres_database().await).await, Sandbox::new());
    let admins = fleet.admins();
    let mut agent = Agent::remote(&admins[0], &laptop).await;
    let gate = agent.bash("deploy").await.gate_id;
    let waiting = waiter(&admins[0], &gate).await;
    let (services, gateways) = fleet.replicas.split_at_mut(8);
    for replica in services {
        replica.server.process.signal(Signal::Term);
        let ended = async || (!replica.server.process.is_running()).then_some(());
        eventually("a drained replica", ended).await;
        assert_eq!(admins[1].inbox().await.len(), 1, "the other replica answers");
        assert_eq!(admins[1].runs().await.len(), 1);
        replica.revive().await;
    }
    gateways[0].server.process.signal(Signal::Term);
    let told = within("the hand-over", waiting).await.unwrap().unwrap_err();
    assert_eq!(told.code(), tonic::Code::Unavailable);
    admins[1].answer(&gate, "allow").await.unwrap();
    assert_eq!(agent.through(&admins[1]).wait(&gate).await.verdict(), Verdict::Allow);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn only_an_additive_migration_leaves_this_release_running() {
    let database = postgres_database().await;
    let (home, mut server, admin) = replica(&database).await;
    let mut later = PgConnection::connect(&database).await.unwrap();
    let additive = "ALTER TABLE gate_gates ADD COLUMN colour TEXT;
        INSERT INTO gate_migrations (version, description, success, checksum, execution_time)
        VALUES (900, 'additive colour', true, '', 0)";
    later.execute(additive).await.unwrap();
    assert_eq!(Agent::topic(&admin).await.bash("deploy").await.verdict(), Verdict::Ask);
    server.process.kill().await;
    server.restart().await;
    assert_eq!(admin.inbox().await.len(), 1);

    server.process.kill().await;
    later
        .execute("UPDATE gate_migrations SET description = 'reshape' WHERE version = 900")
        .await
        .unwrap();
    let refusal = home.byleave(&["serve", "--database", &database]).run().await.failure();
    assert!(refusal.contains("a newer byleave has changed the gate tables"), "{refusal}");
}

#[tokio::test]
async fn overload_is_shed_and_a_call_at_work_outlasts_sigterm() {
    let home = Sandbox::new();
    home.configure("max_calls = 1");
    let (server, admin) = Server::local(&home).await;
    let agent = Agent::topic(&admin).await;
    let mut writer = sqlite(&home).await;
    writer.execute("BEGIN IMMEDIATE").await.unwrap();
    let calls = [(); 2].map(|()| {
        let (mut gateway, request) =
            (admin.gateway(), agent.request("bash", json!({"command": "pwd"})));
        tokio::spawn(async move { gateway.decide_tool_call(request).await })
    });
    let (shed, _, mut held) = within("a shed call", select_all(calls)).await;
    let shed = shed.unwrap();
    assert_eq!(shed.as_ref().unwrap_err().code(), tonic::Code::ResourceExhausted);
    assert_eq!(reason(shed), "OVERLOADED");

    server.process.signal(Signal::Term);
    writer.execute("ROLLBACK").await.unwrap();
    assert_eq!(held.remove(0).await.unwrap().unwrap().get_ref().verdict(), Verdict::Allow);
    server.process.finish().await.success();
}

#[tokio::test]
async fn a_page_that_stalls_takes_no_place_from_a_call() {
    let home = Sandbox::new();
    home.configure("max_calls = 1");
    let (server, admin) = Server::local(&home).await;
    let half_a_form = "POST /console/sign-in HTTP/1.1\r\nhost: localhost\r\ncontent-length: 99\r\n\
        content-type: application/x-www-form-urlencoded\r\n\r\n";
    let browser = reqwest::Client::builder().no_proxy().build().unwrap();
    let _stalled = eventually("a page to be shed", async || {
        let mut stalled =
            TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
        stalled.write_all(half_a_form.as_bytes()).await.unwrap();
        let page = browser.get(format!("{}/console/icon.svg", server.url)).send().await.unwrap();
        (page.status() == 429).then_some(stalled)
    })
    .await;
    assert_eq!(admin.runs().await, []);
}

#[tokio::test]
async fn a_watcher_that_never_reads_holds_nobody_up() {
    let home = Sandbox::new();
    let (server, admin) = Server::local(&home).await;
    let slow = Client::new(&server.url, &admin.token);
    let _unread = slow.gate().watch_gates(WatchGatesRequest::default()).await.unwrap();
    // Together they are far more than the stream's window holds.
    let options =
        Vec::from_iter((0..20).map(|n| json!({"label": n.to_string(), "detail": "x".repeat(900)})));
    let question = block("await-choices", json!({"title": "Which?", "options": options}));
    for _ in 0..100 {
        let mut agent = Agent::topic(&admin).await;
        let gate = agent.open_gate(&question).await;
        admin.answer(&gate.id, &gate.options[0].id).await.unwrap();
        assert_eq!(agent.outcome(&gate.id).await.kind(), OutcomeKind::Answered);
    }
}
