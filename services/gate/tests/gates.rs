//! The gate service through its generated client, on both databases.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

use std::time::Duration;

use tonic::Status;

use byleave_db::{Db, testing::advance_clock};
use byleave_domain::prelude::*;
use byleave_domain::{Caller, error::reason};
use byleave_gate::Timers;
use byleave_proto::v1::*;
use byleave_rpc::Transport;

byleave_db::on_both_databases!(
    fifty_answers_and_an_expiry_leave_one_winner,
    a_wrong_answer_leaves_the_gate_open_and_a_repeated_one_gets_the_same_reply,
    a_waiter_wakes_only_once_the_gate_is_applied,
    a_gate_without_a_deadline_waits_and_one_with_it_expires,
    a_countdown_survives_a_restart_unless_a_person_answers_or_holds,
    an_ask_lapses_without_a_waiter_but_not_across_a_sleep,
    evidence_is_kept_whole_and_stays_out_of_lists,
    a_watch_starts_with_a_snapshot_and_resumes_from_its_cursor,
    a_run_has_at_most_a_thousand_open_gates,
    a_timer_fires_once_between_replicas,
);

#[derive(Clone)]
struct Gates(Transport);

async fn service(db: Db) -> (Gates, Timers) {
    let no_registry =
        Transport::in_process(byleave_rpc::Handler::of(tonic::service::Routes::default()));
    let (gates, timers) = byleave_gate::start(db, no_registry).await.unwrap();
    (Gates(gates.acting_for(&Caller::system())), timers)
}

fn question(id: &str) -> OpenGateRequest {
    let stamp = Some(Stamp { run_id: "run".into(), owner: "ann".into(), ..Default::default() });
    let options = vec![GateOption::new("allow", "Allow"), GateOption::new("deny", "Deny")];
    OpenGateRequest {
        gate: Some(Gate { id: id.into(), stamp, options, ..Default::default() }),
        ..Default::default()
    }
}

impl Gates {
    async fn open(&self, request: OpenGateRequest) {
        self.0.gate().open_gate(request).await.unwrap();
    }

    async fn get(&self, id: &str) -> Gate {
        let reply = self.0.gate().get_gate(GetGateRequest { gate_id: id.into() }).await;
        reply.unwrap().into_inner().gate.unwrap()
    }

    async fn settled_by(&self, id: &str) -> Option<ActorKind> {
        Some(self.get(id).await.answer?.by?.kind())
    }

    async fn answer(&self, caller: &Caller, id: &str, picks: &[&str]) -> Result<Gate, Status> {
        let options = picks.iter().map(ToString::to_string).collect();
        let request = AnswerGateRequest { gate_id: id.into(), options, ..Default::default() };
        Ok(self.0.acting_for(caller).gate().answer_gate(request).await?.into_inner().gate.unwrap())
    }

    fn wait(&self, id: &str) -> tokio::task::JoinHandle<Gate> {
        let (mut client, gate_id) = (self.0.gate(), id.to_owned());
        tokio::spawn(async move {
            let reply = client.wait_gate(WaitGateRequest { gate_id, timeout_seconds: 600 }).await;
            *reply.unwrap().into_inner().gate.unwrap()
        })
    }

    /// Marks settled gates applied, as a gateway would.
    fn apply_from_now_on(&self) {
        let mut client = self.0.gate();
        tokio::spawn(async move {
            let mut settled = client.watch_unapplied(WatchUnappliedRequest {}).await?.into_inner();
            while let Some(next) = settled.message().await? {
                let (gate_id, outcome) = (next.gate.unwrap().id, Some(Outcome::default()));
                client
                    .mark_applied(MarkAppliedRequest { gate_id, outcome, ..Default::default() })
                    .await?;
            }
            Ok::<_, Status>(())
        });
    }
}

async fn fifty_answers_and_an_expiry_leave_one_winner(db: Db) {
    let (gates, mut timers) = service(db.clone()).await;
    gates.apply_from_now_on();
    // The expiry joins the race at a different point each round.
    for (round, head_start) in [0, 2, 10, 50].into_iter().enumerate() {
        let id = format!("g{round}");
        gates.open(OpenGateRequest { timeout_seconds: 600, ..question(&id) }).await;
        let mut racers = tokio::task::JoinSet::new();
        for n in 0..50 {
            let (gates, id) = (gates.clone(), id.clone());
            let approver =
                Caller { owner: format!("person-{n}"), role: Role::Approver, ..Caller::default() };
            racers.spawn(
                async move { gates.answer(&approver, &id, &[["allow", "deny"][n % 2]]).await },
            );
        }
        tokio::time::sleep(Duration::from_millis(head_start)).await;
        advance_clock(&db, 600);
        timers.sweep().await.unwrap();

        let (won, lost): (Vec<_>, Vec<_>) =
            racers.join_all().await.into_iter().partition(Result::is_ok);
        assert!(lost.into_iter().all(|late| reason(&late.unwrap_err()).unwrap() == "GATE_SETTLED"));
        match won.as_slice() {
            [] => assert_eq!(gates.settled_by(&id).await, Some(ActorKind::Expiry)),
            [Ok(winner)] => assert_eq!(gates.get(&id).await.answer, winner.answer),
            several => unreachable!("{} winners", several.len()),
        }
    }
}

