//! What a person is shown before they approve, and what the log keeps of it.

use byleave_proto::v1::{Verdict, *};
use byleave_tests::{Agent, Client, Execute, Sandbox, Server, reason};
use serde_json::{Value, json};

pub async fn under(sandbox: &Sandbox, policy: Value) -> (Server, Client, Agent) {
    let (server, admin) = Server::local(sandbox).await;
    let request = SetPolicyRequest { text: policy.to_string(), ..Default::default() };
    admin.permission().set_policy(request).await.unwrap();
    let agent = Agent::bound(&admin, &admin.register(&sandbox.dir("shop")).await).await;
    (server, admin, agent)
}

async fn ask(agent: &mut Agent, tool: &str, input: Value) -> String {
    let held = agent.decide(agent.request(tool, input)).await;
    assert_eq!(held.verdict(), Verdict::Ask, "{held:?}");
    held.gate_id
}

async fn file_operation(sandbox: &Sandbox, gate: &str) -> Value {
    let shown = sandbox.json(&["show", gate]).await;
    let evidence = &shown["gate"]["ask"]["evidence"][0];
    assert_eq!(evidence["label"], "file operation");
    serde_json::from_str(evidence["text"].as_str().unwrap()).unwrap()
}

async fn shown(sandbox: &Sandbox, gate: &str) -> String {
    sandbox.byleave(&["show", gate]).run().await.success()
}

#[tokio::test]
async fn a_huge_write_and_a_long_edit_arrive_whole() {
    let sandbox = Sandbox::new();
    let (_server, _admin, mut agent) = under(&sandbox, json!({})).await;
    let content = format!("{}the last line\n", format!("{}\"é\0\n", "x".repeat(1024)).repeat(4096));
    assert!(content.len() > 4 << 20);
    let gate = ask(&mut agent, "write", json!({"path": "big", "content": content})).await;
    assert!(
        file_operation(&sandbox, &gate).await
            == json!({"tool": "write", "path": "big", "content": content})
    );
    assert!(shown(&sandbox, &gate).await.contains("    + the last line\n"));

    let edits: Vec<_> = (0..500)
        .map(|n| json!({"oldText": format!("old {n}"), "newText": format!("new {n}")}))
        .collect();
    let gate = ask(&mut agent, "edit", json!({"path": "a", "edits": edits})).await;
    assert_eq!(
        file_operation(&sandbox, &gate).await,
        json!({"tool": "edit", "path": "a", "edits": edits})
    );
    assert_eq!(shown(&sandbox, &gate).await.matches("    + new ").count(), 500);
}

#[tokio::test]
async fn an_edit_shows_as_a_coloured_diff_however_wide() {
    let sandbox = Sandbox::new();
    let (_server, _admin, mut agent) = under(&sandbox, json!({})).await;
    let wide = " ".repeat(300);
    let edit = json!({"path": "a", "oldText": format!("same\n{wide}1\n"), "newText": format!("same\n{wide}2\n")});
    let gate = ask(&mut agent, "edit", edit).await;
    let screen = sandbox.byleave(&["show", &gate]).start_at_terminal().finish().await.stdout;
    assert!(
        screen.contains(&format!(
            "    │ same\r\n\x1b[31m    - {wide}1\x1b[0m\r\n\x1b[32m    + {wide}2"
        )),
        "{screen}"
    );
    let plain =
        sandbox.byleave(&["show", &gate]).env("NO_COLOR", "1").start_at_terminal().finish().await;
    assert!(plain.stdout.contains("    + ") && !plain.stdout.contains('\x1b'));
}

