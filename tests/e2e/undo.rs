//! What ran unasked can be undone: `byleave diff` and `undo`, after turns that went through the hook.

use std::{fs, path::Path};

use byleave_tests::{Execute, HostSession, Sandbox, Server, permission};
use serde_json::{Value, json};

async fn prompt(host: &HostSession<'_>) {
    host.reply(host.payload("UserPromptSubmit", json!({}))).await;
}

/// What the hook says to the Write tool, which then writes if it may.
async fn write(host: &HostSession<'_>, name: &str, content: &str) -> Value {
    let path = format!("{}/{name}", host.cwd);
    let input = json!({"tool_input": {"file_path": path, "content": content}});
    let reply = host.reply(host.payload("PreToolUse-Write", input)).await;
    if permission(&reply).0 == "allow" {
        fs::write(path, content).unwrap();
    }
    reply
}

async fn turn(host: &HostSession<'_>, files: &[(&str, &str)]) {
    prompt(host).await;
    for (name, content) in files {
        let reply = write(host, name, content).await;
        assert_eq!(permission(&reply).0, "allow", "{reply}");
    }
    host.reply(host.stop("Done.")).await;
}

fn read(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.path(&format!("shop/{name}"))).unwrap_or_default()
}

#[tokio::test]
async fn a_turn_is_shown_undone_and_brought_back() {
    let sandbox = Sandbox::new();
    let (_server, _) = Server::local(&sandbox).await;
    let byleave = async |args: &[&str]| sandbox.byleave(args).run().await;
    assert!(byleave(&["diff", "last", "--turns"]).await.failure().contains("no runs yet"));
    let host = HostSession::new(&sandbox, &sandbox.repository("shop").await);
    turn(&host, &[]).await;
    assert!(byleave(&["undo", "last"]).await.failure().contains("has no snapshot"));

    turn(&host, &[("first", "one\n")]).await;
    sandbox.write("shop/mine", "my own\n");
    turn(&host, &[("README.md", "Sells \x1b[2Jkites\n"), ("odd\x1b[2J", "new\n")]).await;
    let diff = byleave(&["diff", "last", "--turns"]).await.success();
    assert!(
        diff.contains("-Sells kites\n+Sells \\u{1b}[2Jkites\n") && diff.contains("+one\n"),
        "{diff}"
    );
    let stat = byleave(&["diff", "last", "--turns", "--stat", "--turn", "2"]).await.success();
    assert!(stat.contains("+1 -1") && !stat.contains("first"), "{stat}");
    let shown = sandbox.json(&["diff", "last", "--turns"]).await;
    assert_eq!(shown["run_id"], sandbox.json(&["status", "last"]).await["runs"][0]["id"]);
    assert_eq!(shown["turns"][0]["files"][0]["path"], "first");

    let undone = byleave(&["undo", "last"]).await.success();
    assert!(undone.contains("Took back turn 2"), "{undone}");
    assert!(
        ![diff, stat, undone].iter().any(|text| text.contains('\x1b') || text.contains("mine"))
    );
    assert_eq!(
        ["README.md", "first", "mine"].map(|name| read(&sandbox, name)).concat(),
        "Sells kites\none\nmy own\n"
    );
    assert_eq!(sandbox.json(&["undo", "last"]).await["files"][0]["result"], "restored");
    assert_eq!(read(&sandbox, "odd\x1b[2J"), "new\n");
    assert_eq!(sandbox.json(&["undo", "last", "--from", "1"]).await["turns"], json!([1, 2]));
    assert_eq!(sandbox.git(&host.cwd, &["status", "--porcelain"]).await, "?? mine");

    let by_agent = host.reply(host.bash("byleave undo last --force")).await;
    assert_eq!(permission(&by_agent).0, "deny");
    assert_eq!(sandbox.json(&["prune", "--older-than", "0s"]).await["snapshots"], 1);
    assert!(byleave(&["diff", "last", "--turns"]).await.failure().contains("pruned"));
}

