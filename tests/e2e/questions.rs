//! Each block and signal, and the answers that a gate takes.

use byleave_proto::v1::{event::Body, *};
use byleave_tests::{Agent, Client, Execute, HostSession, Sandbox, Server, block, reason};
use serde_json::json;

pub fn databases() -> String {
    let options = json!([
        {"id": "pg", "label": "PostgreSQL"},
        {"detail": "no label, so it is dropped"},
        {"label": "SQLite"},
        {"id": 7, "label": "Give up", "stop": true},
    ]);
    block("await-choices", json!({"title": "Which?", "options": options, "recommended": "SQLite"}))
}

async fn answer(admin: &Client, gate: &Gate, picks: &[&str], note: &str) -> Outcome {
    let request = AnswerGateRequest {
        gate_id: gate.id.clone(),
        options: picks.iter().map(ToString::to_string).collect(),
        reason: note.into(),
        ..Default::default()
    };
    admin.gate().answer_gate(request).await.unwrap().into_inner().gate.unwrap().outcome.unwrap()
}

#[tokio::test]
async fn a_choice_reaches_the_agent_with_its_author_and_note() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let (mut agent, ann) = (Agent::topic(&admin).await, admin.issue(Role::Approver, "ann").await);
    let gate = agent.open_gate(&databases()).await;
    assert_eq!(Vec::from_iter(gate.options.iter().map(|one| &one.id)), ["pg", "opt:2", "7"]);
    assert_eq!(
        (gate.recommended.clone(), gate.expires_at, gate.auto_at),
        (vec!["opt:2".into()], None, None)
    );
    assert_eq!(reason(ann.answer(&gate.id, "mysql").await), "UNKNOWN_OPTION");
    assert_eq!(reason(ann.answer("nope", "pg").await), "NOT_FOUND");
    let heard = answer(&ann, &gate, &["pg"], "Version 18").await;
    assert!(heard.reprompt && heard.message.contains(r#"by ann: "PostgreSQL""#), "{heard:?}");
    assert!(heard.message.ends_with("Version 18"));
    assert_eq!(answer(&ann, &gate, &["pg"], "Version 18").await, heard);

    // The same question again is another gate, which the earlier answer cannot reach.
    let again = agent.open_gate(&databases()).await;
    assert_ne!(again.id, gate.id);
    assert_eq!(reason(ann.answer(&gate.id, "7").await), "GATE_SETTLED");
    let heard = answer(&ann, &again, &["7"], "").await;
    assert_eq!((heard.kind(), heard.reprompt), (OutcomeKind::Ended, false));
}

#[tokio::test]
async fn a_multiselect_takes_any_number_and_none_is_no_expiry() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let options = json!([{"id": "a", "label": "A"}, {"id": "b", "label": "B", "default": true}]);
    let gate = agent.open_gate(&block("await-multiselect", json!({"options": options}))).await;
    assert_eq!(gate.recommended, ["b"]);
    let heard = answer(&admin, &gate, &["b", "a"], "").await.message;
    assert!(heard.contains(r#""A" (id "a"), "B""#), "{heard}");

    let gate =
        agent.open_gate(&block("await-choices", json!({"options": options, "multi": true}))).await;
    sandbox.json(&["answer", &gate.id, "--none"]).await;
    let heard = agent.outcome(&gate.id).await;
    assert!(heard.kind() == OutcomeKind::Answered && heard.message.contains("none of the options"));
}

#[tokio::test]
async fn a_plan_is_shown_whole_and_a_bare_decline_ends_the_work() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    sandbox.write("work/PLAN.md", "Step\r\n".repeat(3000) + "The last step\r\n");
    sandbox.link("work/linked.md", sandbox.write("home/diary.md", "private"));
    sandbox.write("work/.env", "private");
    for machine in [None, Some(sandbox.remote_machine())] {
        let start =
            StartSessionRequest { cwd: sandbox.path("work"), machine, ..Default::default() };
        let mut agent = Agent::start(&admin, start).await;
        let plan = |file: &str| block("await-confirmation", json!({"file": file}));
        let gate = agent.open_gate(&plan("PLAN.md")).await;
        let shown = sandbox.byleave(&["show", &gate.id]).run().await.success();
        assert!(shown.contains("│ The last step\n") && admin.inbox().await[0].document.is_empty());
        assert_eq!(answer(&admin, &gate, &["approve"], "").await.kind(), OutcomeKind::Approved);
        for (file, note) in [("linked.md", "Shorter"), (".env", ""), ("../home/diary.md", "")] {
            let gate = agent.open_gate(&plan(file)).await;
            assert_eq!(admin.get_gate(&gate.id).await.unwrap().document, "", "{file}");
            let heard = answer(&admin, &gate, &["decline"], note).await;
            assert_eq!((heard.kind(), heard.reprompt), (OutcomeKind::Declined, !note.is_empty()));
        }
    }
}

#[tokio::test]
async fn a_browser_step_is_handled_only_when_someone_says_so() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let visit = block("await-browser", json!({"url": "https://example.com/login"}));
    let mut agent = Agent::topic(&admin).await;
    let gate = agent.open_gate(&visit).await;
    assert_eq!(reason(admin.answer(&gate.id, "approve").await), "UNKNOWN_OPTION");
    assert!(answer(&admin, &gate, &["handled"], "").await.message.contains("was handled"));
    let heard = Agent::unattended(&admin, Attendance::Headless).await.hear(&visit).await.message;
    assert!(heard.contains("not handled, says the headless default (no person)"), "{heard}");
}

