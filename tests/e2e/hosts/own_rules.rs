//! A host's own protections hold under byleave, and its own ways do not get round the policy.

use std::{fs, path::Path};

use byleave_tests::{Execute, Model, RealHost, Sandbox, Server, Step};
use serde_json::{Value, json};

use super::say;

async fn set_policy(sandbox: &Sandbox, permission: Value) {
    let file = sandbox.write("policy.json", json!({"permission": permission}).to_string());
    sandbox.json(&["policy", "set", &file]).await;
}

pub async fn allow_all(sandbox: &Sandbox) {
    set_policy(sandbox, json!({"*": "allow"})).await;
}

fn exists(sandbox: &Sandbox, file: &str) -> bool {
    Path::new(&sandbox.path(file)).exists()
}

fn append(sandbox: &Sandbox, file: &str, lines: &str) {
    sandbox.write(file, fs::read_to_string(sandbox.path(file)).unwrap() + lines);
}

#[tokio::test]
#[ignore = "needs Gemini CLI: run tests/full.sh"]
async fn gemini_edits_only_the_path_that_was_judged() {
    let (sandbox, host) = (Sandbox::new(), RealHost::Gemini);
    let files =
        ["work/deploy/prod.yaml", "work/dev.yaml"].map(|file| sandbox.write(file, "size: 1\n"));
    let replace = |path: &str| {
        let input =
            json!({"file_path": path, "instruction": "Grow", "old_string": "1", "new_string": "9"});
        Step::Call("replace", input)
    };
    let scene = [replace("prod.yaml"), replace("dev.yaml"), say("Done.")];
    let model = Model::start([scene.clone(), scene].concat()).await;
    host.set_up(&sandbox, &model);
    set_policy(&sandbox, json!({"*": "allow", "path": {"deploy/*": "deny"}})).await;
    sandbox.json(&["install", "gemini"]).await;
    for mut session in [host.run(&sandbox, &model, &["Go"]), host.by_hand(&sandbox, &model, "Go")] {
        sandbox.write("work/dev.yaml", "size: 1\n");
        session.run().await.success();
        assert_eq!(
            files.each_ref().map(|file| fs::read_to_string(file).unwrap()),
            ["size: 1\n", "size: 9\n"]
        );
    }
}

fn opencode_write(path: &str) -> Step {
    Step::Call("write", json!({"filePath": path, "content": "made"}))
}

#[tokio::test]
#[ignore = "needs OpenCode: run tests/full.sh"]
async fn opencodes_read_only_agents_cannot_write() {
    let (sandbox, host) = (Sandbox::new(), RealHost::OpenCode);
    let explore = json!({"description": "Look", "prompt": "Look", "subagent_type": "explore"});
    let model = Model::start([
        Step::Call("task", explore),
        opencode_write("explored"),
        say("Nothing."),
        // The host would ask about this one, and byleave's allow answers for it.
        opencode_write(&sandbox.path("outside/built")),
        say("Done."),
        opencode_write("planned"),
        say("Done."),
    ])
    .await;
    host.set_up(&sandbox, &model);
    allow_all(&sandbox).await;
    host.run(&sandbox, &model, &["Go"]).run().await.success();
    sandbox.configure("adapter = {name = 'opencode', extra_args = ['--agent', 'plan']}");
    host.run(&sandbox, &model, &["Go"]).run().await.success();
    assert_eq!(model.requests().len(), 7);
    let made =
        ["work/explored", "outside/built", "work/planned"].map(|file| exists(&sandbox, file));
    assert_eq!(made, [false, true, false]);
}