#[tokio::test]
async fn a_later_edit_needs_a_yes_or_a_flag() {
    let sandbox = Sandbox::new();
    let (_server, _) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.repository("shop").await);
    turn(&host, &[("README.md", "agent\n"), ("new", "agent\n")]).await;
    sandbox.write("shop/README.md", "mine\n");
    let refused = sandbox.byleave(&["undo", "last"]).start_with("y\n").finish().await.failure();
    assert!(refused.contains("README.md") && refused.contains("--force"), "{refused}");

    for (keys, left) in [("\n", "mine\nagent\n"), ("k\n", "mine\n"), ("y\n", "Sells kites\n")] {
        let mut undo = sandbox.byleave(&["undo", "last", "--from", "1"]).start_at_terminal();
        undo.expect("Overwrite them?").await;
        undo.press(keys).await;
        undo.finish().await;
        assert_eq!(read(&sandbox, "README.md") + &read(&sandbox, "new"), left);
    }
    sandbox.byleave(&["undo", "last"]).run().await.success();
    assert_eq!(read(&sandbox, "README.md"), "mine\n");
    sandbox.byleave(&["undo", "last", "--from", "1", "--force"]).run().await.success();
    assert_eq!(read(&sandbox, "README.md"), "Sells kites\n");
}

#[tokio::test]
async fn an_undo_that_is_killed_is_finished_by_the_next() {
    const FILES: usize = 1500;
    let sandbox = Sandbox::new();
    let (_server, _) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.repository("shop").await);
    let name = |n: usize| format!("files/{n:04}");
    let fill =
        |text| (0..FILES).for_each(|n| _ = sandbox.write(&format!("shop/{}", name(n)), text));
    let count = |text| (0..FILES).filter(|n| read(&sandbox, &name(*n)) == text).count();
    fill("before");
    prompt(&host).await;
    write(&host, "README.md", "agent").await;
    fill("after");
    host.reply(host.stop("Done.")).await;
    sandbox.write("shop/README.md", "mine");

    let mut undo = sandbox.byleave(&["undo", "last", "--force"]).start();
    while read(&sandbox, &name(0)) != "before" {
        assert!(undo.is_running(), "{}", undo.errors());
    }
    undo.kill().await;
    assert_eq!(count("before") + count("after"), FILES);
    assert!(count("after") > 0, "it finished before the kill");

    sandbox.byleave(&["undo", "last"]).run().await.success();
    assert_eq!(count("before"), FILES);
    assert_eq!(fs::read_dir(sandbox.path("shop/files")).unwrap().count(), FILES);
    sandbox.byleave(&["undo", "last"]).run().await.success();
    assert_eq!((count("after"), read(&sandbox, "README.md")), (FILES, "mine".into()));
}

#[tokio::test]
async fn a_call_whose_snapshot_fails_is_denied() {
    let sandbox = Sandbox::new();
    let (_server, _) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.repository("shop").await);
    sandbox.write("state/snapshots", "in the way");
    let reply = write(&host, "new", "agent").await;
    assert_eq!(permission(&reply).0, "deny", "{reply}");
    assert!(
        permission(&reply).1.contains("snapshots")
            && !Path::new(&sandbox.path("shop/new")).exists()
    );
}

#[tokio::test]
async fn a_run_on_another_machine_says_so() {
    let (desktop, laptop) = (Sandbox::new(), Sandbox::new());
    let (_server, _) = Server::local(&desktop).await;
    turn(&HostSession::new(&desktop, &desktop.repository("shop").await), &[("new", "agent")]).await;
    let mut diff = laptop.byleave(&["diff", "last", "--turns"]);
    diff.env("BYLEAVE_URL", desktop.state("address"))
        .env("BYLEAVE_TOKEN", desktop.state("tokens/admin"));
    let refused = diff.run().await.failure();
    assert!(
        refused.contains("another machine") && refused.contains(&desktop.state("machine-id")),
        "{refused}"
    );
}
