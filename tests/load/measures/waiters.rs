//! Many open gates, each with a waiter on a connection of its own, as hooks are.

use std::time::{Duration, Instant};

use byleave_proto::v1::{Verdict, WaitRequest};
use byleave_tests::{Client, Postgres, Sandbox, Server};

use crate::{
    Effort,
    drive::{self, ms, quantile},
    meter,
    report::{Report, Target::AtMost},
    workload::{Laptop, Workload},
};

pub async fn run(effort: Effort, report: &mut Report) {
    let laptop = Laptop::start(effort.runs(), 0).await;
    measure("SQLite", &laptop.work, laptop.pid(), &laptop.work.admin, effort, report).await;
    drop(laptop);

    let (postgres, homes) = (Postgres::start("", &[]).await, [Sandbox::new(), Sandbox::new()]);
    let serve =
        |home: &Sandbox| Server::start(home.byleave(&["serve", "--database", &postgres.url]));
    let (waited_on, answered_at) = (serve(&homes[0]).await, serve(&homes[1]).await);
    let admin = Client::new(&waited_on.url, &homes[0].state("tokens/admin"));
    let person = Client::new(&answered_at.url, &admin.token);
    let work =
        Workload::prepare(admin, &homes[0], homes[0].remote_machine(), effort.runs(), 0).await;
    measure("across replicas", &work, waited_on.process.id(), &person, effort, report).await;
}

async fn measure(
    name: &str,
    work: &Workload,
    server: u32,
    person: &Client,
    effort: Effort,
    report: &mut Report,
) {
    let waiters = drive::repeat(effort.pick(10_000, 20), async |index| {
        let gate_id = work.ask(&work.runs[index % work.runs.len()]).await;
        let wait =
            WaitRequest { gate_id: gate_id.clone(), timeout_seconds: 600, ..Default::default() };
        let mut gateway = Client::new(&work.agent.url, &work.agent.token).gateway();
        let woken = tokio::spawn(async move {
            assert_eq!(gateway.wait(wait).await.unwrap().into_inner().verdict(), Verdict::Allow);
            Instant::now()
        });
        (gate_id, woken)
    })
    .await;
    let (pause, idle) = (effort.round(), Duration::from_millis(effort.pick(20_000, 300)));
    tokio::time::sleep(pause).await;
    let before = meter::cpu(&[server]);
    tokio::time::sleep(idle).await;
    let busy = (meter::cpu(&[server]) - before) / idle.as_micros() as f64;
    assert!(waiters.iter().all(|(_, woken)| !woken.is_finished()), "a waiter gave up");

    let (count, mut delays, mut waiters) = (waiters.len(), Vec::new(), waiters.into_iter());
    for (gate_id, woken) in waiters.by_ref().take(effort.pick(1000, 10)) {
        let start = Instant::now();
        person.answer(&gate_id, "allow").await.unwrap();
        delays.push(ms(woken.await.unwrap() - start));
    }
    report.figure(
        &format!("{count} waiters, {name}: peak MiB"),
        meter::peak(server),
        AtMost(300.0),
    );
    report.figure("  per cent of a core while all wait", busy * 100.0, None);
    report.figure("  answer to wake-up p50, ms", quantile(delays.clone(), 0.5), None);
    report.figure("  answer to wake-up p99, ms", quantile(delays, 0.99), AtMost(50.0));
    waiters.for_each(|(_, woken)| woken.abort());
}
