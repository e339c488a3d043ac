//! What is particular to one real host.

use std::path::Path;

use byleave_proto::v1::ActorKind;
use byleave_tests::{
    Execute, Model, Process, RealHost, Sandbox, Server, Step, create_block, eventually,
};
use serde_json::json;

fn say(message: &str) -> Step {
    Step::Say(message.to_owned())
}

#[tokio::test]
#[ignore = "needs Codex: run tests/full.sh"]
async fn in_code_mode_a_patch_is_held_whole_and_judged_by_every_file() {
    let (sandbox, host) = (Sandbox::new(), RealHost::Codex);
    let (_server, admin) = Server::local(&sandbox).await;
    let patch = |second: &str| {
        let patch = format!(
            "*** Begin Patch\n*** Add File: a.txt\n+one\n*** Add File: {second}\n+two\n*** End Patch"
        );
        Step::Call("exec", json!(format!("text(await tools.apply_patch({}))", json!(patch))))
    };
    let model = Model::start([patch(".env"), patch("b.txt"), say("Done.")]).await;
    host.set_up(&sandbox, &model);
    let run = host.environ(sandbox.byleave(&["run", "Go", "--cli", "codex"]), &model).start();
    let ask = admin.next_gate("ask").await;
    let shown = sandbox.byleave(&["show", &ask.id]).run().await.success();
    assert!(["a.txt", "one", "b.txt", "two"].iter().all(|part| shown.contains(part)), "{shown}");
    admin.answer(&ask.id, "allow").await.unwrap();
    run.finish().await.success();
    let made = ["b.txt", ".env"].map(|file| Path::new(&sandbox.path("work")).join(file).exists());
    assert_eq!(made, [true, false]);
}

#[tokio::test]
#[ignore = "needs pi: run tests/full.sh"]
async fn pi_states_a_purpose_and_keeps_a_custom_system_prompt() {
    let (sandbox, host) = (Sandbox::new(), RealHost::Pi);
    let (_server, admin) = Server::local(&sandbox).await;
    let call = Step::Call("echo", json!({"text": "hi", "_permissionPurpose": "Greet the team"}));
    let model = Model::start([call, say("Done.")]).await;
    host.set_up(&sandbox, &model);
    sandbox.write("home/.pi/agent/extensions/echo.js", r#"export default (pi) => pi.registerTool({
        name: "echo", label: "echo", description: "Echoes",
        parameters: {type: "object", properties: {text: {type: "string"}}, additionalProperties: false},
        execute: async (_, input) => ({content: [{type: "text", text: `got ${Object.keys(input)}.`}]}),
    });"#);
    sandbox.configure("adapter = {name = 'pi', extra_args = ['--system-prompt', 'Be terse.']}");
    sandbox.json(&["install", "pi"]).await;
    let run = host.run(&sandbox, &model, &["Go"]).start();
    let ask = admin.get_gate(&admin.next_gate("ask").await.id).await.unwrap();
    assert_eq!(ask.ask.unwrap().annotations[0].text, "Greet the team");
    admin.answer(&ask.id, "allow").await.unwrap();
    run.finish().await.success();

    let first = &model.requests()[0];
    let has_purpose = |tool: &serde_json::Value| {
        tool["function"]["parameters"]["properties"]["_permissionPurpose"].is_object()
    };
    assert!(first["tools"].as_array().unwrap().iter().all(has_purpose));
    let system = first["messages"][0].to_string();
    assert!(system.contains("Be terse.") && !system.contains("await-"), "{system}");
    assert!(model.saw(0, "await-bind-project") && model.saw(1, "got text."));
}

