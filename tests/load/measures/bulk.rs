//! Commands on much data: a long export, a grant among many asks, and a long batch of checks.

use std::{io::Read, process::Stdio, time::Instant};

use byleave_tests::{Agent, Execute, eventually};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use crate::{
    Effort, commands,
    drive::{self, ms},
    meter,
    report::Report,
    workload::Laptop,
};

pub async fn run(effort: Effort, report: &mut Report) {
    let laptop = Laptop::start(effort.runs(), 0).await;
    let rows = effort.pick(25_000, 100);
    drive::repeat(rows, async |_| laptop.work.host_event().await).await;
    let (all, tenth) = (export(&laptop, rows).await, export(&laptop, rows / 10).await);
    report.ratio(
        &format!("decisions --json, {rows} rows against a tenth, peak MiB"),
        all,
        tenth,
        None,
    );
    remember(&laptop, effort.pick(990, 10), report).await;
    batch(&laptop, effort.pick(5000, 20), report).await;
}

/// The command's peak memory, as last seen while its output is read.
async fn export(laptop: &Laptop, rows: usize) -> f64 {
    let mut command = laptop.home.byleave(&["decisions", "--json", "--limit", &rows.to_string()]);
    let reading = spawn_blocking(move || {
        let mut child = command.as_std_mut().stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdout, mut printed, mut peak) = (child.stdout.take().unwrap(), Vec::new(), 0.0);
        loop {
            peak = meter::peak_if_running(child.id()).unwrap_or(peak);
            if stdout.by_ref().take(1 << 16).read_to_end(&mut printed).unwrap() == 0 {
                break;
            }
        }
        assert!(child.wait().unwrap().success());
        let printed: Value = serde_json::from_slice(&printed).unwrap();
        assert_eq!(printed["decisions"].as_array().unwrap().len(), rows);
        peak
    });
    reading.await.unwrap()
}

async fn remember(laptop: &Laptop, asks: usize, report: &mut Report) {
    let agent = Agent::bound(&laptop.work.agent, &laptop.work.projects[0]).await;
    let ask = async |number| agent.clone().bash(&format!("deploy {number}")).await.gate_id;
    let (first, second) = (ask(0).await, ask(1).await);
    drive::repeat(asks - 2, async |index| ask(index + 2).await).await;
    let answer = async |gate, pattern| {
        let args = ["answer", gate, "allow", "--remember", "run", "--pattern", pattern];
        drive::time(async { laptop.home.byleave(&args).run().await.success() }).await
    };
    let measure = format!("answer --remember with {asks} asks open, ms");
    report.figure(&measure, answer(&first, "bash=deploy 0").await, None);
    report.figure("  where it covers them all, ms", answer(&second, "bash=deploy *").await, None);
    let is_empty = async || laptop.work.admin.inbox().await.is_empty().then_some(());
    eventually("the covered asks to be answered", is_empty).await;
}

async fn batch(laptop: &Laptop, lines: usize, report: &mut Report) {
    let calls = Vec::from_iter(std::iter::repeat_with(commands::next).take(lines));
    let cwd = &laptop.work.any_run().dir;
    let line =
        |text| format!("{}\n", json!({"tool": "bash", "input": {"command": text}, "cwd": cwd}));
    let (input, start) =
        (String::from_iter(calls.iter().map(|call| line(&call.text))), Instant::now());
    let checked = laptop.home.byleave(&["check", "--batch"]).start_with(input).finish().await;
    let (time, printed) = (ms(start.elapsed()), checked.success());
    assert_eq!(printed.lines().count(), lines);
    for (call, line) in calls.iter().zip(printed.lines()) {
        let decision = &serde_json::from_str::<Value>(line).unwrap()["decision"];
        assert_eq!(*decision, call.verdict.to_string(), "{line}");
    }
    report.figure("check --batch through a server, ms a line", time / lines as f64, None);
}
