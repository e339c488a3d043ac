//! A large policy and a large store, each beside a small one.

use byleave_proto::v1::*;

use crate::{
    Effort,
    drive::{self, Round, closed_loop, quantile},
    report::{Report, Target::AtMost},
    workload::{Laptop, Workload},
};

const PAGE: usize = 100;
const LISTS: [&str; 8] = [
    "decisions",
    "a run's decisions",
    "a project's decisions",
    "denials",
    "runs",
    "a project's runs",
    "open gates",
    "projects",
];

pub async fn run(effort: Effort, report: &mut Report) {
    let active = effort.runs();
    let large = Laptop::start(active, effort.pick(9900, 900)).await;
    compare("10,000 rules", &large, effort, report).await;
    drop(large);

    let mut large = Laptop::start(effort.pick(10_000, 30), 0).await;
    fill(&large.work, effort.pick(1_000_000, 300)).await;
    // The small store has just enough for a page of each list.
    let mut small = Laptop::start(active, 0).await;
    large.work.runs.truncate(effort.pick(10, 2));
    small.work.runs.truncate(effort.pick(10, 2));
    for work in [&small.work, &large.work] {
        fill(work, effort.pick(2000, 100)).await;
        drive::repeat(effort.pick(PAGE, 5), async |_| work.ask(&work.runs[1]).await).await;
    }
    for list in LISTS {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..effort.pick(101, 1) {
            for (work, times) in [&large.work, &small.work].into_iter().zip(&mut times) {
                times.push(drive::time(first_page(work, list)).await);
            }
        }
        let [large, small] = times.map(|times| quantile(times, 0.5));
        report.ratio(&format!("large store, first page of {list}, ms"), large, small, AtMost(1.5));
    }
    drop(small);

    large.work.add_runs(0).await;
    large.work.runs.truncate(active);
    compare("a million decisions and 10,000 runs", &large, effort, report).await;
}

async fn fill(work: &Workload, decisions: usize) {
    drive::repeat(decisions, async |_| work.decide().await).await;
}

/// Each of the base's rounds is on a new server, so that its store stays small.
async fn compare(name: &str, large: &Laptop, effort: Effort, report: &mut Report) {
    let round = async |laptop: &Laptop| {
        fill(&laptop.work, effort.pick(500, 10)).await;
        closed_loop(&[laptop.pid()], effort.round(), async || laptop.work.decide().await).await
    };
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..effort.rounds() {
        rounds[0].push(round(large).await);
        rounds[1].push(round(&Laptop::start(effort.runs(), 0).await).await);
    }
    let [large, small] = rounds.map(|rounds| Round::median(&rounds));
    let each = |round: Round| 1e6 / round.per_second;
    report.ratio(&format!("{name}, us for each decision"), each(large), each(small), AtMost(1.5));
    report.ratio("  server CPU for each, us", large.cpu_us, small.cpu_us, AtMost(1.5));
}

async fn first_page(work: &Workload, list: &str) {
    let (admin, run) = (&work.admin, &work.runs[0]);
    let decisions = async |request| {
        admin.permission().list_decisions(request).await.unwrap().into_inner().decisions.len()
    };
    // As many as the small store has in one project.
    let runs = async |request| {
        admin
            .session()
            .list_runs(ListRunsRequest { page_size: 20, ..request })
            .await
            .unwrap()
            .into_inner()
            .runs
            .len()
    };
    let (run_id, project_id) = (run.id.clone(), run.bound_project_id.clone());
    let found = match list {
        "decisions" => decisions(Default::default()).await,
        "a run's decisions" => {
            decisions(ListDecisionsRequest { run_id, ..Default::default() }).await
        }
        "a project's decisions" => {
            decisions(ListDecisionsRequest { project_id, ..Default::default() }).await
        }
        "denials" => {
            decisions(ListDecisionsRequest { verdict: Verdict::Deny.into(), ..Default::default() })
                .await
        }
        "runs" => runs(ListRunsRequest::default()).await,
        "a project's runs" => runs(ListRunsRequest { project_id, ..Default::default() }).await,
        "open gates" => admin.inbox().await.len(),
        _ => admin.projects().await.len(),
    };
    assert!((1..=PAGE).contains(&found), "{found} {list}");
}