async fn a_wrong_answer_leaves_the_gate_open_and_a_repeated_one_gets_the_same_reply(db: Db) {
    let ((gates, _), ann) = (service(db).await, Caller::member("ann"));
    gates.apply_from_now_on();
    gates.open(question("g")).await;
    for (caller, id, picks, why) in [
        (&ann, "nope", &["allow"][..], "NOT_FOUND"),
        (&Caller::member("bob"), "g", &["allow"], "NOT_FOUND"),
        (&ann, "g", &["yes"], "UNKNOWN_OPTION"),
        (&ann, "g", &[], "UNKNOWN_OPTION"),
        (&ann, "g", &["allow", "deny"], "UNKNOWN_OPTION"),
    ] {
        assert_eq!(reason(&gates.answer(caller, id, picks).await.unwrap_err()).unwrap(), why);
        assert_eq!(gates.get("g").await.state(), GateState::Open);
    }
    let first = gates.answer(&ann, "g", &["deny"]).await.unwrap();
    assert_eq!(gates.answer(&ann, "g", &["deny"]).await.unwrap().answer, first.answer);
    let late = gates.answer(&ann, "g", &["allow"]).await.unwrap_err();
    assert!(late.message().contains("answered with Deny by ann"), "{late}");
}

async fn a_waiter_wakes_only_once_the_gate_is_applied(db: Db) {
    let (gates, _) = service(db.clone()).await;
    let preset = Some(Answer { options: vec!["allow".into()], ..Default::default() });
    gates.open(OpenGateRequest { preset, ..question("g") }).await;
    let waiter = gates.wait("g");
    assert_eq!(gates.get("g").await.state(), GateState::Settled);

    // A service that starts later still hands the gate to a gateway.
    service(db).await.0.apply_from_now_on();
    assert_eq!(waiter.await.unwrap().state(), GateState::Applied);
}

async fn a_gate_without_a_deadline_waits_and_one_with_it_expires(db: Db) {
    let (gates, mut timers) = service(db.clone()).await;
    gates.open(question("patient")).await;
    for id in ["swept", "answered-late"] {
        gates.open(OpenGateRequest { timeout_seconds: 300, ..question(id) }).await;
    }
    advance_clock(&db, 200);
    timers.sweep().await.unwrap();
    assert_eq!(gates.settled_by("swept").await, None);

    advance_clock(&db, 3400);
    let late = gates.answer(&Caller::member("ann"), "answered-late", &["allow"]).await.unwrap_err();
    let deadline = gates.get("answered-late").await.expires_at.unwrap();
    assert!(late.message().ends_with(&format!("expired at {deadline}")), "{late}");
    timers.sweep().await.unwrap();
    assert_eq!(gates.settled_by("swept").await, Some(ActorKind::Expiry));
    assert!(gates.get("swept").await.answer.unwrap().options.is_empty());
    assert_eq!(gates.settled_by("patient").await, None);
}

async fn an_ask_lapses_without_a_waiter_but_not_across_a_sleep(db: Db) {
    let (gates, mut timers) = service(db.clone()).await;
    for id in ["held", "abandoned"] {
        gates.open(OpenGateRequest { lease_seconds: 60, ..question(id) }).await;
    }
    let _waiter = gates.wait("held");
    while db.subscribed_topics().is_empty() {
        tokio::task::yield_now().await;
    }
    timers.sweep().await.unwrap();
    advance_clock(&db, 3600);
    timers.sweep().await.unwrap();
    assert_eq!(gates.settled_by("abandoned").await, None, "a laptop that slept gets grace");

    for _ in 0..20 {
        advance_clock(&db, 8);
        timers.sweep().await.unwrap();
    }
    assert_eq!(gates.settled_by("abandoned").await, Some(ActorKind::Cancellation));
    assert_eq!(gates.settled_by("held").await, None);
}

