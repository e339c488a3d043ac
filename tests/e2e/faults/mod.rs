//! Mixed load on two replicas of each role, while processes, the database and links fail.
//! `docs/reliability.md` describes the method.

mod audit;
mod checker;
mod nemesis;
mod workload;

use std::{cell::Cell, collections::BTreeSet, env};

use byleave_proto::v1::{ActorKind, AuditEntry, AuditKind, Bind, GateState, Verdict};
use byleave_tests::{Fleet, Postgres, Sandbox, within};
use futures::future::join_all;
use rand::{SeedableRng, rngs::StdRng};

use checker::{Store, Violation, check};
use nemesis::{Fault, inflict};
use workload::{Seen, Workload};

const AGENTS: u64 = 6;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |number| number.parse().unwrap())
}

/// What the clients saw, and what the store holds once all is well again.
async fn trial(postgres_settings: &str, faults: Vec<Fault>, seed: u64) -> (Vec<Seen>, Store) {
    let mut postgres = Postgres::start(postgres_settings, &[]).await;
    let (mut fleet, laptop) = (Fleet::start(&postgres.url).await, Sandbox::new());
    let (admins, ending) = (fleet.admins(), Cell::new(false));
    let workload = Workload::new(&admins, &laptop, &postgres.url).await;
    let agents =
        (0..AGENTS).map(|agent| workload.work(StdRng::seed_from_u64(seed ^ agent), &ending));
    let failing = async {
        a_stuck_gate_delays_no_other(&workload, &mut fleet).await;
        inflict(&faults, &mut fleet, &mut postgres, async || workload.progress().await).await;
        workload.progress().await;
        ending.set(true);
    };
    let is_over = Cell::new(false);
    let work = async {
        // Boxed, since together they would overflow a test's stack.
        let admin = Box::pin(workload.administer(&admins, &ending));
        tokio::join!(join_all(agents), admin, Box::pin(failing));
        let store = Box::pin(Store::read(&admins[0])).await;
        is_over.set(true);
        store
    };
    let (mut store, followed) =
        tokio::join!(Box::pin(work), Box::pin(audit::follow(&admins, &is_over)));
    store.audit = followed;
    (workload.into_history(), store)
}

/// A bind is answered while no registry can register its project. Asks must be applied meanwhile.
async fn a_stuck_gate_delays_no_other(workload: &Workload<'_>, fleet: &mut Fleet) {
    let (binding, _) = workload.start().await.unwrap();
    let (asking, _) = workload.start().await.unwrap();
    let bind = workload.propose(&binding, "stuck").await.unwrap();
    let mut registries =
        Vec::from_iter(fleet.replicas.iter_mut().filter(|it| it.role == "registry"));
    join_all(registries.iter_mut().map(|registry| registry.kill())).await;
    workload.answer(&bind, 0, "approve", false).await;
    for number in 0..3 {
        let ask = workload.call(&asking, format!("deploy {number}"), false);
        within("an ask behind a stuck bind", ask).await.unwrap();
    }
    let stuck = workload.gate(&bind).await;
    assert_eq!((stuck.state(), stuck.outcome), (GateState::Settled, None));
    join_all(registries.iter_mut().map(|registry| registry.revive())).await;
    workload.hear(&bind).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn faults_lose_nothing() {
    let (count, seed) = (setting("BYLEAVE_FAULTS", 13), setting("BYLEAVE_FAULT_SEED", 1));
    let faults = Fault::draw(count, &mut StdRng::seed_from_u64(seed));
    println!("seed {seed}: {}", Fault::summary(&faults));
    let (history, store) = trial("fsync = off", faults, seed).await;
    println!("{} acknowledgements; {store}", history.len());
    assert_eq!(check(&history, &store), []);
    each_planted_fault_is_caught(&history, &store);
}

fn each_planted_fault_is_caught(history: &[Seen], store: &Store) {
    let caught = |plant: fn(&mut Store)| {
        let mut store = store.clone();
        plant(&mut store);
        BTreeSet::from_iter(check(history, &store).into_iter().map(|(violation, _)| violation))
    };
    assert!(caught(|store| drop(store.decisions.pop_first())).contains(&Violation::LostWrite));
    let other_answer = caught(|store| {
        let mut answers = store.gates.values_mut().filter_map(|gate| gate.answer.as_mut());
        let answer = answers.find(|answer| answer.options == ["deny"]).unwrap();
        answer.options = vec!["allow".into()];
    });
    assert!(other_answer.contains(&Violation::TwoAnswers));
    let bound_again = caught(|store| {
        let binds = store.binds.values_mut().find(|binds| !binds.is_empty()).unwrap();
        binds.push(Bind::default());
    });
    assert!(bound_again.contains(&Violation::SecondBind));
    let waved_through = caught(|store| {
        let by_person = store
            .decisions
            .values_mut()
            .find(|decision| decision.verdict() == Verdict::Deny && !decision.gate_id.is_empty());
        let decision = by_person.unwrap();
        decision.set_verdict(Verdict::Allow);
        decision.decided_by.as_mut().unwrap().set_kind(ActorKind::Rule);
    });
    assert!(waved_through.contains(&Violation::BaselessAllow));
    let unapplied = caught(|store| store.gates.first_entry().unwrap().get_mut().outcome = None);
    assert!(unapplied.contains(&Violation::StrandedWaiter));
    each_planted_entry_is_caught(history, store);
}

fn each_planted_entry_is_caught(history: &[Seen], store: &Store) {
    use AuditKind::*;
    for kind in [Decision, TokenCreated, TokenRevoked, PolicySet, ProjectRegistered, GrantCreated] {
        // The last decision's entry is a final verdict.
        let index = store.audit.iter().rposition(|entry| entry.kind() == kind).unwrap();
        let entry = store.audit[index].clone();
        let other = AuditEntry { target: "made-up".into(), ..entry.clone() };
        for (in_its_place, violation) in [
            (vec![], Violation::MissingEntry),
            (vec![entry.clone(), entry.clone()], Violation::DoubledEntry),
            (vec![entry, other], Violation::BaselessEntry),
        ] {
            let mut store = store.clone();
            store.audit.splice(index..=index, in_its_place);
            let found = Vec::from_iter(check(history, &store).into_iter().map(|(found, _)| found));
            assert_eq!(found, [violation], "{kind}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn a_database_that_acknowledges_too_early_is_caught() {
    let careless = "fsync = off\nsynchronous_commit = off\nwal_writer_delay = 10s";
    // A crash can come just after the log was flushed anyway, and then loses nothing.
    for seed in 1..=5 {
        let (history, store) = trial(careless, vec![Fault::DATABASE_CRASH; 3], seed).await;
        if check(&history, &store).iter().any(|(violation, _)| *violation == Violation::LostWrite) {
            return;
        }
    }
    panic!("no lost write was found");
}
