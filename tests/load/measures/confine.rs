//! What the sandbox adds to a command: `byleave confine` beside the same shell alone.

use std::time::{Duration, Instant};

use byleave_tests::Confined;
use tokio::process::Command;

use crate::{
    Effort,
    drive::{ms, quantile},
    report::{Report, Target::AtMost},
};

const FILES_PER_DIRECTORY: usize = 10;

/// A sandbox is taken down after its command has ended, while an agent would be thinking.
const PAUSE: Duration = Duration::from_millis(100);

pub async fn run(effort: Effort, report: &mut Report) {
    for (files, target) in [(2_000, Some(AtMost(20.0))), (effort.pick(100_000, 200), None)] {
        let sandbox = Confined::new();
        let machine = &sandbox.machine;
        machine.write("work/.gitignore", ".env\nnode_modules\n");
        machine.repository("work").await;
        machine.write("work/.env", "KEY=made-up");
        for file in [".cargo/bin/cargo", ".cargo/registry/a", ".rustup/a", ".npm/_cacache/a"] {
            machine.write(&format!("home/{file}"), "");
        }
        for file in 0..files {
            let dir = file / FILES_PER_DIRECTORY;
            machine.write(&format!("work/node_modules/{}/{dir}/{file}.js", dir / 20), "");
        }
        let script = "test ! -s .env";
        let first = time(sandbox.command(script), true).await;
        let (mut confined, mut free) = (Vec::new(), Vec::new());
        for _ in 0..effort.pick(100, 2) {
            confined.push(time(sandbox.command(script), true).await);
            let mut shell = sandbox.as_its_user("bash");
            shell.args(["-c", script]);
            free.push(time(shell, false).await);
        }
        let added = quantile(confined, 0.5) - quantile(free, 0.5);
        report.figure(&format!("confining among {files} files, median ms added"), added, target);
        report.figure(&format!("confining among {files} files, first time, ms"), first, None);
    }
}

async fn time(mut command: Command, is_masked: bool) -> f64 {
    tokio::time::sleep(PAUSE).await;
    let start = Instant::now();
    let ran = command.as_std_mut().output().unwrap();
    let elapsed = ms(start.elapsed());
    assert_eq!(ran.status.code(), Some(if is_masked { 0 } else { 1 }), "{ran:?}");
    elapsed
}