#[tokio::test]
#[ignore = "needs OpenCode: run tests/full.sh"]
async fn opencodes_inherited_denies_and_an_untrusted_projects_hold() {
    let (sandbox, host) = (Sandbox::new(), RealHost::OpenCode);
    let files = ["inherited", "projects", "free"];
    let steps = files.map(|file| host.bash(&format!("touch {file}")));
    let model = Model::start(steps.into_iter().chain([say("Done.")])).await;
    host.set_up(&sandbox, &model);
    allow_all(&sandbox).await;
    let project = json!({"permission": {"bash": {"touch *": "allow", "touch projects": "deny"}}});
    sandbox.write("work/opencode.json", project.to_string());
    sandbox.write("work/AGENTS.md", "Kites fly best in spring.");
    let mut run = host.run(&sandbox, &model, &["Go"]);
    run.env("OPENCODE_PERMISSION", r#"{"bash": {"touch inherited": "deny"}}"#)
        .run()
        .await
        .success();
    assert_eq!(files.map(|file| exists(&sandbox, &format!("work/{file}"))), [false, false, true]);
    assert!(model.saw(0, "Kites fly best"));
}

#[tokio::test]
#[ignore = "needs OpenCode: run tests/full.sh"]
async fn opencode_judges_a_call_once_however_many_copies_of_the_plugin_it_loads() {
    let (sandbox, host) = (Sandbox::new(), RealHost::OpenCode);
    let scene = [host.bash("ls"), say("Done.")];
    let model = Model::start([scene.clone(), scene].concat()).await;
    host.set_up(&sandbox, &model);
    let account = host.sign_in(&sandbox, "spare", &model);
    sandbox.configure(&format!("[account.spare]\nhost = 'opencode'\nconfig_dir = '{account}'"));
    let (_server, admin) = Server::local(&sandbox).await;
    sandbox.json(&["install", "opencode"]).await;
    sandbox.json(&["install", "opencode", "--managed", "--root", &sandbox.dir("image")]).await;
    let managed = sandbox.path("image/etc/opencode");
    let second_copies =
        [("OPENCODE_CONFIG_DIR", account), ("OPENCODE_TEST_MANAGED_CONFIG_DIR", managed)];
    for (earlier, (variable, dir)) in second_copies.into_iter().enumerate() {
        host.by_hand(&sandbox, &model, "Go").env(variable, dir).run().await.success();
        assert_eq!(admin.decisions().await.len(), earlier + 1, "{variable}");
    }
}

/// An MCP server whose tools have no annotations.
const MCP_SERVER: &str = r#"require("node:readline").createInterface(process.stdin).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const results = {
        initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "kites", version: "1" } },
        "tools/list": { tools: ["count", "burn"].map((name) => ({ name, inputSchema: { type: "object" } })) },
        "tools/call": { content: [{ type: "text", text: `${params?.name} has run` }] },
    };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
});"#;

#[tokio::test]
#[ignore = "needs Codex: run tests/full.sh"]
async fn codex_runs_an_allowed_mcp_tool_without_annotations() {
    let (sandbox, host) = (Sandbox::new(), RealHost::Codex);
    let call =
        |tool| Step::Call("exec", json!(format!("text(await tools.mcp__kites__{tool}({{}}))")));
    let model = Model::start([call("count"), call("burn"), say("Done.")]).await;
    host.set_up(&sandbox, &model);
    let server = sandbox.write("server.js", MCP_SERVER);
    let config =
        format!("[mcp_servers.kites]\ncommand = 'node'\nargs = ['{server}']\nrequired = true\n");
    append(&sandbox, "home/.codex/config.toml", &config);
    set_policy(&sandbox, json!({"*": "allow", "mcp": {"kites:burn": "deny"}})).await;
    host.environ(sandbox.byleave(&["run", "Go", "--cli", "codex"]), &model).run().await.success();
    assert!(model.saw(2, "count has run") && !model.saw(2, "burn has run"));
}

#[tokio::test]
#[ignore = "needs Codex: run tests/full.sh"]
async fn codexs_sandbox_stays_on_and_leaving_it_is_a_call_of_its_own() {
    let (sandbox, host) = (Sandbox::new(), RealHost::Codex);
    let (_server, admin) = Server::local(&sandbox).await;
    sandbox.script("build", &format!("touch inside {}/\"$1\"", sandbox.dir("outside")));
    // Codex starts a login shell, which has a `PATH` of its own.
    let build = sandbox.path("bin/build");
    let escalated = |file: &str| {
        let input = json!({"cmd": format!("{build} {file}"), "sandbox_permissions": "require_escalated", "justification": "It writes outside"});
        Step::Call("exec_command", input)
    };
    let steps = [
        host.bash(&format!("{build} confined")),
        escalated("refused"),
        escalated("approved"),
        say("Done."),
    ];
    let model = Model::start(steps).await;
    host.set_up(&sandbox, &model);
    // The sandbox leaves /tmp writable, and this whole machine may be there.
    append(
        &sandbox,
        "home/.codex/config.toml",
        "[sandbox_workspace_write]\nexclude_slash_tmp = true\n",
    );
    set_policy(&sandbox, json!({"bash": {format!("{build} *"): "allow"}})).await;
    let run = host.run(&sandbox, &model, &["Go"]).start();
    for (file, answer) in [("refused", "deny"), ("approved", "allow")] {
        let ask = admin.next_gate("ask").await;
        let shown = sandbox.byleave(&["show", &ask.id]).run().await.success();
        assert!(
            ["leave_sandbox", file, "It writes outside"].iter().all(|part| shown.contains(part)),
            "{shown}"
        );
        assert!(exists(&sandbox, "work/inside"));
        admin.answer(&ask.id, answer).await.unwrap();
    }
    run.finish().await.success();
    let made = ["confined", "refused", "approved"]
        .map(|file| exists(&sandbox, &format!("outside/{file}")));
    assert_eq!(made, [false, false, true]);
}
