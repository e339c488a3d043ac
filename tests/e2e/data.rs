//! Backups, exports, pruning and a full disk.

mod exports;
mod lost;

use std::{fs, io};

use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Execute, HostSession, Sandbox, Server, eventually, permission,
    postgres_database, tools,
};
use serde_json::json;
use sqlx::{Connection, SqliteConnection};

use crate::main_job::main_job;

async fn record(admin: &Client) -> (Vec<Project>, Vec<Run>, Vec<Gate>, Vec<Decision>) {
    (admin.projects().await, admin.runs().await, admin.inbox().await, admin.decisions().await)
}

/// Backs up a server at work, restores into each database in turn, and answers what was open.
async fn move_through(databases: &[String]) {
    let laptop = Sandbox::new();
    let (_server, admin) = Server::local(&laptop).await;
    main_job(&laptop, &admin, None).await;
    let mut agent = Agent::topic(&admin).await;
    let open = agent.bash("deploy 'a\0b'").await.gate_id;
    let (before, mut file) = (record(&admin).await, laptop.path("backup.db"));
    laptop.byleave(&["backup", &file]).run().await.success();
    assert!(laptop.byleave(&["backup", &file]).run().await.failure().contains("exists"));

    for database in databases {
        let team = Sandbox::new();
        let mut restore = team.byleave(&["restore", &file, "--database", database]);
        restore.run().await.success();
        assert!(restore.run().await.failure().contains("in use"));
        let server = Server::start(team.byleave(&["serve", "--database", database])).await;
        let moved = Client::new(&server.url, &admin.token);
        assert_eq!(record(&moved).await, before);
        file += ".next";
        team.byleave(&["backup", &file, "--database", database]).run().await.success();
        moved.answer(&open, "allow").await.unwrap();
        agent = agent.through(&moved);
        assert_eq!(agent.wait(&open).await.verdict(), Verdict::Allow);
    }
}

#[tokio::test]
async fn a_backup_of_a_running_server_restores_whole() {
    let disk = Sandbox::new();
    move_through(&[format!("sqlite://{}", disk.path("new.db"))]).await;
    let junk = disk.write("junk.db", "not a database, though long enough to have a header");
    assert!(disk.byleave(&["restore", &junk]).run().await.failure().contains("is not a backup"));
}

