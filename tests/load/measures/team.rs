//! Five processes on PostgreSQL. The server sees no disk, so a call with a path comes twice.

use byleave_tests::{Cluster, Postgres, Sandbox};

use crate::{
    Effort,
    drive::{Round, closed_loop, open_loop},
    meter,
    report::Report,
    workload::Workload,
};

pub async fn run(effort: Effort, report: &mut Report) {
    let (postgres, laptop) = (Postgres::start("", &[]).await, Sandbox::new());
    let cluster = Cluster::start(Some(&postgres.url)).await;
    let work = Workload::prepare(
        cluster.admin.clone(),
        &laptop,
        laptop.remote_machine(),
        effort.runs(),
        0,
    )
    .await;
    let pids = Vec::from_iter(cluster.servers.values().map(|server| server.process.id()));
    let mut rounds = Vec::new();
    for _ in 0..effort.rounds() {
        rounds.push(closed_loop(&pids, effort.round(), async || work.host_event().await).await);
    }
    let peak = Round::median(&rounds);
    report.figure("five processes on PostgreSQL, decisions a second", peak.per_second, None);
    report.figure("  their CPU for each, us", peak.cpu_us, None);
    report.figure("  p99, ms", peak.p99_ms, None);
    report.figure(
        "  their peak resident memory, MiB",
        pids.iter().copied().map(meter::peak).sum(),
        None,
    );
    let half = open_loop(&pids, effort.round() * 3, peak.per_second / 2.0, async || {
        work.host_event().await
    })
    .await;
    report.figure("  open loop at half the peak, p50 ms", half.p50_ms, None);
    report.figure("  open loop at half the peak, p99 ms", half.p99_ms, None);
}
