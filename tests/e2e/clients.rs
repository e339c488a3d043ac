//! Clients in other languages, against a server that cannot see their disk.

use std::fs;

use byleave_proto::v1::RunStatus;
use byleave_tests::{Cluster, Execute, Sandbox, tools};

#[tokio::test]
#[ignore = "needs Python and grpcio: run tests/full.sh"]
async fn the_python_example_drives_the_main_job() {
    let (cluster, laptop) = (Cluster::start(None).await, Sandbox::new());
    // Python finds its packages from where its program really is.
    let python = fs::read_link(tools::pinned("python")).unwrap();
    let protos = fs::read_dir(tools::repository("proto/byleave/v1")).unwrap();
    let mut protoc = laptop.command(&python);
    protoc.args(["-m", "grpc_tools.protoc", "--python_out=.", "--grpc_python_out=.", "-I"]);
    protoc.arg(tools::repository("proto")).args(protos.map(|file| file.unwrap().path()));
    protoc.run().await.success();

    let mut example = laptop.command(&python);
    example.arg(tools::repository("examples/python/main_job.py")).arg(laptop.dir("shop"));
    let printed = example.env("PYTHONPATH", ".").envs(cluster.admin.env()).run().await.success();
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
