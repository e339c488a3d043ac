//! The whole hook process, from its start to its exit, beside `openmoat guard`.

use std::{io::Write, process::Stdio, time::Instant};

use byleave_proto::v1::Verdict;
use byleave_tests::{Execute, tools};
use tokio::process::Command;

use crate::{
    Effort, commands,
    drive::{ms, quantile},
    report::{Report, Target::AtMost},
    workload::{self, Laptop},
};

/// What OpenMoat's default policy allows as well.
const COMMON: [&str; 6] = ["git status", "git diff", "git log", "git show", "ls ", "wc "];

pub async fn run(effort: Effort, report: &mut Report) {
    let Laptop { server: _server, work, home } = &Laptop::start(effort.runs(), 0).await;
    let mut hooks = vec![home.byleave(&["hook", "claude-code"])];
    // The peer takes minutes to build, and a smoke run compares nothing.
    if !effort.smoke {
        let openmoat = || home.command(tools::pinned("openmoat"));
        home.dir("home/.claude");
        openmoat().args(["init", "--hosts", "claude-code"]).run().await.success();
        hooks.push(openmoat());
        hooks[1].args(["guard", "--host", "claude-code"]);
    }
    let allowed = std::iter::repeat_with(|| commands::next_with(Verdict::Allow));
    let common =
        allowed.filter(|command| COMMON.iter().any(|start| command.text.starts_with(start)));
    let mut times = vec![Vec::new(); hooks.len()];
    for command in common.take(effort.pick(300, 5)) {
        let run = work.any_run();
        for (hook, times) in hooks.iter_mut().zip(&mut times) {
            let (time, reply) = fire(hook.current_dir(&run.dir), &workload::payload(run, command));
            workload::verify(&reply, command);
            times.push(time);
        }
    }
    let medians = Vec::from_iter(times.into_iter().map(|times| quantile(times, 0.5)));
    match medians[..] {
        [ours, theirs] => report.ratio("hook process, median ms", ours, theirs, AtMost(1.0 / 7.0)),
        _ => report.figure("hook process, median ms", medians[0], None),
    }
}

/// The milliseconds that a hook takes, and its reply.
pub fn fire(hook: &mut Command, payload: &str) -> (f64, String) {
    let start = Instant::now();
    let mut child = hook.as_std_mut().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(payload.as_bytes()).unwrap();
    let reply = child.wait_with_output().unwrap().stdout;
    (ms(start.elapsed()), String::from_utf8(reply).unwrap())
}
