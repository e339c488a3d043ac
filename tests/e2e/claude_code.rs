//! Real Claude Code under `byleave run`, against a scripted model.

use std::path::Path;

use byleave_tests::{Execute, Model, Sandbox, Server, Step, create_block, eventually, tools};
use serde_json::json;
use tokio::process::Command;

/// `byleave run --topic` with `cc-work`, a link to the pinned Claude Code.
fn run_topic(sandbox: &Sandbox, model: &Model) -> Command {
    sandbox.link("bin/cc-work", tools::pinned("claude"));
    let mut run = sandbox.byleave(&["run", "Build a shop", "--topic", "--cli-binary", "cc-work"]);
    run.args(["--model", "opus"]).envs(model.claude_env());
    run
}

fn bash(command: String) -> Step {
    Step::Call("Bash", json!({"command": command, "description": "Mark the release"}))
}

fn say(message: &str) -> Step {
    Step::Say(message.to_owned())
}

/// The id of the next open gate of this kind, as `byleave inbox` lists it.
async fn next_gate(sandbox: &Sandbox, kind: &str) -> String {
    let listed = async || {
        let inbox = sandbox.json(&["inbox"]).await;
        let gate = inbox["gates"].as_array()?.iter().find(|gate| gate["kind"] == kind)?;
        Some(gate["id"].as_str()?.to_owned())
    };
    eventually(kind, listed).await
}

