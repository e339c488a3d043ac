use std::{
    env,
    path::{Path, PathBuf},
};

use byleave_tests::{Confined, Execute, tools};
use sha2::{Digest, Sha256};

/// Runs `script` with the programs in `dir` on its `PATH`.
async fn run_with(sandbox: &Confined, dir: &Path, script: &str) -> String {
    let mut command = sandbox.command(&format!("set -e; {script}"));
    command.env("PATH", format!("{}:/usr/bin:/bin", dir.display())).run().await.success()
}

fn beside(program: PathBuf) -> PathBuf {
    std::fs::read_link(program).unwrap().parent().unwrap().to_owned()
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn a_cache_is_writable_lasts_and_is_unchanged_outside() {
    for (mut sandbox, overlays) in [true, false].into_iter().flat_map(|overlays| {
        Confined::for_each_user().into_iter().map(move |sandbox| (sandbox, overlays))
    }) {
        sandbox.ticket.bubblewrap.overlays = overlays;
        sandbox.machine.write("home/.cache/pip/old", "the person's");
        sandbox.machine.write("home/.cache/other/token", super::SECRET);
        let files = "~/.cache/pip/old ~/.cache/new/a ~/.npm/_cacache/a ~/go/pkg/mod/a";
        sandbox
            .output(&format!("for f in {files}; do mkdir -p $(dirname $f); echo x > $f; done"))
            .await;
        assert_eq!(sandbox.output(&format!("cat {files}")).await, "x\n".repeat(4));
        super::refuses(&sandbox, &["cat ~/.cache/other/token"]).await;
        assert_eq!(sandbox.read("home/.cache/pip/old").unwrap(), "the person's");
        assert_eq!(sandbox.read("home/.cache/new/a"), None);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn cargo_tests_a_crate_offline_from_the_persons_cache() {
    let cargo = PathBuf::from(env!("CARGO"));
    for overlays in [true, false] {
        let mut sandbox = Confined::new();
        sandbox.ticket.bubblewrap.overlays = overlays;
        let (machine, dir) = (&sandbox.machine, cargo.parent().unwrap());
        let package = |name: &str| {
            format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n")
        };
        machine.write("registry/two-1.0.0/Cargo.toml", package("two"));
        machine.write("registry/two-1.0.0/src/lib.rs", "pub const TWO: u8 = 2;");
        let archive = machine.path("registry/two-1.0.0.crate");
        let mut tar = machine.command("/bin/tar");
        tar.env("PATH", "/usr/bin:/bin")
            .args(["czf", &archive, "-C", "../registry", "two-1.0.0"])
            .run()
            .await
            .success();
        let checksum = format!("{:x}", Sha256::digest(std::fs::read(&archive).unwrap()));
        let entry = format!(
            r#"{{"name":"two","vers":"1.0.0","deps":[],"features":{{}},"cksum":"{checksum}"}}"#
        );
        machine.write("registry/3/t/two", entry);
        machine.write("registry/config.json", format!(r#"{{"dl":"file://{archive}?{{crate}}"}}"#));
        let registry = machine.repository("registry").await;
        machine.write(
            "home/.cargo/config.toml",
            format!("[registries.own]\nindex = 'file://{registry}'\n"),
        );
        machine.write(
            "work/Cargo.toml",
            package("app") + "[dependencies]\ntwo = { version = '1', registry = 'own' }\n",
        );
        machine.write("work/src/lib.rs", "#[test] fn adds() { assert_eq!(two::TWO, 2) }");
        let mut fetch = machine.command(&cargo);
        fetch
            .arg("fetch")
            .env("PATH", format!("{}:/usr/bin:/bin", dir.display()))
            .run()
            .await
            .success();

        let printed = run_with(&sandbox, dir, "cargo test --offline --lib").await;
        assert!(printed.contains("test adds ... ok"), "{printed}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn npm_installs_offline_and_tests_a_program_that_loads_its_env_file() {
    let (sandbox, dir) = (Confined::new(), beside(tools::pinned("node")));
    sandbox.machine.write("work/.env", format!("KEY={}", super::SECRET));
    sandbox.machine.write("work/two/package.json", r#"{"name": "two", "version": "1.0.0"}"#);
    sandbox.machine.write("work/two/index.js", "module.exports = 2");
    sandbox
        .machine
        .write("work/package.json", r#"{"scripts": {"test": "node --env-file=.env test.js"}}"#);
    let server = "const server = require('net').createServer(it => it.end(`${require('two')} ${process.env.KEY}`))
        server.listen(0, '127.0.0.1', () => require('net').connect(server.address().port, '127.0.0.1')
            .on('end', () => server.close()).pipe(process.stdout))";
    sandbox.machine.write("work/test.js", server);
    let script =
        "(npm pack ./two; npm install --offline --no-audit ./two-1.0.0.tgz) >&2; npm test --silent";
    assert_eq!(run_with(&sandbox, &dir, script).await, "2 undefined");
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn pytest_runs_a_test_with_a_temp_directory_and_a_process_of_its_own() {
    let sandbox = Confined::new();
    let test = "import multiprocessing
def test_it(tmp_path):
    (tmp_path / 'a').write_text('a')
    with multiprocessing.get_context('spawn').Pool(1) as pool:
        assert pool.map(abs, [-1]) == [1]";
    sandbox.machine.write("work/test_it.py", test);
    // As with pipx, only a link to the program is on the `PATH`.
    sandbox.machine.link("bin/pytest", std::fs::read_link(tools::pinned("pytest")).unwrap());
    assert!(sandbox.output("pytest -q").await.contains("1 passed"));
}
