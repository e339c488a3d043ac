//! What the command line prints, for people and for scripts.

use std::fs;

use byleave_proto::v1::{Adapter, StartSessionRequest};
use byleave_tests::{Agent, Execute, Sandbox, Server, create_block};
use serde_json::json;

#[tokio::test]
async fn demo_shows_the_main_job_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    let shown = sandbox.byleave(&["demo"]).run().await.success();
    for expected in ["scripted", "◆ bound to project ", "allow", "den"] {
        assert!(shown.contains(expected), "{expected:?} is not in\n{shown}");
    }
    let entries = |dir| fs::read_dir(sandbox.path(dir)).unwrap().count();
    assert_eq!(["state", "home", "tmp", "work"].map(entries), [1, 0, 0, 0]);
    assert_eq!(sandbox.byleave_processes(), 0);
}

#[tokio::test]
async fn a_directory_is_one_project_by_any_of_its_names() {
    let sandbox = Sandbox::new();
    let _server = Server::local(&sandbox).await;
    let shop = sandbox.dir("shop");
    let first = sandbox.json(&["project", "add", &shop]).await;
    assert_eq!(first["already_existed"], false);
    for name in [&sandbox.link("alias", &shop), &format!("{shop}/"), "../shop/."] {
        let again = sandbox.json(&["project", "add", name]).await;
        assert_eq!(
            (&again["project"], &again["already_existed"]),
            (&first["project"], &json!(true))
        );
    }

    let listed = sandbox.json(&["project", "list"]).await;
    assert!(listed["schema_version"].is_number());
    assert_eq!(listed["projects"], json!([first["project"]]));
    let checkouts = listed["projects"][0]["checkouts"].as_array().unwrap();
    let places = Vec::from_iter(checkouts.iter().map(|one| json!([one["machine"], one["path"]])));
    assert_eq!(places, [json!([sandbox.state("machine-id"), shop])]);
    assert_eq!(listed["projects"][0]["name"], "shop");
}

#[tokio::test]
async fn identity_is_in_the_record_the_journal_and_status() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let adapter = Adapter { name: "claude".into(), binary: "cc-work".into(), model: "opus".into() };
    let start = StartSessionRequest { topic: true, adapter: Some(adapter), ..Default::default() };
    let run_id = Agent::start(&admin, start).await.run.id;
    let identity = json!({"name": "claude", "binary": "cc-work", "model": "opus"});

    let run = &sandbox.json(&["status"]).await["runs"][0];
    let basics = [&run["id"], &run["status"], &run["topic"], &run["bound_project_id"]];
    assert_eq!(json!(basics), json!([run_id, "running", true, ""]));
    assert_eq!(run["tokens"]["input_tokens"], 0, "{run}");
    for stamped in [&run["adapters"]["dev"], &run["adapters_used"]["dev"]] {
        assert_eq!(stamped, &identity);
    }
    assert_eq!(run["sessions"][0]["adapter"], identity);

    let log = sandbox.json(&["log", &run_id]).await;
    let mut events = log["events"].as_array().unwrap().iter();
    let start = events.find(|event| event["kind"] == "session-start").unwrap();
    assert_eq!(start["session_start"]["adapter"], identity);
    for args in [&["status"][..], &["status", &run_id], &["log", &run_id]] {
        let shown = sandbox.byleave(args).run().await.success();
        assert!(shown.contains("claude(cc-work)·opus"), "{shown}");
    }
}

#[tokio::test]
async fn the_inbox_holds_open_gates_only() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let gate = Agent::topic(&admin).await.open_gate(&create_block(&sandbox.dir("shop"))).await;
    let listed = &sandbox.json(&["inbox"]).await["gates"][0];
    let basics = [&listed["id"], &listed["kind"], &listed["title"], &listed["options"][0]["id"]];
    assert_eq!(basics, [&gate.id, "await-create-project", &gate.title, "approve"]);
    let shown = sandbox.byleave(&["show", &gate.id]).run().await.success();
    assert!(shown.contains(&sandbox.path("shop")), "{shown}");

    let answer = async |option| sandbox.byleave(&["answer", &gate.id, option]).run().await;
    assert!(answer("maybe").await.failure().contains("approve"));
    answer("decline").await.success();
    assert!(answer("approve").await.failure().contains("already"));
    assert_eq!(sandbox.json(&["inbox"]).await["gates"], json!([]));
}

#[tokio::test]
async fn show_gives_all_the_evidence() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let command = format!("deploy {}--the-very-end", "--flag ".repeat(5000));
    let gate_id = agent.bash(&command).await.gate_id;
    let shown = sandbox.json(&["show", &gate_id]).await;
    assert_eq!(shown["gate"]["ask"]["evidence"][0]["text"], command);
    assert!(sandbox.byleave(&["show", &gate_id]).run().await.success().contains(&command));
}

#[tokio::test]
async fn agent_text_cannot_drive_the_terminal() {
    const HOSTILE: &str = "MARK\u{1b}]0;title\u{7}\u{1b}[2J\r\u{9b}\u{202e}";
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    admin.register(&sandbox.dir(HOSTILE)).await;
    let start = StartSessionRequest { topic: true, prompt: HOSTILE.into(), ..Default::default() };
    let mut agent = Agent::start(&admin, start).await;
    let mut call = agent.request("bash", json!({"command": format!("deploy '{HOSTILE}'")}));
    call.call.as_mut().unwrap().purpose = HOSTILE.into();
    let gate_id = agent.decide(call).await.gate_id;

    let run = agent.run.id.as_str();
    let commands: [&[&str]; 6] = [
        &["inbox"],
        &["show", &gate_id],
        &["status", run],
        &["log", run],
        &["decisions"],
        &["project", "list"],
    ];
    for args in commands {
        let shown = sandbox.byleave(args).run().await.success();
        assert!(shown.contains("MARK"), "{args:?}: {shown}");
        assert!(!shown.contains(['\u{1b}', '\u{7}', '\r', '\u{9b}', '\u{202e}']), "{shown:?}");
    }
}

#[tokio::test]
async fn a_failure_is_one_line_that_names_its_cause() {
    let sandbox = Sandbox::new();
    let _server = Server::local(&sandbox).await;
    let commands: [&[&str]; 6] = [
        &["show", "no-such-thing"],
        &["status", "no-such-thing"],
        &["project", "add", "no-such-thing"],
        &["policy", "set", "no-such-thing"],
        &["run", "go", "--cli-binary", "sh", "--project", "no-such-thing"],
        &["run", "go", "--topic", "--cli-binary", "no-such-thing"],
    ];
    for args in commands {
        let complaint = sandbox.byleave(args).run().await.failure();
        assert!(complaint.contains("no-such-thing"), "{args:?}: {complaint}");
    }
}
