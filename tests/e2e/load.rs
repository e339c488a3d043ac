//! A moment of each load test, for its answers alone.

use byleave_tests::Execute;
use tokio::process::Command;

#[tokio::test]
#[ignore = "needs Cerbos and PostgreSQL: run tests/full.sh"]
async fn every_measure_gets_only_right_answers() {
    for measure in [
        "decisions",
        "hook",
        "remote",
        "confine",
        "engine",
        "scale",
        "waiters",
        "sizes",
        "team",
        "tenants",
        "snapshots",
        "disk",
        "soak",
    ] {
        let mut load = Command::new(env!("CARGO_BIN_EXE_byleave-load"));
        let printed = load.args(["--smoke", measure]).run().await.success();
        let report: serde_json::Value =
            serde_json::from_str(printed.lines().last().unwrap()).unwrap();
        assert!(report["rows"][0]["value"].as_f64().unwrap() > 0.0, "{printed}");
    }
}
