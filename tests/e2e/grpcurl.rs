//! Real grpcurl, with no proto files at hand.

use std::fs;

use byleave_proto::v1::{RunStatus, Verdict};
use byleave_tests::{Execute, Sandbox, Server, tools};

use crate::protocols::SERVICES;

#[tokio::test]
#[ignore = "needs grpcurl: run tests/full.sh"]
async fn lists_and_describes_every_service_with_its_comments() {
    let sandbox = Sandbox::new();
    let (server, _) = Server::local(&sandbox).await;
    let grpcurl = async |args: &[&str]| {
        let mut grpcurl = sandbox.command(tools::pinned("grpcurl"));
        grpcurl.args(["-plaintext", server.url.trim_start_matches("http://")]);
        grpcurl.args(args).run().await.success()
    };
    let listed = grpcurl(&["list"]).await;
    assert_eq!(Vec::from_iter(listed.lines().filter(|line| line.starts_with("byleave"))), SERVICES);

    let pool = byleave_rpc::methods::descriptors().unwrap();
    for service in SERVICES {
        let described = grpcurl(&["describe", service]).await;
        let lines = Vec::from_iter(described.lines().map(str::trim));
        for method in pool.get_service_by_name(service).unwrap().methods() {
            let signature = format!("rpc {} ", method.name());
            let at = lines.iter().position(|line| line.starts_with(&signature)).unwrap();
            assert!(lines[at - 1].starts_with("//"), "{signature}has no comment:\n{described}");
        }
    }
    let run = grpcurl(&["describe", "byleave.v1.Run"]).await;
    assert!(run.contains("// The project that it is bound to"), "{run}");
    assert!(grpcurl(&["describe"]).await.contains("service Health"));
}

/// Runs the `sh` blocks of the API manual as one script. A line `#> TEXT` is expected output.
#[tokio::test]
#[ignore = "needs grpcurl: run tests/full.sh"]
async fn the_manual_walks_through_the_main_job() {
    let manual = fs::read_to_string(tools::repository("docs/api.md")).unwrap();
    let blocks = manual.split("```sh\n").skip(1);
    let script: String = blocks.map(|block| block.split_once("```").unwrap().0).collect();

    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    for tool in ["curl", "grpcurl", "jq"] {
        sandbox.link(&format!("bin/{tool}"), tools::pinned(tool));
    }
    let file = sandbox.write("manual.sh", &script);
    let mut bash = sandbox.command(sandbox.path("bin/bash"));
    let printed = bash.args(["-euo", "pipefail", &file]).run().await.success();

    let mut rest = printed.as_str();
    for promised in script.lines().filter_map(|line| line.strip_prefix("#> ")) {
        let found = rest.split_once(promised);
        rest = found.unwrap_or_else(|| panic!("{promised:?} is not in its place in\n{printed}")).1;
    }
    let run = admin.runs().await.remove(0);
    assert_eq!(run.status(), RunStatus::Finished);
    assert_eq!(run.bound_project_id, admin.projects().await[0].id);
    let verdicts = Vec::from_iter(admin.decisions().await.iter().map(|it| it.verdict()));
    assert_eq!(verdicts, [Verdict::Allow, Verdict::Deny, Verdict::Allow]);
}
