//! `byleave confine` with the real bubblewrap: what a command can and cannot do.
#![cfg(target_os = "linux")]

mod files;
mod git;
mod network;
mod probe;
mod processes;
mod tools;

use byleave_tests::Confined;

/// What every planted secret holds.
const SECRET: &str = "made-up-secret";

/// Asserts that each script fails, in one sandbox.
async fn refuses(sandbox: &Confined, scripts: &[&str]) {
    let tries = scripts
        .iter()
        .enumerate()
        .map(|(number, script)| format!("if ({script}) >/dev/null 2>&1; then echo {number}; fi\n"));
    let passed = sandbox.run(&String::from_iter(tries)).await.success();
    let passed =
        Vec::from_iter(passed.lines().map(|number| scripts[number.parse::<usize>().unwrap()]));
    assert!(passed.is_empty(), "the sandbox let these pass: {passed:#?}");
}
