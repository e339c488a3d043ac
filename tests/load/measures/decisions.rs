//! Decisions beside Cerbos, in interleaved rounds.

use rand::seq::IndexedRandom;

use crate::{
    Effort,
    cerbos::Cerbos,
    drive::{Round, closed_loop, one_by_one, open_loop},
    meter,
    report::{Report, Target::*},
    workload::Laptop,
};

pub async fn run(effort: Effort, report: &mut Report) {
    let (laptop, cerbos) = (Laptop::start(effort.runs(), 0).await, Cerbos::start().await);
    let (work, ours, theirs) = (&laptop.work, [laptop.pid()], [cerbos.process.id()]);
    let ask_peer = async || cerbos.decide(&work.any_run().id).await;
    let sessions = work.start_headless(effort.runs()).await;
    let ask_ours = async || work.decide_tool_call(sessions.choose(&mut rand::rng()).unwrap()).await;
    let (mut rounds, length) = ([(); 5].map(|()| Vec::new()), effort.round());
    for _ in 0..=effort.rounds() {
        rounds[0].push(closed_loop(&theirs, length, ask_peer).await);
        rounds[1].push(one_by_one(&theirs, length / 3, ask_peer).await);
        // Cerbos writes its log up to a second after it has replied.
        tokio::time::sleep(length / 2).await;
        rounds[2].push(closed_loop(&ours, length, ask_ours).await);
        rounds[3].push(one_by_one(&ours, length / 3, ask_ours).await);
        rounds[4].push(closed_loop(&ours, length, async || work.host_event().await).await);
    }
    // The first round warms each server up.
    let [peer, peer_alone, own, own_alone, events] =
        rounds.map(|rounds| Round::median(&rounds[1..]));
    report.ratio("DecideToolCall, a second", own.per_second, peer.per_second, AtLeast(1.8));
    report.ratio("  server CPU for each, us", own.cpu_us, peer.cpu_us, AtMost(0.4));
    report.ratio("  p50, ms", own.p50_ms, peer.p50_ms, None);
    report.ratio("  p99, ms", own.p99_ms, peer.p99_ms, None);
    report.ratio("  p50 with one caller, ms", own_alone.p50_ms, peer_alone.p50_ms, AtMost(1.1));
    report.ratio("HandleHostEvent, a second", events.per_second, peer.per_second, None);
    report.ratio("  server CPU for each, us", events.cpu_us, peer.cpu_us, None);
    let memory = (meter::peak(ours[0]), meter::peak(theirs[0]));
    report.ratio("peak resident memory, MiB", memory.0, memory.1, AtMost(1.0 / 3.0));

    let length = effort.round() * 3;
    let own = open_loop(&ours, length, own.per_second / 2.0, ask_ours).await;
    let peer = open_loop(&theirs, length, peer.per_second / 2.0, ask_peer).await;
    report.ratio(
        "open loop at half of each one's peak, a second",
        own.per_second,
        peer.per_second,
        None,
    );
    report.ratio("  p50, ms", own.p50_ms, peer.p50_ms, None);
    report.ratio("  p99, ms", own.p99_ms, peer.p99_ms, None);
}