async fn evidence_is_kept_whole_and_stays_out_of_lists(db: Db) {
    let (gates, _) = service(db).await;
    let text = format!(r#"{{"z":5.0,"a":5,"nul":"{}"}}"#, "\0x".repeat(3 << 20));
    let ask = Some(Ask {
        evidence: vec![Evidence { label: "input".into(), text }],
        ..Default::default()
    });
    let mut request = question("g");
    request.gate.as_mut().unwrap().ask.clone_from(&ask);
    gates.open(request).await;
    assert!(gates.get("g").await.ask == ask);
    let listed = gates.0.gate().list_gates(ListGatesRequest::default()).await.unwrap().into_inner();
    assert!(listed.gates[0].ask.is_none());
}

async fn a_watch_starts_with_a_snapshot_and_resumes_from_its_cursor(db: Db) {
    let (gates, _) = service(db).await;
    let ids =
        |batch: &WatchGatesResponse| batch.gates.iter().map(|g| g.id.clone()).collect::<Vec<_>>();
    gates.open(question("early")).await;
    let mut watch =
        gates.0.gate().watch_gates(WatchGatesRequest::default()).await.unwrap().into_inner();
    let snapshot = watch.message().await.unwrap().unwrap();
    assert_eq!((snapshot.snapshot, ids(&snapshot)), (true, vec!["early".into()]));
    gates.open(question("live")).await;
    let change = watch.message().await.unwrap().unwrap();
    assert_eq!((change.snapshot, ids(&change)), (false, vec!["live".into()]));
    drop(watch);

    let cancel = CancelGatesRequest { gate_id: "early".into(), ..Default::default() };
    gates.0.gate().cancel_gates(cancel).await.unwrap();
    let resume = WatchGatesRequest { cursor: change.cursor, ..Default::default() };
    let mut watch = gates.0.gate().watch_gates(resume).await.unwrap().into_inner();
    let missed = watch.message().await.unwrap().unwrap();
    assert_eq!((ids(&missed), missed.gates[0].state()), (vec!["early".into()], GateState::Settled));
}

async fn a_run_has_at_most_a_thousand_open_gates(db: Db) {
    let (gates, _) = service(db).await;
    for n in 0..1000 {
        gates.open(question(&format!("g{n}"))).await;
    }
    gates.open(question("g0")).await;
    let refused = gates.0.gate().open_gate(question("one-more")).await.unwrap_err();
    assert_eq!(refused.message(), "over the limit on a run's open gates, which is 1000");
}

async fn a_countdown_survives_a_restart_unless_a_person_answers_or_holds(db: Db) {
    let (gates, _) = service(db.clone()).await;
    for id in ["left", "held", "answered"] {
        let mut request = OpenGateRequest { countdown_seconds: 600, ..question(id) };
        request.gate.as_mut().unwrap().auto_options = vec!["deny".into()];
        gates.open(request).await;
    }
    let (gates, mut timers) = service(db.clone()).await;
    gates.apply_from_now_on();
    let hold =
        async |id: &str| gates.0.gate().hold_gate(HoldGateRequest { gate_id: id.into() }).await;
    hold("held").await.unwrap();
    gates.answer(&Caller::member("ann"), "answered", &["allow"]).await.unwrap();
    timers.sweep().await.unwrap();
    assert_eq!(gates.settled_by("left").await, None);

    advance_clock(&db, 600);
    timers.sweep().await.unwrap();
    assert_eq!(gates.settled_by("left").await, Some(ActorKind::Autopilot));
    assert_eq!(gates.get("left").await.answer.unwrap().options, ["deny"]);
    assert_eq!(gates.settled_by("held").await, None);
    assert_eq!(gates.settled_by("answered").await, Some(ActorKind::Person));
    assert_eq!(reason(&hold("left").await.unwrap_err()).unwrap(), "GATE_SETTLED");
}

async fn a_timer_fires_once_between_replicas(db: Db) {
    let ((gates, mut first), (_, mut second)) =
        (service(db.clone()).await, service(db.clone()).await);
    for number in 0..20 {
        gates.open(OpenGateRequest { timeout_seconds: 5, ..question(&format!("g{number}")) }).await;
    }
    let revision = async || {
        let select = byleave_db::sql!("SELECT revision FROM gate_revision");
        db.read().await.unwrap().number(select).await.unwrap()
    };
    let before = revision().await;
    advance_clock(&db, 6);
    tokio::try_join!(first.sweep(), second.sweep()).unwrap();
    assert_eq!(revision().await, before + 20, "each gate changed once");
    assert_eq!(gates.settled_by("g19").await, Some(ActorKind::Expiry));
}
