//! The session service through its generated client, on both databases.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

use byleave_db::{Db, testing::advance_clock};
use byleave_domain::{Caller, time};
use byleave_proto::v1::{event::Body, session_service_client::SessionServiceClient, *};
use byleave_rpc::Transport;

byleave_db::on_both_databases!(
    a_run_is_the_fold_of_its_journal,
    a_gates_bind_never_replaces_another,
    racing_appends_keep_each_key_once_without_gaps,
    a_bind_reaches_a_waiting_runner_as_a_control_entry,
    racing_reports_and_the_end_of_their_turn_count_each_token_once,
    a_hosts_cost_prices_earlier_tokens_but_not_a_baseline,
    a_member_sees_only_their_own_runs,
    only_a_run_that_is_over_is_retired_and_then_it_takes_no_event,
    a_lease_lapses_only_after_it_was_watched_for_its_length,
);

type Client = SessionServiceClient<Transport>;

async fn service(db: Db) -> Transport {
    byleave_session::start(db, 600).await.unwrap().acting_for(&Caller::system())
}

async fn append(client: &mut Client, run: &str, key: &str, body: Body) -> Run {
    let (key, session_id) = (key.into(), format!("{run}-session"));
    let events = vec![Event { key, session_id, body: Some(body), ..Default::default() }];
    let reply = client.append_events(AppendEventsRequest { run_id: run.into(), events }).await;
    reply.unwrap().into_inner().run.unwrap()
}

fn adapter() -> Adapter {
    Adapter { name: "claude".into(), binary: "cc-work".into(), model: "opus".into() }
}

/// Starts a run named after its owner.
async fn start(client: &mut Client, owner: &str, lease_seconds: u32) {
    let run =
        RunStart { owner: owner.into(), topic: true, title: "a\0b".into(), ..Default::default() };
    append(client, owner, "run", Body::RunStart(run)).await;
    let adapter = Some(adapter());
    let session =
        SessionStart { stage: "dev".into(), adapter, lease_seconds, ..Default::default() };
    append(client, owner, "session", Body::SessionStart(session)).await;
}

fn turn() -> Body {
    let usage = Some(Usage { output_tokens: 7, ..Default::default() });
    Body::TurnEnd(TurnEnd { usage, ..Default::default() })
}

fn bind() -> Body {
    Body::Bind(Bind {
        project_id: "app".into(),
        path: "/srv/app".into(),
        by: None,
        by_hand: false,
        ..Bind::default()
    })
}

async fn a_gates_bind_never_replaces_another(db: Db) {
    let client = &mut service(db).await.session();
    start(client, "ann", 0).await;
    let bound = append(client, "ann", "first", bind()).await;
    assert_eq!(append(client, "ann", "first", bind()).await, bound);
    let events = vec![Event { key: "second".into(), body: Some(bind()), ..Default::default() }];
    let refusal = client.append_events(AppendEventsRequest { run_id: "ann".into(), events }).await;
    assert_eq!(refusal.unwrap_err().code(), tonic::Code::FailedPrecondition);
}

async fn only_a_run_that_is_over_is_retired_and_then_it_takes_no_event(db: Db) {
    let client = &mut service(db).await.session();
    start(client, "ann", 0).await;
    let inactive_since = Some(time::timestamp(time::now() + time::DAY));
    let retire = RetireRunRequest { run_id: "ann".into(), inactive_since };
    assert!(!client.retire_run(retire.clone()).await.unwrap().get_ref().retired);
    let end = SessionEnd { status: RunStatus::Finished.into(), ..Default::default() };
    append(client, "ann", "end", Body::SessionEnd(end)).await;
    assert!(client.retire_run(retire).await.unwrap().get_ref().retired);

    let (key, session_id, body) =
        ("resume".into(), "later".into(), Some(Body::SessionStart(SessionStart::default())));
    let events = vec![Event { key, session_id, body, ..Default::default() }];
    let refusal = client.append_events(AppendEventsRequest { run_id: "ann".into(), events }).await;
    assert_eq!(refusal.unwrap_err().code(), tonic::Code::NotFound);
}

async fn a_run_is_the_fold_of_its_journal(db: Db) {
    let client = &mut service(db).await.session();
    start(client, "ann", 0).await;
    let open = Body::GateOpen(GateOpen { gate_id: "g".into(), ..Default::default() });
    assert_eq!(append(client, "ann", "open", open).await.status(), RunStatus::Waiting);
    let settle = Body::GateSettle(GateSettle { gate_id: "g".into(), ..Default::default() });
    assert_eq!(append(client, "ann", "settle", settle).await.status(), RunStatus::Running);
    append(client, "ann", "bind", bind()).await;
    append(client, "ann", "turn", turn()).await;
    let end = SessionEnd { status: RunStatus::Failed.into(), ..Default::default() };
    let run = append(client, "ann", "end", Body::SessionEnd(end)).await;

    assert_eq!((run.status(), run.topic, run.title.as_str()), (RunStatus::Failed, true, "a\0b"));
    assert_eq!((run.bound_project_id.as_str(), run.dir.as_str()), ("app", "/srv/app"));
    assert_eq!((&run.adapters_used["dev"], run.tokens.unwrap().output_tokens), (&adapter(), 7));
    let request = ListEventsRequest { run_id: "ann".into(), after_seq: 4, ..Default::default() };
    let events = client.list_events(request).await.unwrap().into_inner().events;
    let kinds: Vec<_> = events.iter().map(|event| event.kind.as_str()).collect();
    assert_eq!(kinds, ["bind", "turn-end", "session-end"]);
}