#[tokio::test]
async fn a_backup_is_not_restored_into_the_database_of_a_later_release() {
    let (laptop, later) = (Sandbox::new(), Sandbox::new());
    let ((_server, _), file) = (Server::local(&laptop).await, laptop.path("backup.db"));
    laptop.byleave(&["backup", &file]).run().await.success();
    Server::local(&later).await.0.process.kill().await;
    let mut database =
        SqliteConnection::connect(&format!("sqlite://{}", later.path("state/byleave.db")))
            .await
            .unwrap();
    let additive =
        "INSERT INTO gate_migrations (version, description, success, checksum, execution_time)
        VALUES (900, 'additive colour', true, x'', 0)";
    sqlx::query(additive).execute(&mut database).await.unwrap();
    let refusal = later.byleave(&["restore", &file]).run().await.failure();
    assert!(refusal.contains("of another release"), "{refusal}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn a_laptops_data_moves_to_postgres_and_back() {
    let disk = Sandbox::new();
    move_through(&[postgres_database().await, format!("sqlite://{}", disk.path("new.db"))]).await;
}

#[tokio::test]
async fn pruning_takes_settled_evidence_then_ended_runs_and_nothing_live() {
    let home = Sandbox::new();
    let (_server, admin) = Server::local(&home).await;
    main_job(&home, &admin, None).await;
    let settled = admin.decisions().await.remove(0).gate_id;
    let mut live = Agent::topic(&admin).await;
    let open = live.bash("deploy").await.gate_id;
    assert_eq!(home.json(&["prune", "--older-than", "1d"]).await["evidence"], 0);

    let pruned = home.json(&["prune", "--older-than", "2999-01-01", "--evidence-only"]).await;
    assert_eq!((&pruned["runs"], admin.decisions().await.len()), (&json!(0), 5));
    assert!(admin.get_gate(&settled).await.unwrap().evidence_pruned);

    let pruned = home.json(&["prune", "--older-than", "2999-01-01"]).await;
    assert_eq!((&pruned["runs"], &pruned["decisions"]), (&json!(1), &json!(4)));
    admin.get_gate(&settled).await.unwrap_err();
    assert_eq!(admin.runs().await[0].id, live.run.id);
    assert!(!admin.get_gate(&open).await.unwrap().ask.unwrap().evidence.is_empty());
}

#[tokio::test]
async fn pruned_evidence_takes_an_allowed_here_document_out_of_the_log_and_the_file() {
    const TEXT: &str = "the-merger-is-on-tuesday";
    let home = Sandbox::new();
    let (server, admin) = Server::local(&home).await;
    admin.set_policy(r#"{"permission": {"*": "allow"}}"#).await;
    let mut agent = Agent::topic(&admin).await;
    // The longer one takes pages of its own in the file.
    for lines in [1, 1000] {
        let command = format!("cat <<'END'\n{}END", format!("{TEXT}\n").repeat(lines));
        assert_eq!(agent.bash(&command).await.verdict(), Verdict::Allow);
    }
    assert!(home.json(&["decisions"]).await.to_string().contains(TEXT));

    let pruned = home.json(&["prune", "--older-than", "2999-01-01", "--evidence-only"]).await;
    assert_eq!(pruned["evidence"], 2);
    assert!(!home.json(&["decisions"]).await.to_string().contains(TEXT));
    let kept = admin.decisions().await.into_iter().map(|it| (it.subject, it.input_pruned));
    assert_eq!(Vec::from_iter(kept), vec![("cat <<'END'…".to_owned(), true); 2]);
    server.process.freeze();
    for name in ["state/byleave.db", "state/byleave.db-wal"] {
        let bytes = fs::read(home.path(name)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(TEXT), "{name}");
    }
}

#[tokio::test]
#[ignore = "needs mount namespaces: run tests/full.sh"]
async fn a_full_disk_denies_corrupts_nothing_and_recovers_by_pruning() {
    let home = Sandbox::new();
    let [unshare, mount] = ["unshare", "mount"].map(|name| tools::system(name).unwrap());
    let script = r#""$0" -t tmpfs -o size=40m tmpfs "$1" && disk=$1 && shift &&
        exec byleave serve --database "sqlite://$disk/byleave.db" "$@""#;
    let mut serve = home.command(unshare);
    serve.args(["--mount", "--map-root-user", "sh", "-c", script]).arg(mount).arg(home.dir("disk"));
    let server = Server::start(serve).await;
    let admin = Client::new(&server.url, &home.state("tokens/admin"));
    let disk = format!("/proc/{}/root{}", server.process.id(), home.path("disk"));

    let long = format!("echo {}", "a ".repeat(5000));
    let mut old = Agent::topic(&admin).await;
    for _ in 0..150 {
        assert_eq!(old.bash(&long).await.verdict(), Verdict::Allow);
    }
    old.end().await;
    let (agent, host) = (Agent::topic(&admin).await, HostSession::new(&home, &home.path("work")));
    let mut other_files = fs::File::create(format!("{disk}/other-files")).unwrap();
    let full = io::copy(&mut io::repeat(1), &mut other_files).unwrap_err();
    assert_eq!(full.kind(), io::ErrorKind::StorageFull);

    // The log has some room of its own, which these use up.
    let mut acknowledged = Vec::new();
    let call = async || match admin
        .gateway()
        .decide_tool_call(agent.request("bash", json!({"command": "pwd"})))
        .await
    {
        Ok(reply) => {
            acknowledged.push(reply.into_inner().decision_id);
            None
        }
        Err(status) => Some(status),
    };
    let refusal = eventually("a refusal", call).await;
    assert!(refusal.message().contains("full"), "{refusal:?}");
    assert_eq!(permission(&host.reply(host.bash("pwd")).await).0, "deny");

    assert_eq!(home.json(&["prune", "--older-than", "2999-01-01"]).await["decisions"], 150);
    assert_eq!(permission(&host.reply(host.bash("pwd")).await).0, "allow");

    server.process.freeze();
    for name in ["byleave.db", "byleave.db-wal"] {
        fs::copy(format!("{disk}/{name}"), home.path(name)).unwrap();
    }
    let mut copy = SqliteConnection::connect(&home.path("byleave.db")).await.unwrap();
    let mut texts =
        async |select| sqlx::query_scalar::<_, String>(select).fetch_all(&mut copy).await.unwrap();
    assert_eq!(texts("PRAGMA integrity_check").await, ["ok"]);
    let stored = texts("SELECT id FROM permission_decisions").await;
    assert!(acknowledged.iter().all(|id| stored.contains(id)));
}
