//! What is in `deploy/`, as far as it runs without a container runtime.

mod chart;
mod kubernetes;
mod monitoring;

use std::{env, path::Path};

use byleave_tests::{Client, Execute, Sandbox, Server, postgres_database, tools};
use tokio::process::Command;

use crate::main_job::main_job;

const TOKEN: &str = "an-admin-token-that-only-these-tests-use";

fn script(sandbox: &Sandbox, name: &str) -> Command {
    let mut script = sandbox.command(tools::repository(&format!("deploy/{name}")));
    script.env("PATH", env::var_os("PATH").unwrap());
    script
}

#[tokio::test]
#[ignore = "needs user namespaces and PostgreSQL: run tests/full.sh"]
async fn the_images_files_are_all_that_a_server_needs() {
    let node = Sandbox::new();
    script(&node, "rootfs.sh").arg(tools::byleave()).arg(node.path("image")).run().await.success();
    let mut serve = node.command(tools::system("unshare").unwrap());
    serve.args(["--map-root-user", "--root", &node.path("image"), "/byleave", "serve"]).env_clear();
    serve.env("BYLEAVE_HOME", "/var/lib/byleave/state").env("BYLEAVE_ADMIN_TOKEN", TOKEN);
    // By name, so that the resolver is at work.
    node.write("image/etc/hosts", "127.0.0.1 postgres\n");
    serve.env("BYLEAVE_DATABASE", postgres_database().await.replace("127.0.0.1", "postgres"));
    let (server, laptop) = (Server::start(serve).await, Sandbox::new());
    main_job(&laptop, &Client::new(&server.url, TOKEN), Some(laptop.remote_machine())).await;
}

#[tokio::test]
#[ignore = "needs Compose: run tests/full.sh"]
async fn the_compose_file_is_valid_and_demands_its_secrets() {
    let sandbox = Sandbox::new();
    let mut compose = sandbox.command(tools::pinned("docker-compose"));
    compose.args(["--env-file=/dev/null", "-f"]).arg(tools::repository("deploy/compose.yaml"));
    compose.args(["config", "--format=json"]).env("POSTGRES_PASSWORD", "secret");
    assert!(compose.run().await.stderr.contains("BYLEAVE_ADMIN_TOKEN"));
    let service =
        &compose.env("BYLEAVE_ADMIN_TOKEN", TOKEN).run().await.json()["services"]["byleave"];
    assert_eq!(service["ports"][0]["host_ip"], "127.0.0.1");
    let args = service["command"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());
    sandbox.byleave(&[]).args(args).arg("--help").run().await.success();
}

#[tokio::test]
#[ignore = "needs tar: run tests/full.sh"]
async fn the_release_archive_runs_the_demo_outside_the_checkout() {
    let elsewhere = Sandbox::new();
    let mut release = script(&elsewhere, "release.sh");
    release.arg(elsewhere.path("dist")).arg(tools::byleave());
    let archive = release.run().await.success();
    let mut tar = elsewhere.command(tools::system("tar").unwrap());
    elsewhere.link("bin/gzip", tools::system("gzip").unwrap());
    tar.args(["--strip-components=1", "-xzf", archive.trim()]).run().await.success();
    for file in ["LICENSE", "completions/_byleave", "proto/byleave/v1/gateway.proto"] {
        assert!(Path::new(&elsewhere.path("work")).join(file).exists(), "{file}");
    }
    let shown = elsewhere.command(elsewhere.path("work/byleave")).arg("demo").run().await.success();
    assert!(shown.contains("bound to project"), "{shown}");
}
