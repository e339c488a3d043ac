//! Decisions beside Cerbos, in interleaved rounds.

use crate::{
    Effort,
    cerbos::Cerbos,
    drive::{Round, closed_loop, open_loop},
    meter,
    report::{Report, Target::*},
    workload::Laptop,
};

pub async fn run(effort: Effort, report: &mut Report) {
    let (laptop, cerbos) = (Laptop::start(effort.runs(), 0).await, Cerbos::start().await);
    let (work, ours, theirs) = (&laptop.work, [laptop.pid()], [cerbos.process.id()]);
    let ask_peer = async || cerbos.decide(&work.any_run().id).await;
    let mut rounds = [(); 3].map(|()| Vec::new());
    for _ in 0..=effort.rounds() {
        rounds[0].push(closed_loop(&theirs, effort.round(), ask_peer).await);
        // Cerbos writes its log up to a second after it has replied.
        tokio::time::sleep(effort.round() / 2).await;
        rounds[1].push(closed_loop(&ours, effort.round(), async || work.decide().await).await);
        rounds[2].push(closed_loop(&ours, effort.round(), async || work.host_event().await).await);
    }
    // The first round warms each server up.
    let [peer, direct, gateway] = rounds.map(|rounds| Round::median(&rounds[1..]));
    report.ratio("decisions a second", direct.per_second, peer.per_second, AtLeast(3.0));
    report.ratio("  server CPU for each, us", direct.cpu_us, peer.cpu_us, AtMost(1.0 / 3.0));
    report.ratio("  p50, ms", direct.p50_ms, peer.p50_ms, None);
    report.ratio("  p99, ms", direct.p99_ms, peer.p99_ms, AtMost(0.5));
    report.ratio(
        "through the gateway, a second",
        gateway.per_second,
        peer.per_second,
        AtLeast(1.5),
    );
    report.ratio("  server CPU for each, us", gateway.cpu_us, peer.cpu_us, None);
    report.ratio("  p99, ms", gateway.p99_ms, peer.p99_ms, None);
    let memory = (meter::peak(ours[0]), meter::peak(theirs[0]));
    report.ratio("peak resident memory, MiB", memory.0, memory.1, AtMost(1.0 / 3.0));

    let length = effort.round() * 3;
    let direct =
        open_loop(&ours, length, direct.per_second / 2.0, async || work.decide().await).await;
    let peer = open_loop(&theirs, length, peer.per_second / 2.0, ask_peer).await;
    report.ratio(
        "open loop at half of each one's peak, a second",
        direct.per_second,
        peer.per_second,
        None,
    );
    report.ratio("  p50, ms", direct.p50_ms, peer.p50_ms, None);
    report.ratio("  p99, ms", direct.p99_ms, peer.p99_ms, None);
}
