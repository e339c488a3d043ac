//! A lost database is an error, and never a return to the starter policy.

use std::{fs, path::Path};

use byleave_proto::v1::{GetServerInfoRequest, Role};
use byleave_tests::{
    Client, Execute, HostSession, Sandbox, Server, eventually, permission, postgres_database, tools,
};
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};

/// The starter allows `ls`, so an allow of it shows that this policy is gone.
const POLICY: &str = r#"{"permission": {"*": "allow", "bash": {"ls": "deny"}}}"#;

type Loss = fn(&str);

/// Each gets the path of the database.
const LOSSES: [(&str, Loss); 6] = [
    ("deleted", |file| fs::remove_file(file).unwrap()),
    ("deleted with its log", |file| {
        for part in ["", "-wal", "-shm", ".reserve"] {
            let _ = fs::remove_file(format!("{file}{part}"));
        }
    }),
    ("emptied", |file| fs::write(file, "").unwrap()),
    ("cut short", |file| {
        fs::File::options().write(true).open(file).unwrap().set_len(8192).unwrap()
    }),
    ("overwritten", |file| fs::write(file, [b'x'; 1 << 20]).unwrap()),
    ("replaced", |file| {
        fs::remove_file(file).unwrap();
        fs::write(file, "").unwrap();
    }),
];

async fn verdict(sandbox: &Sandbox, command: &str) -> (String, String) {
    let host = HostSession::new(sandbox, &sandbox.path("work"));
    let reply = host.reply(host.bash(command)).await;
    let (verdict, reason) = permission(&reply);
    (verdict.to_owned(), reason.to_owned())
}

async fn assert_lost(sandbox: &Sandbox, how: &str) {
    let (verdict, reason) = verdict(sandbox, "pwd").await;
    let names_the_ways = reason.contains("`byleave restore FILE`") && reason.contains("--empty");
    assert!(verdict == "deny" && names_the_ways, "{how}: {verdict}: {reason}");
}

async fn assert_policy_holds(sandbox: &Sandbox) {
    let (allowed, reason) = verdict(sandbox, "make").await;
    assert_eq!(allowed, "allow", "{reason}");
    assert_eq!(verdict(sandbox, "ls").await.0, "deny");
}

async fn ended(sandbox: &Sandbox) {
    eventually("the server's end", async || (sandbox.byleave_processes() == 0).then_some(())).await;
}

/// A laptop whose server a client started, with the paths of its database and of a backup.
async fn laptop() -> (Sandbox, String, String) {
    let sandbox = Sandbox::new();
    sandbox.json(&["policy", "set", &sandbox.write("policy.json", POLICY)]).await;
    let (file, backup) = (sandbox.path("state/byleave.db"), sandbox.path("backup.db"));
    sandbox.byleave(&["backup", &backup]).run().await.success();
    (sandbox, file, backup)
}

#[tokio::test]
async fn a_loss_under_the_server_denies_until_a_backup_is_restored() {
    for (how, lose) in LOSSES {
        let (sandbox, file, backup) = laptop().await;
        let host = HostSession::new(&sandbox, &sandbox.path("work"));
        assert_eq!(permission(&host.reply(host.bash("pwd")).await).0, "allow");
        lose(&file);
        let reply = host.reply(host.bash("pwd")).await;
        assert!(
            matches!(permission(&reply), ("deny", why) if why.contains("is lost")),
            "{how}: {reply}"
        );
        ended(&sandbox).await;
        assert_lost(&sandbox, how).await;
        sandbox.byleave(&["restore", &backup]).run().await.success();
        assert_policy_holds(&sandbox).await;
    }
}

#[tokio::test]
async fn a_loss_between_servers_denies_until_someone_starts_afresh() {
    for (how, lose) in LOSSES {
        let (sandbox, file, _) = laptop().await;
        sandbox.byleave(&["shutdown"]).run().await.success();
        let refusal = sandbox.byleave(&["restore", "--empty"]).run().await.failure();
        assert!(refusal.contains("not lost"), "{refusal}");
        lose(&file);
        assert_lost(&sandbox, how).await;
        for command in [&["serve"][..], &["backup", "later.db"]] {
            assert!(sandbox.byleave(command).run().await.failure().contains("is lost"), "{how}");
        }
        sandbox.byleave(&["restore", "--empty"]).run().await.success();
        assert_eq!(verdict(&sandbox, "ls").await.0, "allow", "{how}");
    }
}

#[tokio::test]
async fn a_corrupt_database_is_reported_once_with_how_to_restore() {
    let (_laptop, _, backup) = laptop().await;
    // From the header on, and from after the first page.
    for (spared, cause) in [(0, "not a database"), (4096, "malformed")] {
        let mut bytes = fs::read(&backup).unwrap();
        bytes[spared..].fill(b'x');
        let (stranger, served) = (Sandbox::new(), Sandbox::new());
        Server::local(&served).await;
        ended(&served).await;
        for sandbox in [stranger, served] {
            sandbox.write("state/byleave.db", &bytes);
            let _ = fs::remove_file(sandbox.path("state/byleave.db-wal"));
            let said = sandbox.byleave(&["serve"]).run().await.failure();
            assert_eq!(said.matches(cause).count(), 1, "{said}");
            assert!(said.contains("`byleave restore FILE`") && !said.contains("URL"), "{said}");
            sandbox.byleave(&["restore", &backup]).run().await.success();
            assert_policy_holds(&sandbox).await;
        }
    }
}

