//! `byleave top` at a terminal, and the command line's conveniences.

use byleave_proto::v1::{Adapter, StartSessionRequest, Verdict};
use byleave_tests::{Agent, Execute, Sandbox, Server, eventually};
use serde_json::json;

use crate::browser::{HOSTILE, SPELLED_OUT};

#[tokio::test]
async fn it_follows_a_run_pages_a_diff_and_answers() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut top = sandbox.byleave(&["top"]).start_at_terminal();
    top.shows("No runs yet").await;
    let project = admin.register(&sandbox.dir("shop")).await.id;
    let adapter = Adapter {
        name: "claude".into(),
        binary: "/opt/a-long-way/".repeat(6) + "cc-work",
        model: "opus".into(),
    };
    let start = StartSessionRequest {
        project,
        adapter: Some(adapter.clone()),
        prompt: HOSTILE.into(),
        ..Default::default()
    };
    let mut agent = Agent::start(&admin, start).await;
    let screen = top.shows("began the dev stage").await;
    assert!(
        screen.contains("s  project shop  0 tokens") && screen.contains(SPELLED_OUT),
        "{screen}"
    );
    assert!(screen.contains(&format!("shop     {adapter}")), "{screen}");

    let content: String = (1..4000).map(|number| format!("line {number}\n")).collect::<String>()
        + "the last "
        + HOSTILE;
    let input = json!({"path": HOSTILE, "content": content, "_permissionPurpose": "\u{202e}safe"});
    let first = agent.decide(agent.request("write", input)).await.gate_id;
    top.shows("Asked permission: write").await;
    top.press("\t").await;
    top.shows("+ line 1").await;
    top.press("G").await;
    assert!(top.shows(&format!("+ the last {SPELLED_OUT}")).await.contains(r"\u{202e}safe"));

    // The gate that was answered elsewhere stays selected, so a late key reaches no other.
    let second = agent.bash("make deploy").await.gate_id;
    admin.answer(&first, "deny").await.unwrap();
    top.shows("deny, answered by").await;
    top.press("aj").await;
    top.shows("│ make deploy").await;
    assert_eq!(admin.inbox().await.len(), 1);
    eventually("the gate to take a key", async || {
        top.press("d").await;
        top.screen().contains("Enter denies").then_some(())
    })
    .await;
    top.press("\x15Not today\r").await;
    let waited = agent.wait(&second).await;
    assert!(
        waited.verdict() == Verdict::Deny
            && waited.outcome.unwrap().message.ends_with("added: Not today")
    );
    top.press("q").await;
    assert!(!top.finish().await.success().contains('\u{202e}'));
}

#[tokio::test]
async fn a_pattern_is_checked_left_out_or_warned_about() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    Agent::topic(&admin).await.bash("cargo test && go test").await;
    let mut top = sandbox.byleave(&["top"]).start_at_terminal();
    top.shows("Inbox (1)").await;
    top.press("\t").await;
    top.shows("r remember for run  d deny").await;
    eventually("the gate to take a key", async || {
        top.press("p").await;
        top.screen().contains("This run has no project").then_some(())
    })
    .await;
    top.press("r\x15cargo tset *\r\r").await;
    top.shows("does not cover this call").await;
    top.press("r\x15*\r\x15\r").await;
    top.shows("Warning:").await;
    assert_eq!(crate::grants::granted(&admin).await, ["*"]);
}

#[tokio::test]
async fn saving_settings_validates_and_keeps_the_rest_of_the_file() {
    let sandbox = Sandbox::new();
    let saved = "\u{feff}# mine\r\nask_timeout_seconds = 60 # short\r\nlisten = '127.0.0.1:0'\r\n";
    let path = sandbox.write("state/config.toml", saved);
    let mut top = sandbox.byleave(&["top"]).start_at_terminal();
    top.shows("No runs yet").await;
    top.press("\t\tjjj\r\x150\rs").await;
    top.shows("not saved: `ask_timeout_seconds` must be at least 1").await;
    assert_eq!(std::fs::read_to_string(&path).unwrap(), saved);
    top.press("\r\x1590\rs").await;
    top.shows("Saved.").await;
    assert_eq!(std::fs::read_to_string(&path).unwrap(), saved.replace("60", "90"));
    top.press("\r\x15\rq").await;
    top.shows("q again drops").await;
    top.press("s").await;
    top.shows("Saved.").await;
    assert_eq!(
        std::fs::read_to_string(&path).unwrap(),
        "\u{feff}# mine\r\nlisten = '127.0.0.1:0'\r\n"
    );
}

#[tokio::test]
async fn the_start_of_an_id_will_do_while_it_is_the_start_of_only_one() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let id = agent.bash("make").await.gate_id;
    assert_eq!(sandbox.json(&["status", "run-"]).await["runs"][0]["id"], agent.run.id);
    assert_eq!(sandbox.json(&["answer", id.get(4..9).unwrap(), "deny"]).await["gate"]["id"], id);
    agent.bash("make again").await;
    assert!(
        sandbox.byleave(&["answer", "ask-", "allow"]).run().await.failure().contains("several ids")
    );
    assert!(sandbox.byleave(&["show", "%"]).run().await.failure().contains("there is no gate"));
}

#[tokio::test]
async fn bash_completes_a_command() {
    let sandbox = Sandbox::new();
    let script = "source <(byleave completions bash); COMP_WORDS=(byleave policy rep); COMP_CWORD=2; _byleave byleave rep policy; echo $COMPREPLY";
    assert_eq!(
        sandbox.command(sandbox.path("bin/bash")).args(["-c", script]).run().await.success(),
        "replay\n"
    );
}
