//! One person's hook, and the server's memory, while other people send all that they may.

use std::{cell::Cell, time::Duration};

use byleave_disk as facts;
use byleave_domain::{error, ids};
use byleave_proto::v1::*;
use byleave_tests::{Agent, Client};
use futures::future::join_all;
use serde_json::json;
use tokio::{task::spawn_blocking, time::sleep};
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::hook::fire;
use crate::{
    Effort, commands,
    drive::quantile,
    meter,
    report::{Report, Target::AtMost},
    workload::{self, Laptop},
};

/// The chart's limit.
const MEMORY_MIB: f64 = 512.0;

pub async fn run(effort: Effort, report: &mut Report) {
    flood(effort, report).await;
    let scale = effort.pick(1, 400);
    let (command_bytes, body_bytes) = ((1 << 20) / scale, (15 << 20) / scale);
    strain("four long commands at once", report, async |laptop| {
        let (agent, command) = (stranger(laptop, "ann").await, long("echo", " a", command_bytes));
        join_all([(); 4].map(|()| insist(&agent, "bash", &command))).await;
    })
    .await;
    strain("four people's worst calls at once", report, async |laptop| {
        let people = ["ann", "bob", "cy", "di"].into_iter().take(effort.pick(4, 1));
        join_all(people.map(|owner| worst(laptop, owner, command_bytes, body_bytes))).await;
    })
    .await;
}

async fn flood(effort: Effort, report: &mut Report) {
    let laptop = Laptop::start(effort.pick(20, 2), 0).await;
    let (agent, connections) = (stranger(&laptop, "ann").await, effort.pick(1500, 80));
    let (mut alone, mut flooded) = (Vec::new(), Vec::new());
    for _ in 0..effort.pick(3, 1) {
        alone.extend(hooks_during(&laptop, sleep(effort.round() / 2)).await.all_allowed());
        let callers = Vec::from_iter((0..connections).map(|_| {
            let agent = agent.through(&Client::new(&agent.client.url, &agent.client.token));
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    if let Some(verdict) = call(&agent, "bash", r#"{"command": "pwd -P"}"#).await {
                        assert_eq!(verdict, Verdict::Allow);
                    }
                }
            }))
        }));
        flooded.extend(hooks_during(&laptop, sleep(effort.round() * 3 / 2)).await.all_allowed());
        assert!(callers.iter().all(|caller| !caller.is_finished()), "a caller gave up");
        drop(callers);
        sleep(effort.round() / 3).await;
    }
    let median = format!("a hook beside a flood on {connections} connections, median ms");
    for (measure, share) in [(&*median, 0.5), ("  p90 ms", 0.9)] {
        let [flooded, alone] = [&flooded, &alone].map(|times| quantile(times.clone(), share));
        report.ratio(measure, flooded, alone, AtMost(2.0));
    }
    report.figure("  the server's peak MiB", meter::peak(laptop.pid()), AtMost(MEMORY_MIB));
}

/// Runs `load` on a new server.
async fn strain(name: &str, report: &mut Report, load: impl AsyncFn(&Laptop)) {
    let laptop = Laptop::start(2, 0).await;
    let Hooks { times, denials } = hooks_during(&laptop, load(&laptop)).await;
    report.figure(&format!("{name}, peak MiB"), meter::peak(laptop.pid()), AtMost(MEMORY_MIB));
    report.figure("  another person's hook, median ms", quantile(times.clone(), 0.5), None);
    report.figure("  their slowest, ms", times.into_iter().fold(0.0, f64::max), None);
    report.figure("  those denied for want of an answer", denials.len() as f64, AtMost(0.0));
    denials.iter().for_each(|reply| eprintln!("{reply}"));
}

