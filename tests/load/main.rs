//! The load tests. `docs/performance.md` has their method, and `run.sh` runs them.
//!
//! Each of `measures` sets up a [`workload`] or a peer, has [`drive`] call it, and adds to the
//! [`report`]. A wrong answer ends the program.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a load test reports a failure by panicking"
)]

mod cerbos;
mod commands;
mod drive;
mod measures;
mod meter;
mod report;
mod workload;

use std::{fs, path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum};

/// The callers share the cores with the server, so they too must be cheap.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures byleave beside its peers, and prints a table and a line of JSON.
#[derive(Parser)]
struct Args {
    /// What to measure [default: all but the soak]
    measures: Vec<Measure>,
    /// Run a moment of each, to check the answers. The figures mean nothing
    #[arg(long)]
    smoke: bool,
    /// Write the JSON to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measure {
    /// Decisions beside Cerbos: with 64 callers, with one, and at half the peak rate
    Decisions,
    /// The whole hook process beside OpenMoat's
    Hook,
    /// The round trips of a hook to a server that is far away
    Remote,
    /// What the sandbox adds to a command
    Confine,
    /// Analysis and verdict alone
    Engine,
    /// 10,000 rules, and a million stored decisions
    Scale,
    /// 10,000 gates with a waiter each
    Waiters,
    /// Inputs of ten times the size
    Sizes,
    /// Five processes on PostgreSQL
    Team,
    /// One person's hook while others flood the server; then commands on much data
    Tenants,
    /// A snapshot of 100,000 files beside `git status`
    Snapshots,
    /// What a decision, an ask, a turn and a run add to each database
    Disk,
    /// Twenty minutes of mixed work
    Soak,
}

/// How much of each measure is run.
#[derive(Clone, Copy)]
struct Effort {
    smoke: bool,
}

impl Effort {
    fn pick<T>(self, full: T, smoke: T) -> T {
        if self.smoke { smoke } else { full }
    }

    fn rounds(self) -> usize {
        self.pick(5, 1)
    }

    fn round(self) -> Duration {
        Duration::from_millis(self.pick(3000, 300))
    }

    fn runs(self) -> usize {
        self.pick(200, 10)
    }
}

// One thread, so that the callers take as little as they can from the server.
#[tokio::main(flavor = "current_thread")]
async fn main() {
    let Args { mut measures, smoke, json } = Args::parse();
    if measures.is_empty() {
        measures
            .extend(Measure::value_variants().iter().filter(|it| smoke || **it != Measure::Soak));
    }
    let (effort, mut report) = (Effort { smoke }, report::Report::new());
    for measure in measures {
        let report = &mut report;
        match measure {
            Measure::Decisions => measures::decisions::run(effort, report).await,
            Measure::Hook => measures::hook::run(effort, report).await,
            Measure::Remote => measures::remote::run(effort, report).await,
            Measure::Confine => measures::confine::run(effort, report).await,
            Measure::Engine => measures::engine::run(effort, report),
            Measure::Scale => measures::scale::run(effort, report).await,
            Measure::Waiters => measures::waiters::run(effort, report).await,
            Measure::Sizes => measures::sizes::run(effort, report).await,
            Measure::Team => measures::team::run(effort, report).await,
            Measure::Tenants => {
                measures::tenants::run(effort, report).await;
                measures::bulk::run(effort, report).await;
            }
            Measure::Snapshots => measures::snapshots::run(effort, report).await,
            Measure::Disk => measures::disk::run(effort, report).await,
            Measure::Soak => measures::soak::run(effort, report).await,
        }
    }
    match json {
        Some(file) => fs::write(file, report.json()).unwrap(),
        None => println!("\n{}", report.json()),
    }
}
