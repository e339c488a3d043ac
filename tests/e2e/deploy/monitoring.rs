//! The chart's alert rules and dashboard, as Helm renders them, against promtool and a real server.

use std::{collections::BTreeSet, fs};

use byleave_tests::{Agent, Execute, ROLES, Sandbox, eventually, tools};
use serde_json::{Value, json};

use crate::observability::{metrics, with_metrics};

/// Prometheus adds these to what it scrapes.
const TARGET_LABELS: [&str; 3] = ["job", "instance", "namespace"];

#[tokio::test]
#[ignore = "needs Helm and promtool: run tests/full.sh"]
async fn alerts_fire_and_they_and_the_dashboard_read_what_a_server_exports() {
    let laptop = Sandbox::new();
    let render = async |part: &str| {
        let mut helm = laptop.command(tools::pinned("helm"));
        helm.args(["template", "byleave"]).arg(tools::repository("deploy/helm/byleave"));
        helm.args(["--show-only", "templates/monitoring.yaml", "--set"]);
        helm.arg(format!("metrics.{part}.enabled=true,metrics.{part}.labels.team=7"));
        let rendered = helm.run().await.success();
        assert!(rendered.contains("\n    team: \"7\"\n"), "{rendered}");
        rendered
    };
    let promtool = async |verb: &str, file: &str| {
        let mut promtool = laptop.command(tools::pinned("promtool"));
        promtool.args([verb, "rules", file]).run().await.success()
    };
    assert!(render("podMonitor").await.contains("- port: metrics"));

    let rules = render("alerts").await.split_once("\nspec:\n").unwrap().1.to_owned();
    let alerts = Vec::from_iter(rules.lines().filter_map(|it| it.trim().strip_prefix("- alert: ")));
    let checked = promtool("check", &laptop.write("alerts.yaml", &rules)).await;
    assert!(checked.contains(&format!("{} rules found", alerts.len())), "{checked}");
    let unit_tests = tools::repository("tests/cases/alerts.yaml");
    promtool("test", unit_tests.to_str().unwrap()).await;
    for file in [unit_tests, tools::repository("docs/operations.md")] {
        let text = fs::read_to_string(&file).unwrap();
        assert_eq!(alerts.iter().find(|alert| !text.contains(**alert)), None, "{file:?} lacks it");
    }

    let map = render("dashboard").await;
    let text: String = serde_json::from_str(map.split_once("byleave.json:").unwrap().1).unwrap();
    let dashboard: Value = serde_json::from_str(&text).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries = Vec::from_iter(
        targets.map(|target| target["expr"].as_str().unwrap().replace("$__rate_interval", "5m")),
    );
    let record = |(number, query)| json!({"record": format!("query{number}"), "expr": query});
    let records = Vec::from_iter(queries.iter().enumerate().map(record));
    let group = json!({"groups": [{"name": "dashboard", "rules": records}]});
    promtool("check", &laptop.write("dashboard.yaml", group.to_string())).await;

    let cluster = with_metrics(None).await;
    Agent::remote(&cluster.admin, &laptop).await.bash("pwd").await;
    let scrape = async || {
        let mut all = String::new();
        for (role, _) in ROLES {
            all += &metrics(&cluster, role).await;
        }
        Some(all).filter(|all| all.contains("byleave_oldest_open_gate_seconds"))
    };
    let exported = eventually("the gates to be measured", scrape).await;
    for query in queries.iter().map(String::as_str).chain(rules.split("expr:").skip(1)) {
        assert_is_exported(query.split("for:").next().unwrap(), &exported);
    }
}

/// Its metrics have samples, with the labels that it names, and its RPCs exist.
fn assert_is_exported(query: &str, exported: &str) {
    let mut labels = BTreeSet::from(TARGET_LABELS);
    for metric in words(query).filter(|word| word.starts_with("byleave_")) {
        let sample = exported
            .lines()
            .find(|line| words(line).next() == Some(metric) && !line.starts_with('#'));
        labels.extend(label_names(sample.unwrap_or_else(|| panic!("{metric} is not exported"))));
    }
    let grouped =
        query.split("by (").skip(1).flat_map(|rest| words(rest.split(')').next().unwrap()));
    for label in label_names(query).chain(grouped) {
        assert!(labels.contains(label), "there is no label {label} for {query}");
    }
    for rpc in query.split(['"', '|']).filter(|it| it.starts_with("byleave.") && !it.ends_with('*'))
    {
        assert!(byleave_rpc::methods::find(&format!("/{rpc}")).is_some(), "{rpc} is no RPC");
    }
}

/// The name before each quoted value, in a sample or a query.
fn label_names(text: &str) -> impl Iterator<Item = &str> {
    let before_values = text.split('"').step_by(2).filter(|it| it.ends_with(['=', '~']));
    before_values
        .filter_map(|it| it.trim_end_matches(['=', '~', '!']).rsplit(['{', ',', ' ']).next())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
