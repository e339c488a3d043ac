//! A command, a file and a message, each at one size and at ten times that.

use byleave_proto::v1::Verdict;
use byleave_tests::{Agent, block};
use serde_json::json;

use crate::{
    Effort, commands,
    drive::{self, quantile},
    meter,
    report::{Report, Target::AtMost},
    workload::Laptop,
};

pub async fn run(effort: Effort, report: &mut Report) {
    // A much longer command would pass the limit on its parts, and not be followed to its end.
    for (kind, bytes) in [("command", 20_000), ("file", 1_000_000), ("message", 1_000_000)] {
        let bytes = bytes / effort.pick(1, 100);
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..effort.rounds() {
            samples[0].push(sample(kind, bytes * 10).await);
            samples[1].push(sample(kind, bytes).await);
        }
        for (index, figure) in ["ms", "MiB more at the peak"].iter().enumerate() {
            let [large, small] =
                samples.each_ref().map(|all| quantile(all.iter().map(|sample| sample[index]), 0.5));
            let measure =
                format!("a {kind} of {} kB against {}, {figure}", bytes / 100, bytes / 1000);
            report.ratio(&measure, large, small, AtMost(12.0));
        }
    }
}

/// The time and the memory that one input takes on a new server.
async fn sample(kind: &str, bytes: usize) -> [f64; 2] {
    let laptop = Laptop::start(0, 0).await;
    let mut agent = Agent::bound(&laptop.work.agent, &laptop.work.projects[0]).await;
    // The first of its kind pays for what is set up once.
    submit(&mut agent, kind, text(1000)).await;
    let (text, before) = (text(bytes), meter::resident(laptop.pid()));
    let time = drive::time(submit(&mut agent, kind, text)).await;
    [time, meter::peak(laptop.pid()) - before]
}

fn text(bytes: usize) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        text.extend([&commands::next_with(Verdict::Allow).text, "\n"]);
    }
    text
}

async fn submit(agent: &mut Agent, kind: &str, text: String) {
    match kind {
        "command" => {
            let decided = agent.bash(&text).await;
            assert_eq!(decided.verdict(), Verdict::Allow, "{}", decided.reason);
        }
        "file" => {
            let write = agent.request("write", json!({"path": "notes.txt", "content": text}));
            assert_eq!(agent.decide(write).await.verdict(), Verdict::Ask);
        }
        _ => drop(
            agent
                .open_gate(&(text + &block("await-confirmation", json!({"title": "Go on?"}))))
                .await,
        ),
    }
}