#[tokio::test]
async fn a_backup_that_is_put_under_the_server_stays_whole() {
    let renamed: fn(&str, &str) = |file, backup| fs::rename(backup, file).unwrap();
    let copied: fn(&str, &str) = |file, backup| assert!(fs::copy(backup, file).is_ok());
    for put in [renamed, copied] {
        let (sandbox, file, backup) = laptop().await;
        sandbox.json(&["policy", "set", &sandbox.write("open.json", "{}")]).await;
        assert_eq!(verdict(&sandbox, "byleave token").await.0, "deny");
        put(&file, &backup);
        ended(&sandbox).await;
        assert_policy_holds(&sandbox).await;
        assert_eq!(sandbox.json(&["decisions"]).await["decisions"].as_array().unwrap().len(), 2);
    }
}

#[tokio::test]
async fn a_database_that_is_moved_away_and_back_has_lost_nothing() {
    let (sandbox, file, _) = laptop().await;
    assert_policy_holds(&sandbox).await;
    fs::rename(&file, sandbox.path("moved.db")).unwrap();
    ended(&sandbox).await;
    fs::rename(sandbox.path("moved.db"), &file).unwrap();
    assert_eq!(sandbox.json(&["decisions"]).await["decisions"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn deleted_policies_are_a_loss() {
    let (sandbox, file, backup) = laptop().await;
    let mut database = SqliteConnection::connect(&file).await.unwrap();
    sqlx::raw_sql("DELETE FROM permission_policies").execute(&mut database).await.unwrap();
    database.close().await.unwrap();
    assert_lost(&sandbox, "running").await;
    ended(&sandbox).await;
    assert_lost(&sandbox, "restarted").await;
    let said = sandbox.byleave(&["restore", &backup]).run().await.success();
    let kept = said.lines().next().unwrap().rsplit(' ').next().unwrap().trim_end_matches('.');
    assert!(fs::metadata(kept).unwrap().len() > 0, "{said}");
    assert_policy_holds(&sandbox).await;
}

#[tokio::test]
async fn the_state_directory_of_the_first_release_misses_its_database() {
    let sandbox = Sandbox::new();
    sandbox.write("state/service-key", "key-of-an-earlier-server-0123456789abcdef\n");
    sandbox.write("state/server.lock", "");
    assert_lost(&sandbox, "released").await;
    assert!(!Path::new(&sandbox.path("state/byleave.db")).exists());
    let released = tools::repository("tests/released/0.1.0/byleave.db");
    fs::copy(released, sandbox.path("state/byleave.db")).unwrap();
    assert_eq!(verdict(&sandbox, "ls -l").await.0, "allow");
}

#[tokio::test]
async fn no_client_starts_a_server_on_a_new_database_in_place_of_the_one_in_use() {
    let sandbox = Sandbox::new();
    let (file, url) = (sandbox.path("own.db"), format!("sqlite://{}", sandbox.path("own.db")));
    let mut server = Server::start(sandbox.byleave(&["serve", "--database", &url])).await;
    Client::new(&server.url, &sandbox.state("tokens/admin")).set_policy(POLICY).await;
    server.process.kill().await;
    let (denied, reason) = verdict(&sandbox, "ls").await;
    assert!(denied == "deny" && reason.contains("another database"), "{reason}");

    server.restart_elsewhere().await;
    fs::remove_file(file).unwrap();
    assert!(server.process.finish().await.stderr.contains("--database"));
    assert_lost(&sandbox, "named by a flag").await;
    sandbox.byleave(&["restore", "--empty", "--database", &url]).run().await.success();
    Server::start(sandbox.byleave(&["serve", "--database", &url])).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn emptied_or_dropped_tables_on_postgres_are_a_loss() {
    let truncate = |tables: &str| {
        format!(
            "DO $$ BEGIN EXECUTE (SELECT 'TRUNCATE ' || string_agg(tablename, ',') FROM pg_tables
             WHERE schemaname = 'public' AND {tables}); END $$"
        )
    };
    let anew = "DROP SCHEMA public CASCADE; CREATE SCHEMA public".to_owned();
    let policies = "TRUNCATE permission_policies".to_owned();
    for loss in [truncate("TRUE"), truncate("tablename NOT LIKE '%migrations'"), policies, anew] {
        let (sandbox, url) = (Sandbox::new(), postgres_database().await);
        let command = |args: &[&str]| {
            let mut command = sandbox.byleave(args);
            command.env("BYLEAVE_DATABASE", &url);
            command
        };
        let server = Server::start(command(&["serve"])).await;
        let admin = Client::new(&server.url, &sandbox.state("tokens/admin"));
        admin.set_policy(POLICY).await;
        let agent = admin.issue(Role::Agent, "").await;
        command(&["backup", "backup.db"]).run().await.success();

        let mut database = PgConnection::connect(&url).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(loss.clone())).execute(&mut database).await.unwrap();
        assert_lost(&sandbox, &loss).await;
        assert!(server.process.finish().await.stderr.contains("is lost"), "{loss}");
        assert!(command(&["serve"]).run().await.failure().contains("is lost"), "{loss}");

        command(&["restore", "backup.db"]).run().await.success();
        let server = Server::start(command(&["serve"])).await;
        assert_policy_holds(&sandbox).await;
        let info = Client::new(&server.url, &agent.token)
            .gateway()
            .get_server_info(GetServerInfoRequest {})
            .await;
        assert_eq!(info.unwrap().get_ref().role(), Role::Agent);
    }
}