async fn racing_appends_keep_each_key_once_without_gaps(db: Db) {
    let mut client = service(db).await.session();
    start(&mut client, "ann", 0).await;
    let mut racers = tokio::task::JoinSet::new();
    for n in 0..30 {
        let mut client = client.clone();
        racers.spawn(
            async move { append(&mut client, "ann", &format!("t{}", n % 10), turn()).await },
        );
    }
    let last = racers.join_all().await.into_iter().max_by_key(|run| run.last_seq).unwrap();
    assert_eq!((last.last_seq, last.tokens.unwrap().output_tokens), (12, 70));
}

/// Reports a total of output tokens for a model that no table has.
async fn report(
    client: &mut Client,
    output_tokens: u64,
    cost_micros: u64,
    is_baseline: bool,
) -> Run {
    let tokens = Some(Usage { output_tokens, ..Default::default() });
    let models = vec![ModelUsage { model: "ours".into(), tokens, cost_micros }];
    let request = NoteActivityRequest {
        run_id: "ann".into(),
        session_id: "ann-session".into(),
        usage_report: Some(UsageReport { counter_id: "talk".into(), models, is_baseline }),
        only_usage: true,
    };
    client.note_activity(request).await.unwrap().into_inner().run.unwrap()
}

async fn racing_reports_and_the_end_of_their_turn_count_each_token_once(db: Db) {
    let mut client = service(db).await.session();
    let prices = vec![Price { model: "ours".into(), output: 3.0, ..Default::default() }];
    client.set_prices(SetPricesRequest { prices, ..Default::default() }).await.unwrap();
    start(&mut client, "ann", 0).await;
    let mut racers = tokio::task::JoinSet::new();
    for n in 0..15 {
        let mut client = client.clone();
        racers.spawn(async move { report(&mut client, 1 + n % 5, 900, false).await });
    }
    racers.join_all().await;
    // The turn used 7, of which 5 were reported. The admin's price comes before the host's.
    let run = append(&mut client, "ann", "turn", turn()).await;
    assert_eq!(
        (run.tokens.unwrap().output_tokens, run.cost_micros, run.unpriced_tokens),
        (7, 15, 2)
    );
    let run = append(&mut client, "ann", "next", turn()).await;
    assert_eq!(run.tokens.unwrap().output_tokens, 14);
}

async fn a_hosts_cost_prices_earlier_tokens_but_not_a_baseline(db: Db) {
    let mut client = service(db).await.session();
    start(&mut client, "ann", 0).await;
    let sums = |run: Run| (run.tokens.unwrap().output_tokens, run.cost_micros, run.unpriced_tokens);
    assert_eq!(sums(report(&mut client, 100, 0, true).await), (0, 0, 0));
    assert_eq!(sums(report(&mut client, 150, 0, true).await), (50, 0, 50));
    assert_eq!(sums(report(&mut client, 120, 600, false).await), (50, 0, 50));
    assert_eq!(sums(report(&mut client, 200, 1000, false).await), (100, 500, 0));
    let rows = client.list_usage(ListUsageRequest::default()).await.unwrap().into_inner().rows;
    let [row] = &rows[..] else { unreachable!("{rows:?}") };
    assert_eq!((row.model.as_str(), row.cost_micros, row.unpriced_tokens), ("ours", 500, 0));
}

async fn a_bind_reaches_a_waiting_runner_as_a_control_entry(db: Db) {
    let mut client = service(db).await.session();
    start(&mut client, "ann", 0).await;
    let request =
        ListControlEntriesRequest { run_id: "ann".into(), wait_seconds: 600, ..Default::default() };
    let mut runner = client.clone();
    let waiting = tokio::spawn(async move { runner.list_control_entries(request).await });
    append(&mut client, "ann", "turn", turn()).await;
    append(&mut client, "ann", "bind", bind()).await;
    let entries = waiting.await.unwrap().unwrap().into_inner().entries;
    assert_eq!(entries.iter().map(|e| (e.seq, e.kind.as_str())).collect::<Vec<_>>(), [(4, "bind")]);
}

async fn a_member_sees_only_their_own_runs(db: Db) {
    let service = service(db).await;
    start(&mut service.session(), "ann", 0).await;
    start(&mut service.session(), "bob", 0).await;
    let mut bob = service.acting_for(&Caller::member("bob")).session();
    let runs = bob.list_runs(ListRunsRequest::default()).await.unwrap().into_inner().runs;
    assert_eq!(runs.iter().map(|run| &run.id).collect::<Vec<_>>(), ["bob"]);
    assert!(
        bob.list_runs(ListRunsRequest { owner: "ann".into(), ..Default::default() }).await.is_err()
    );
    assert!(
        bob.get_run(GetRunRequest { session_id: "ann-session".into(), ..Default::default() })
            .await
            .is_err()
    );
    assert!(
        bob.list_events(ListEventsRequest { run_id: "ann".into(), ..Default::default() })
            .await
            .is_err()
    );
}

async fn a_lease_lapses_only_after_it_was_watched_for_its_length(db: Db) {
    let mut client = service(db.clone()).await.session();
    for (owner, lease) in [("silent", 60), ("beating", 60), ("unleased", 0)] {
        start(&mut client, owner, lease).await;
    }
    let mut lapsed_after = async |seconds| {
        advance_clock(&db, seconds);
        client
            .renew_lease(RenewLeaseRequest { session_id: "beating-session".into() })
            .await
            .unwrap();
        let reply = client.list_lapsed_sessions(ListLapsedSessionsRequest {}).await;
        reply.unwrap().into_inner().session_ids
    };
    assert!(lapsed_after(0).await.is_empty());
    assert!(lapsed_after(3600).await.is_empty(), "a laptop that slept gets grace");
    for _ in 0..4 {
        assert!(lapsed_after(8).await.is_empty());
    }
    for _ in 0..3 {
        lapsed_after(8).await;
    }
    assert_eq!(lapsed_after(8).await, ["silent-session"]);
}
