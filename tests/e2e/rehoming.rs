//! Real Claude Code under `byleave run`: moving home, stopping and resuming.

use std::{fs, path::Path};

use byleave_domain::prelude::*;
use byleave_proto::v1::RunStatus;
use byleave_tests::{
    Client, Execute, Model, Sandbox, Server, Step, block, create_block, eventually, tools,
};
use serde_json::json;
use tokio::process::Command;

async fn permissive(sandbox: &Sandbox) -> (Server, Client) {
    sandbox.link("bin/claude", tools::pinned("claude"));
    let started = Server::local(sandbox).await;
    let rules = sandbox
        .write("rules.json", r#"{"permission": {"*": "allow", "bash": {"sleep *": "ask"}}}"#);
    sandbox.json(&["policy", "set", &rules]).await;
    started
}

fn run(sandbox: &Sandbox, model: &Model, args: &[&str]) -> Command {
    let mut run = sandbox.byleave(&["run"]);
    run.args(args).envs(model.claude_env());
    run
}

fn bash(command: &str) -> Step {
    Step::Call("Bash", json!({"command": command}))
}

fn say(message: &str) -> Step {
    Step::Say(message.to_owned())
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn a_bound_run_goes_on_in_a_worktree_with_its_conversation() {
    let sandbox = Sandbox::new();
    let (_server, admin) = permissive(&sandbox).await;
    let shop = sandbox.repository("shop").await;
    sandbox.write("shop/README.md", "Not committed yet\n");
    let model = Model::start([
        bash("echo idea > notes.txt"),
        say(&format!("The word is marmalade.\n\n{}", create_block(&shop))),
        bash("echo kite > kite.txt"),
        say("Done.\n\n```set-session-name\nAdd a kite\n```"),
        bash("cat kite.txt"),
        say("Still here."),
    ])
    .await;
    let progress =
        run(&sandbox, &model, &["Build a shop", "--topic", "--headless"]).run().await.success();

    let [record] = &admin.runs().await[..] else { panic!("there is not one run") };
    let (tree, branch) = (&record.dir, &record.worktrees[0].branch);
    assert_eq!(fs::read_to_string(format!("{tree}/kite.txt")).unwrap(), "kite\n");
    assert_eq!(&sandbox.git(tree, &["branch", "--show-current"]).await, branch);
    assert!(
        branch.starts_with("byleave/add-a-kite-") && progress.contains("◆ moved to"),
        "{progress}"
    );
    assert_eq!(sandbox.git(&shop, &["status", "--porcelain"]).await, "M README.md");
    let third = model.requests()[2]["messages"].to_string();
    assert!(third.contains("Build a shop") && third.contains("marmalade"), "{third}");
    assert!(model.heard(2).contains(tree) && model.heard(2).contains(&record.first_dir));
    assert_eq!(record.tokens.unwrap().input_tokens, 4 * Model::INPUT_TOKENS);

    let clean = async || sandbox.json(&["clean"]).await["worktrees"][0].clone();
    assert_eq!(clean().await["reason"], "it has uncommitted changes");
    sandbox.git(tree, &["add", "."]).await;
    sandbox.git(tree, &["commit", "-qm", "Add a kite"]).await;
    sandbox.write("shop/.git/info/exclude", "*.local\n");
    fs::write(format!("{tree}/settings.local"), "").unwrap();
    assert_eq!(clean().await["removed"], false);
    fs::remove_file(format!("{tree}/settings.local")).unwrap();
    assert_eq!(clean().await["removed"], true);
    assert!(!Path::new(tree).exists() && Path::new(&record.first_dir).join("notes.txt").exists());

    run(&sandbox, &model, &["--resume", &record.id]).run().await.success();
    assert!(
        model.heard(5).contains("kite") && model.requests()[5].to_string().contains("marmalade")
    );
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn a_failed_move_leaves_the_run_usable_and_is_tried_again() {
    let sandbox = Sandbox::new();
    let (_server, admin) = permissive(&sandbox).await;
    let shop = sandbox.repository("shop").await;
    // This branch leaves no room for one named `byleave/…`.
    sandbox.git(&shop, &["branch", "byleave"]).await;
    let wait = say(&block("await-confirmation", json!({})));
    let model =
        Model::start([say(&create_block(&shop)), bash("pwd"), wait, bash("pwd"), say("Done.")])
            .await;
    let running = run(&sandbox, &model, &["Build a shop", "--topic"]).start();
    admin.answer(&admin.next_gate("await-create-project").await.id, "approve").await.unwrap();

    admin.next_gate("await-confirmation").await;
    let record = admin.runs().await.remove(0);
    assert!(
        model.heard(1).contains("could not be moved") && !model.heard(1).contains("You now work")
    );
    assert!(model.heard(2).contains(&record.first_dir) && record.dir == record.first_dir);
    sandbox.git(&shop, &["branch", "-D", "byleave"]).await;
    sandbox.json(&["bind", &record.id, "shop"]).await;
    running.finish().await.success();
    assert!(
        model.heard(4).contains(&admin.runs().await[0].worktrees[0].path),
        "{}",
        model.heard(4)
    );
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn a_run_is_stopped_or_interrupted_and_then_resumed() {
    let sandbox = Sandbox::new();
    let (_server, admin) = permissive(&sandbox).await;
    let plain = sandbox.dir("plain");
    let steps =
        [say(&create_block(&plain)), bash("sleep 1"), bash("sleep 2"), bash("pwd"), say("Done.")];
    let model = Model::start(steps).await;
    let running = run(&sandbox, &model, &["Remember marmalade", "--topic"]).start();
    admin.answer(&admin.next_gate("await-create-project").await.id, "approve").await.unwrap();
    let run_id = admin.next_gate("ask").await.run_id().to_owned();
    assert!(
        run(&sandbox, &model, &["--resume", &run_id])
            .run()
            .await
            .failure()
            .contains("still running")
    );
    sandbox.json(&["stop", &run_id]).await;
    assert!(running.finish().await.failure().contains("was stopped"));

    sandbox.json(&["send", &run_id, "Mind the tests"]).await;
    let mut running = run(&sandbox, &model, &["--resume", &run_id]).start_at_terminal();
    running.expect("type an option").await;
    assert!(model.heard(2).contains("Mind the tests"), "{}", model.heard(2));
    running.press("\x03").await;
    assert!(running.finish().await.stdout.contains("byleave run --resume"));
    assert_eq!(admin.runs().await[0].status(), RunStatus::Stopped);
    eventually("an empty inbox", async || admin.inbox().await.is_empty().then_some(())).await;

    run(&sandbox, &model, &["--resume", &run_id, "Finish"]).run().await.success();
    assert!(model.heard(4).contains(&plain), "a project without git is used in place");
    assert!(model.requests()[4].to_string().contains("Remember marmalade"));
    assert_eq!(admin.runs().await[0].sessions.len(), 3);
}