#[tokio::test]
async fn every_file_ask_has_the_operation_and_nothing_else_whichever_rule_asked() {
    let sandbox = Sandbox::new();
    let policy = json!({"permission": {"*": "allow", "external_directory": "ask", "path": {"*.cfg": "ask"}}});
    let (_server, _admin, mut agent) = under(&sandbox, policy).await;
    let outside = sandbox.path("elsewhere");
    for (tool, fields) in [
        ("read", json!({"path": outside, "offset": 10, "limit": 5})),
        ("edit", json!({"path": "a.cfg", "oldText": "a", "newText": "b", "replaceAll": true})),
        ("write", json!({"path": ".claude/settings.json", "content": "{}"})),
        ("delete", json!({"path": "a.cfg"})),
        ("rename", json!({"path": "a", "to": outside})),
        ("notebook_edit", json!({"path": outside, "cellId": "c1", "newSource": "1"})),
        ("patch", json!({"files": [{"path": "a.cfg", "action": "add"}], "patch": "+x"})),
    ] {
        let (mut input, mut expected) = (fields.clone(), fields);
        (input["_permissionPurpose"], input["extra"]) = (json!("why"), json!("not evidence"));
        expected["tool"] = json!(tool);
        assert_eq!(file_operation(&sandbox, &ask(&mut agent, tool, input).await).await, expected);
    }
}

#[tokio::test]
async fn one_ask_names_each_part_the_subagent_and_the_claim_and_the_log_has_neither_channel() {
    let sandbox = Sandbox::new();
    let (_server, admin, mut agent) =
        under(&sandbox, json!({"permission": {"bash": {"ls *": "allow"}}})).await;
    let command = "ls && rm -r dist && API_TOKEN=hunter2 ./deploy";
    let mut request =
        agent.request("bash", json!({"command": command, "_permissionPurpose": "tidy up"}));
    let subagent = |name: &str| Subagent { id: format!("id-{name}"), name: name.into() };
    request.call.as_mut().unwrap().lineage = vec![subagent("planner"), subagent("reviewer")];
    let gate = agent.decide(request).await.gate_id;
    ask(&mut agent, "write", json!({"path": "a", "content": "private words"})).await;

    let card = shown(&sandbox, &gate).await;
    let project = format!("{} · {}", agent.run.project_name, agent.run.id);
    let claim = "purpose (the agent's claim):\n    │ tidy up";
    for expected in
        [command, &project, "planner > reviewer", claim, "`rm -r dist` needs", "`./deploy` needs"]
    {
        assert!(card.contains(expected), "{expected}:\n{card}");
    }
    assert!(!card.contains("`ls`"), "{card}");
    let inbox = sandbox.byleave(&["inbox", "--run", &agent.run.id]).run().await.success();
    assert!(inbox.contains("planner > reviewer") && inbox.lines().count() == 3, "{inbox}");

    admin.answer(&gate, "allow").await.unwrap();
    let mut watch =
        admin.gate().watch_gates(WatchGatesRequest::default()).await.unwrap().into_inner();
    let record = format!(
        "{:?} {:?} {:?}",
        admin.decisions().await,
        admin.events(&agent.run.id).await,
        watch.message().await
    );
    assert!(record.contains("API_TOKEN=REDACTED"), "{record}");
    for hidden in ["hunter2", "tidy up", "private words"] {
        assert!(!record.contains(hidden), "{hidden}: {record}");
    }
}

#[tokio::test]
async fn an_ask_that_nobody_answers_expires_as_a_deny() {
    let sandbox = Sandbox::new();
    let (_server, admin, mut agent) = under(&sandbox, json!({"promptTimeoutMs": 1000})).await;
    let gate = ask(&mut agent, "bash", json!({"command": "make"})).await;
    assert_eq!(agent.wait(&gate).await.verdict(), Verdict::Deny);
    assert_eq!(admin.decisions().await[0].decided_by.as_ref().unwrap().kind(), ActorKind::Expiry);
}

#[tokio::test]
async fn input_past_a_limit_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let (_server, admin, agent) = under(&sandbox, json!({"permission": {"*": "allow"}})).await;
    let nested = format!("{}ls{}", "echo $(".repeat(101), ")".repeat(101));
    for (command, named) in [("x".repeat((1 << 20) + 1), "1048576"), (nested, "100")] {
        let refused = admin
            .gateway()
            .decide_tool_call(agent.request("bash", json!({"command": command})))
            .await;
        assert!(refused.as_ref().unwrap_err().message().contains(named), "{refused:?}");
        assert_eq!(reason(refused), "LIMIT_EXCEEDED");
    }
    assert!(admin.decisions().await.is_empty());
}