async fn answer_next(sandbox: &Sandbox, kind: &str, option: &str) {
    let gate = next_gate(sandbox, kind).await;
    sandbox.byleave(&["answer", &gate, option]).run().await.success();
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn the_model_stand_in_drives_claude_code() {
    let sandbox = Sandbox::new();
    let model = Model::start([bash("echo $((6 * 7))".into()), say("All done.")]).await;
    let mut claude = sandbox.command(tools::pinned("claude"));
    claude.args(["-p", "go", "--permission-mode", "dontAsk", "--allowedTools", "Bash"]);
    assert_eq!(claude.envs(model.claude_env()).run().await.success().trim(), "All done.");
    assert!(model.heard(1).contains("42"), "{}", model.heard(1));
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn the_main_job() {
    let sandbox = Sandbox::new();
    let (shop, marker) = (sandbox.dir("shop"), sandbox.path("shop/released"));
    let model = Model::start([
        say(&create_block(&shop)),
        Step::Call("Read", json!({"file_path": sandbox.write("shop/README.md", "Sells kites\n")})),
        Step::Call("Read", json!({"file_path": sandbox.write("shop/.env", "KEY=hunter2\n")})),
        bash(format!("touch {marker}")),
        say("The shop is released."),
    ])
    .await;
    sandbox.json(&["project", "add", &sandbox.dir("website")]).await;
    let run = run_topic(&sandbox, &model).start();

    answer_next(&sandbox, "await-create-project", "approve").await;
    let ask = next_gate(&sandbox, "ask").await;
    let shown = sandbox.byleave(&["show", &ask]).run().await.success();
    assert!(shown.contains(&marker) && shown.contains("Mark the release"), "{shown}");
    assert!(!Path::new(&marker).exists(), "the call ran before it was allowed");
    sandbox.byleave(&["answer", &ask, "allow"]).run().await.success();
    let progress = run.finish().await.success();
    assert!(Path::new(&marker).exists());

    let system = model.system_prompt(0);
    assert!(system.contains(&sandbox.path("website")) && system.contains("await-bind-project"));
    assert!(system.contains("Claude Code"), "the host's own prompt is kept");
    let outcome = model.heard(1);
    assert!(outcome.contains(&shop) && outcome.contains("registered"), "{outcome}");
    assert!(model.heard(2).contains("Sells kites"), "{}", model.heard(2));
    assert!(model.heard(3).contains("Environment files hold secrets."), "{}", model.heard(3));
    assert!(!json!(model.requests()).to_string().contains("hunter2"));
    assert_eq!(model.requests().len(), 5);

    let project = sandbox.json(&["project", "add", &shop]).await["project"]["id"].clone();
    let run = &sandbox.json(&["status"]).await["runs"][0];
    assert_eq!((&run["status"], &run["bound_project_id"]), (&json!("finished"), &project));
    assert_eq!(run["adapters_used"]["dev"]["binary"], "cc-work");
    assert_eq!(run["tokens"]["input_tokens"], 5 * Model::INPUT_TOKENS);
    let bound = format!("◆ bound to project {}", project.as_str().unwrap());
    assert_eq!(progress.matches(&bound).count(), 1, "{progress}");
    assert!(progress.contains("The shop is released."), "{progress}");
    let status = sandbox.byleave(&["status"]).run().await.success();
    assert!(status.contains("claude(cc-work)·opus"), "{status}");
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn a_gate_and_an_ask_each_outlive_the_server() {
    let sandbox = Sandbox::new();
    let (mut server, _) = Server::local(&sandbox).await;
    let (shop, marker) = (sandbox.dir("shop"), sandbox.path("shop/released"));
    let steps = [say(&create_block(&shop)), bash(format!("touch {marker}")), say("Done.")];
    let model = Model::start(steps).await;
    let run = run_topic(&sandbox, &model).start();

    for (kind, option) in [("await-create-project", "approve"), ("ask", "allow")] {
        let gate = next_gate(&sandbox, kind).await;
        sandbox.json(&["show", &gate]).await;
        server.process.kill().await;
        server.restart_elsewhere().await;
        assert_eq!(next_gate(&sandbox, kind).await, gate);
        answer_next(&sandbox, kind, option).await;
    }
    run.finish().await.success();
    assert!(model.heard(1).contains(&shop), "{}", model.heard(1));
    assert!(Path::new(&marker).exists());
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn headless_recovers_from_a_bad_path_and_approves_no_call() {
    let sandbox = Sandbox::new();
    let marker = sandbox.path("shop/released");
    let model = Model::start([
        say(&create_block(&sandbox.path("nowhere"))),
        say(&create_block(&sandbox.dir("shop"))),
        bash(format!("touch {marker}")),
        say("I could not release it."),
    ])
    .await;
    let progress = run_topic(&sandbox, &model).arg("--headless").run().await.success();
    assert!(model.heard(1).contains("does not exist"), "{}", model.heard(1));
    assert!(progress.contains("◆ bound to project "), "{progress}");
    assert_eq!(model.requests().len(), 4);
    assert!(!Path::new(&marker).exists());
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn the_host_never_holds_a_token_that_can_answer() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let model = Model::start([bash("env".into()), say("Done.")]).await;
    let run = run_topic(&sandbox, &model).envs(admin.env()).start();
    answer_next(&sandbox, "ask", "allow").await;
    run.finish().await.success();
    assert!(model.heard(1).contains("ANTHROPIC_BASE_URL="), "{}", model.heard(1));
    assert!(!model.heard(1).contains(&admin.token));
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn at_a_terminal_gates_are_answered_in_place_or_from_elsewhere() {
    let sandbox = Sandbox::new();
    let _server = Server::local(&sandbox).await;
    let [first, second] = ["shop/first", "shop/second"].map(|file| sandbox.path(file));
    let model = Model::start([
        say(&create_block(&sandbox.dir("shop"))),
        bash(format!("touch {first}")),
        bash(format!("touch {second}")),
        say("That is all."),
    ])
    .await;
    let mut run = run_topic(&sandbox, &model).start_at_terminal();

    run.expect("decline").await;
    run.press("approve\r").await;
    run.expect("◆ bound to project ").await;

    let ask = next_gate(&sandbox, "ask").await;
    run.expect(&ask).await;
    sandbox.byleave(&["answer", &ask, "allow"]).run().await.success();

    // Had the first prompt stayed open, it would swallow this answer.
    let ask = next_gate(&sandbox, "ask").await;
    run.expect(&ask).await;
    run.press("deny\r").await;
    run.expect("Follow up").await;
    run.press("\r").await;
    assert!(run.finish().await.success().contains("That is all."));
    assert_eq!([first, second].map(|file| Path::new(&file).exists()), [true, false]);
}
