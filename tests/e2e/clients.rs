//! Clients in other languages, against a server that cannot see their disk.

use std::fs;

use byleave_proto::v1::RunStatus;
use byleave_tests::{Cluster, Execute, Sandbox, tools};

#[tokio::test]
#[ignore = "needs Python and grpcio: run tests/full.sh"]
async fn the_commands_at_the_top_of_the_python_example_drive_the_main_job() {
    let (cluster, laptop) = (Cluster::start(None).await, Sandbox::new());
    // Python finds its packages from where its program really is.
    let python = fs::read_link(tools::pinned("python")).unwrap();
    laptop.script("python", &format!("exec '{}' \"$@\"", python.display()));
    let source = fs::read_to_string(tools::repository("docs/examples/python/main_job.py")).unwrap();
    let header = source.split(r#"""""#).nth(1).unwrap().lines();
    let pasted = Vec::from_iter(header.filter(|line| line.starts_with("    "))).join("\n");

    let mut bash = laptop.command(laptop.path("bin/bash"));
    bash.current_dir(tools::repository(".")).args(["-ec", &pasted]).envs(cluster.admin.env());
    // The pinned copy has the package, so pip has nothing to fetch.
    let printed = bash.envs([("PIP_NO_INDEX", "1"), ("PIP_QUIET", "1")]).run().await.success();
    let expected = [
        "OUTCOME_KIND_REGISTERED_AND_BOUND",
        "git status: VERDICT_ALLOW",
        "cat .env: VERDICT_DENY",
        "cargo publish: VERDICT_ALLOW",
        &format!("bound to {}", cluster.admin.projects().await[0].id),
    ];
    assert_eq!(Vec::from_iter(printed.lines()), expected);
}

#[tokio::test]
#[ignore = "needs k6: run tests/full.sh"]
async fn the_k6_script_drives_the_main_job() {
    let (cluster, laptop) = (Cluster::start(None).await, Sandbox::new());
    let mut k6 = laptop.command(tools::pinned("k6"));
    k6.args(["run", "--no-usage-report", "--address=", "--vus=2", "--iterations=6"]);
    k6.arg(tools::repository("tests/load/main_job.js")).envs(cluster.admin.env());
    k6.run().await.success();
    let runs = cluster.admin.runs().await;
    assert_eq!((runs.len(), cluster.admin.decisions().await.len()), (6, 6 * 12));
    assert!(runs.iter().all(|run| run.status() == RunStatus::Finished));
    assert!(runs.iter().all(|run| !run.bound_project_id.is_empty()));
}
