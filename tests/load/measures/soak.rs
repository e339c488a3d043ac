//! Steady tool calls, while whole runs start, bind, ask and end. Memory must stay flat.

use std::time::Duration;

use byleave_proto::v1::Verdict;
use byleave_tests::{Agent, create_block};

use crate::{
    Effort, commands,
    drive::open_loop,
    meter,
    report::{Report, Target::AtMost},
    workload::{Laptop, Workload},
};

pub async fn run(effort: Effort, report: &mut Report) {
    let laptop = Laptop::start(effort.runs(), 0).await;
    let (work, server) = (&laptop.work, [laptop.pid()]);
    let quarter = effort.pick(Duration::from_secs(300), Duration::from_millis(250));
    let mut memory = Vec::new();
    for number in 1..=4 {
        tokio::join!(
            open_loop(&server, quarter, effort.pick(1000.0, 50.0), async || work
                .host_event()
                .await),
            open_loop(&server, quarter, 5.0, async || whole_run(work).await),
        );
        memory.push(meter::resident(laptop.pid()));
        report.figure(
            &format!("soak, resident MiB after {:?}", quarter * number),
            memory[memory.len() - 1],
            None,
        );
    }
    report.ratio("soak, last quarter against the first, MiB", memory[3], memory[0], AtMost(1.2));
}

async fn whole_run(work: &Workload) {
    let mut agent = Agent::topic(&work.agent).await;
    let bind = agent.open_gate(&create_block(&work.any_run().dir)).await;
    work.admin.answer(&bind.id, "approve").await.unwrap();
    assert!(!agent.outcome(&bind.id).await.project_id.is_empty());
    let ask = agent.bash(&commands::next_with(Verdict::Ask).text).await.gate_id;
    let (waited, answered) = tokio::join!(agent.wait(&ask), work.admin.answer(&ask, "allow"));
    answered.unwrap();
    assert_eq!(waited.verdict(), Verdict::Allow);
    agent.end().await;
}