#[tokio::test]
async fn a_malformed_block_is_explained_until_the_rounds_run_out() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let twice = json!([{"id": "a", "label": "A"}, {"id": "a", "label": "B"}]);
    for (message, cause) in [
        ("```await-choices\n{\"options\": [}\n```".to_owned(), "JSON is wrong"),
        (block("await-choices", json!({"options": [{"id": "a"}]})), "each with a `label`"),
        (block("await-choices", json!({"options": twice})), "two options have the id"),
        (block("await-browser", json!({"url": "javascript:alert(1)"})), "must start with https"),
        (block("await-approval", json!({})), "await-confirmation"),
    ] {
        let heard = agent.hear(&message).await;
        assert!(heard.reprompt && heard.message.contains(cause), "{heard:?}");
    }
    let heard = agent.hear(&databases()).await;
    assert_eq!((heard.kind(), heard.reprompt), (OutcomeKind::RoundLimit, false));
    assert!(admin.inbox().await.is_empty());
    agent.open_gate(&databases()).await;
}

#[tokio::test]
async fn signals_are_journalled_before_the_gate_and_only_on_change() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin).await;
    let signals = "```ready-for-merge\n```\n```set-session-name\n\nFix: the Rounding!\n```\n";
    let view = "````show-markdown\n# The Plan\n\n```sh\nmake\n```\n````\n> ```show-markdown\n> no\n> ```\n\n";
    agent.open_gate(&format!("{signals}{view}{}", databases())).await;
    agent.end_turn(signals).await;
    let events = admin.events(&agent.run.id).await;
    let kinds = Vec::from_iter(events.iter().map(|event| event.kind.as_str()));
    assert_eq!(kinds[2..7], ["view", "session-name", "ready-for-merge", "turn-end", "gate-open"]);
    assert!(!kinds[7..].contains(&"session-name") && !kinds[7..].contains(&"ready-for-merge"));
    let view = View {
        id: "the-plan".into(),
        title: "The Plan".into(),
        markdown: "```sh\nmake\n```".into(),
    };
    assert_eq!(events[2].body, Some(Body::View(view)));
    let status = sandbox.byleave(&["status"]).run().await.success();
    assert!(status.contains("ready for merge") && status.contains("fix-the-rounding"), "{status}");
}

#[tokio::test]
async fn gates_wait_side_by_side_in_one_inbox_and_several_take_one_command() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let (mut one, mut other) = (Agent::topic(&admin).await, Agent::topic(&admin).await);
    let mut ids = Vec::new();
    for command in ["make a", "make b", "make c"] {
        ids.push(one.bash(command).await.gate_id);
    }
    ids.push(other.bash("make d").await.gate_id);
    let open = async || Vec::from_iter(admin.inbox().await.into_iter().map(|gate| gate.id));
    assert_eq!(open().await, ids);

    let both = sandbox.json(&["answer", &format!("{},{}", ids[1], ids[3]), "allow"]).await;
    assert_eq!(both["gates"].as_array().unwrap().len(), 2);
    assert_eq!(other.wait(&ids[3]).await.verdict(), Verdict::Allow);
    let partly = sandbox.byleave(&["answer", &format!("nope,{}", ids[0]), "deny"]).run().await;
    assert!(partly.failure().contains("there is no gate \"nope\""));
    assert_eq!(open().await, [ids[2].clone()]);
}

#[tokio::test]
async fn a_typed_prompt_answers_the_open_gate_or_supersedes_it() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let host = HostSession::new(&sandbox, &sandbox.path("work"));
    let at_terminal = async |payload: String| {
        let reply = host.hook().env("CLAUDE_CODE_ENTRYPOINT", "cli").start_with(payload).finish();
        reply.await.json().to_string()
    };
    let prompt = |text: &str| host.payload("UserPromptSubmit", json!({"prompt": text}));
    for (typed, heard) in [
        ("1", "PostgreSQL"),
        ("sqlite: in WAL mode", "They added: in WAL"),
        ("1 more thing", "cancelled"),
    ] {
        assert!(at_terminal(host.stop(&databases())).await.contains("Type a number"));
        let reply = at_terminal(prompt(typed)).await;
        assert!(reply.contains(heard) && admin.inbox().await.is_empty(), "{reply}");
    }
    // Only a person at a terminal answers by prompt.
    at_terminal(host.stop(&databases())).await;
    assert!(host.reply(prompt("1")).await.to_string().contains("cancelled"));
}
