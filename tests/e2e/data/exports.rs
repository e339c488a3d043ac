//! Exports that take several pages.

use std::collections::BTreeSet;

use byleave_tests::{Agent, Execute, Sandbox, Server};
use futures::future::join_all;

const WORKERS: usize = 21;
const ROWS: usize = WORKERS * 50;

#[tokio::test]
async fn decisions_are_exported_whole() {
    let home = Sandbox::new();
    let (_server, admin) = Server::local(&home).await;
    assert_eq!(home.json(&["decisions"]).await["decisions"], serde_json::json!([]));
    let agent = Agent::topic(&admin).await;
    let made = join_all((0..WORKERS).map(async |_| {
        let (mut agent, mut ids) = (agent.clone(), Vec::new());
        for _ in 0..ROWS / WORKERS {
            ids.push(agent.bash("echo \"a, b\"").await.decision_id);
        }
        ids
    }));
    let made = BTreeSet::from_iter(made.await.concat());
    let exported = async |args: &[&str]| {
        let rows = home.json(args).await["decisions"].as_array().unwrap().clone();
        Vec::from_iter(rows.iter().map(|row| row["id"].as_str().unwrap().to_owned()))
    };
    let ids = exported(&["decisions"]).await;
    assert_eq!((ids.len(), BTreeSet::from_iter(ids.clone())), (ROWS, made));
    assert_eq!(exported(&["decisions", "--limit", "1001"]).await, ids[..1001]);

    let sheet = home.byleave(&["decisions", "--csv"]).run().await.success();
    let (header, rows) = sheet.split_once('\n').unwrap();
    assert_eq!(rows.lines().count(), ROWS);
    for (row, id) in rows.lines().zip(&ids) {
        assert!(row.contains(id) && row.contains(r#","echo ""a, b""","#), "{id}: {row}");
        let outside_quotes = String::from_iter(row.split('"').step_by(2));
        assert_eq!(outside_quotes.matches(',').count(), header.matches(',').count(), "{row}");
    }
}