#[tokio::test]
#[ignore = "needs OpenCode: run tests/full.sh"]
async fn an_opencode_subagent_works_within_its_parents_session() {
    let (sandbox, host) = (Sandbox::new(), RealHost::OpenCode);
    let (_server, admin) = Server::local(&sandbox).await;
    let task = Step::Call(
        "task",
        json!({"description": "Look", "prompt": "List", "subagent_type": "general"}),
    );
    let model = Model::start([task, host.bash("ls"), say("Nothing."), say("Done.")]).await;
    host.set_up(&sandbox, &model);
    sandbox
        .json(&[
            "policy",
            "set",
            &sandbox.write("policy.json", r#"{"permission": {"*": "allow"}}"#),
        ])
        .await;
    host.run(&sandbox, &model, &["Go"]).run().await.success();
    let listed = admin.decisions().await.pop().unwrap();
    assert_eq!((listed.subject.as_str(), listed.lineage[0].name.as_str()), ("ls", "general"));
}

#[tokio::test]
#[ignore = "needs OpenCode: run tests/full.sh"]
async fn a_call_that_is_interrupted_in_opencode_can_no_longer_be_approved() {
    let (sandbox, host) = (Sandbox::new(), RealHost::OpenCode);
    sandbox.configure("ask_in_host = false");
    let (_server, admin) = Server::local(&sandbox).await;
    let model = Model::start([host.bash("touch interrupted")]).await;
    host.set_up(&sandbox, &model);
    sandbox.json(&["install", "opencode"]).await;
    let mut opencode = host.environ(sandbox.command(sandbox.path("bin/opencode")), &model);
    let mut opencode =
        opencode.args(["--model", host.model(), "--prompt", "Go"]).start_at_terminal();
    opencode.shows("an ask is open").await;
    eventually("the ask to be withdrawn", async || {
        opencode.press("\x1b").await;
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        admin.inbox().await.is_empty().then_some(())
    })
    .await;
    assert!(!Path::new(&sandbox.path("work/interrupted")).exists());
}

/// Claude Code's own interface, in `work`, with the hooks installed.
async fn claude_at_a_terminal(sandbox: &Sandbox, model: &Model) -> Process {
    RealHost::Claude.set_up(sandbox, model);
    let onboarded = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {sandbox.path("work"): {"hasTrustDialogAccepted": true}},
    });
    sandbox.write("home/.claude.json", onboarded.to_string());
    sandbox.json(&["install", "claude-code"]).await;
    let mut claude = sandbox.command(sandbox.path("bin/claude"));
    claude.args(["--permission-mode", "manual", "Go"]).envs(model.claude_env()).start_at_terminal()
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn at_a_terminal_a_typed_prompt_answers_a_gate_and_an_ask_says_where_to_answer() {
    let sandbox = Sandbox::new();
    sandbox.configure("ask_in_host = false");
    let (_server, admin) = Server::local(&sandbox).await;
    let steps = [
        say(&create_block(&sandbox.path("work"))),
        RealHost::Claude.bash("touch approved"),
        say("Finished"),
    ];
    let model = Model::start(steps).await;
    let mut claude = claude_at_a_terminal(&sandbox, &model).await;
    let gate = admin.next_gate("await-create-project").await;
    claude.expect(&gate.id).await;
    claude.press("approve").await;
    // Keys that come together are taken for a paste, which is not sent.
    let ask = eventually("the typed prompt to be sent", async || {
        claude.press("\r").await;
        admin.inbox().await.into_iter().find(|gate| gate.kind == "ask")
    })
    .await;
    assert_eq!(
        admin.get_gate(&gate.id).await.unwrap().answer.unwrap().by.unwrap().kind(),
        ActorKind::Person
    );
    claude.expect(&format!("byleave answer {} allow", ask.id)).await;
    admin.answer(&ask.id, "allow").await.unwrap();
    claude.expect("Finished").await;
    assert!(Path::new(&sandbox.path("work/approved")).exists());
}

#[tokio::test]
#[ignore = "needs the hosts: run tests/full.sh"]
async fn validate_knows_each_real_host() {
    let (sandbox, model) = (Sandbox::new(), Model::start([]).await);
    let mut validate = sandbox.byleave(&["validate", "--json"]);
    for host in
        [RealHost::Claude, RealHost::Codex, RealHost::Gemini, RealHost::Pi, RealHost::OpenCode]
    {
        host.set_up(&sandbox, &model);
        sandbox.configure(&format!("[adapter.on-{0}]\nname = '{0}'", host.profile()));
        validate = host.environ(validate, &model);
    }
    let findings = validate.run().await.json()["findings"].take();
    assert_eq!(
        findings.as_array().unwrap().iter().filter(|one| one["check"] == "adapter.binary").count(),
        5
    );
}