/// Each kind of call that costs much memory, all at once and each on a connection of its own.
async fn worst(laptop: &Laptop, owner: &str, command_bytes: usize, body_bytes: usize) {
    let (agent, member) =
        (stranger(laptop, owner).await, laptop.work.admin.issue(Role::Member, owner).await);
    let mut calls = vec![
        ("bash", long("echo", " a", command_bytes)),
        ("bash", long("a", ";a", command_bytes)),
        (
            "write",
            json!({"path": "notes.txt", "content": "a\n".repeat(body_bytes / 3)}).to_string(),
        ),
        // Parsed JSON is largest where its values are smallest.
        ("import", format!(r#"{{"rows": [{}0]}}"#, r#"{"a":0},"#.repeat(body_bytes / 160))),
        // The most words that are parsed.
        ("bash", long("echo", " a", command_bytes * 28 / 100)),
    ];
    // Just too short to be made to wait for each other.
    calls.extend(vec![("bash", long("cat", " a", command_bytes * 31 / 1024)); 24]);
    let calls = join_all(calls.iter().map(async |(tool, input)| {
        insist(&agent.through(&Client::new(&agent.client.url, &agent.client.token)), tool, input)
            .await;
    }));
    let reads = join_all([(); 4].map(async |()| {
        loop {
            let list = ListDecisionsRequest { page_size: 1000, ..Default::default() };
            unless_refused(member.permission().list_decisions(list).await);
            sleep(Duration::from_millis(250)).await;
        }
    }));
    tokio::select! {
        _ = calls => {}
        _ = reads => {}
    }
}

#[derive(Default)]
struct Hooks {
    times: Vec<f64>,
    /// The replies of those that failed closed.
    denials: Vec<String>,
}

impl Hooks {
    fn all_allowed(self) -> Vec<f64> {
        assert!(self.denials.is_empty(), "{:?}", self.denials);
        self.times
    }
}

/// Runs the hook of the server's own person, again and again, until `load` ends.
async fn hooks_during(laptop: &Laptop, load: impl Future) -> Hooks {
    let (mut fired, is_over) = (Hooks::default(), Cell::new(false));
    let hooks = async {
        while !is_over.get() {
            let (run, command) = (laptop.work.any_run(), commands::next_with(Verdict::Allow));
            let mut hook = laptop.home.byleave(&["hook", "claude-code"]);
            hook.current_dir(&run.dir);
            let payload = workload::payload(run, command);
            let (time, reply) = spawn_blocking(move || fire(&mut hook, &payload)).await.unwrap();
            fired.times.push(time);
            match reply.contains(r#""permissionDecision":"deny""#) {
                true => fired.denials.push(reply),
                false => workload::verify(&reply, command),
            }
            sleep(Duration::from_millis(10)).await;
        }
    };
    let loading = async {
        load.await;
        is_over.set(true);
    };
    tokio::join!(biased; hooks, loading);
    fired
}

async fn stranger(laptop: &Laptop, owner: &str) -> Agent {
    Agent::topic(&laptop.work.admin.issue(Role::Agent, owner).await).await
}

fn long(start: &str, repeated: &str, bytes: usize) -> String {
    json!({"command": start.to_owned() + &repeated.repeat((bytes - start.len()) / repeated.len())})
        .to_string()
}

/// Repeats a call until the server takes it.
async fn insist(agent: &Agent, tool: &str, input: &str) {
    while call(agent, tool, input).await.is_none() {
        sleep(Duration::from_millis(250)).await;
    }
}

/// A call's verdict, unless the server says to try later.
async fn call(agent: &Agent, tool: &str, input: &str) -> Option<Verdict> {
    let call = Call { tool: tool.into(), input_json: input.into(), ..Default::default() };
    let mut request = DecideToolCallRequest {
        request_id: ids::request_id(),
        session_id: agent.session_id.clone(),
        call: Some(call),
        ..Default::default()
    };
    loop {
        let reply = agent.client.gateway().decide_tool_call(request.clone()).await;
        let reply = unless_refused(reply)?.into_inner();
        let Some(need) = &reply.need_facts else { return Some(reply.verdict()) };
        facts::gather(need, request.facts.get_or_insert_default());
    }
}

fn unless_refused<T>(result: Result<T, Status>) -> Option<T> {
    if result.as_ref().is_err_and(error::is_transient) { None } else { Some(result.unwrap()) }
}
