//! What the server tells a caller that has a sandbox and snapshots. No command runs here.

use byleave_policy::{CAREFUL, STARTER};
use byleave_proto::v1::{Verdict::*, *};
use byleave_tests::{Agent, Client, Execute, Sandbox, Server, tools};
use serde_json::json;

async fn bash(agent: &mut Agent, command: &str) -> (Verdict, Enforcement, String) {
    let safeguards = Some(Safeguards { sandbox: true, snapshots: true, ..Default::default() });
    let request = agent.request("bash", json!({"command": command}));
    let reply = agent.decide(DecideToolCallRequest { safeguards, ..request }).await;
    (reply.verdict(), reply.enforcement.unwrap_or_default(), reply.gate_id)
}

async fn placed(agent: &mut Agent, command: &str) -> (Verdict, bool) {
    let (verdict, enforcement, _) = bash(agent, command).await;
    (verdict, enforcement.confined)
}

async fn remember(admin: &Client, gate_id: String) {
    let remember = Some(Remember { scope: GrantScope::Run.into(), ..Default::default() });
    let options = vec!["allow".into()];
    let answer = AnswerGateRequest { gate_id, options, remember, ..Default::default() };
    admin.gate().answer_gate(answer).await.unwrap();
}

#[tokio::test]
async fn a_confined_call_comes_with_its_rules_and_is_recorded_as_such() {
    let (sandbox, laptop) = (Sandbox::new(), Sandbox::new());
    let (_server, admin) = Server::local(&sandbox).await;
    let dir = laptop.repository("work").await;
    let mut agent = Agent::remote(&admin, &laptop).await;
    assert_eq!(agent.bash("make").await.verdict(), Ask);

    let (verdict, enforcement, _) = bash(&mut agent, "make").await;
    assert_eq!((verdict, enforcement.confined, enforcement.snapshot), (Allow, true, true));
    let rules = enforcement.rules.unwrap();
    assert_eq!((rules.session_id, rules.place.unwrap().run_dir), (agent.session_id.clone(), dir));
    assert!(rules.layers[0].contains("id_ed25519") && !rules.layers[0].contains("git status"));
    assert_eq!(sandbox.json(&["decisions"]).await["decisions"][0]["confined"], true);

    let loose = r#"{"permission": {"bash": {"make": {"action": "allow", "sandbox": false}}}}"#;
    let replay = sandbox.json(&["policy", "replay", &sandbox.write("loose.json", loose)]).await;
    assert_eq!(replay["changes"].as_array().unwrap().len(), 2, "{replay}");
}

#[tokio::test]
async fn a_card_says_where_its_command_runs_and_no_grant_changes_that() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::in_dir(&admin, &sandbox.repository("shop").await).await;
    for (command, confined, side) in
        [("git reset --hard", true, "runs: in the sandbox"), ("git push", false, "runs: OUTSIDE")]
    {
        let (verdict, enforcement, gate) = bash(&mut agent, command).await;
        assert_eq!((verdict, enforcement.confined, enforcement.snapshot), (Ask, confined, true));
        assert!(sandbox.byleave(&["show", &gate]).run().await.success().contains(side));
    }

    let script = format!("python3 {}", sandbox.write("other/script.py", ""));
    let (first, second) = (bash(&mut agent, &script).await.2, bash(&mut agent, &script).await.2);
    remember(&admin, first).await;
    assert_eq!(admin.get_gate(&second).await.unwrap().state(), GateState::Open);
    let (verdict, enforcement, _) = bash(&mut agent, &script).await;
    assert_eq!((verdict, enforcement.confined), (Allow, true));
    assert_eq!(enforcement.rules.unwrap().grants[0].pattern, sandbox.path("other/*"));

    let outside = "BYLEAVE_OUTSIDE_SANDBOX=1 make e2e";
    remember(&admin, bash(&mut agent, outside).await.2).await;
    assert_eq!(placed(&mut agent, outside).await, (Allow, false));
}

#[tokio::test]
async fn git_leaves_unasked_only_under_the_runs_own_settings() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let shop = sandbox.repository("shop").await;
    sandbox.dir("shop/src");
    sandbox.repository("shop/planted").await;
    let mut agent = Agent::in_dir(&admin, &shop).await;
    assert_eq!(placed(&mut agent, "cd src && gh pr view && git status").await, (Allow, false));
    assert_eq!(placed(&mut agent, "gh pr view; git -C planted status").await, (Ask, false));
    sandbox.git(&shop, &["add", "planted"]).await;
    assert_eq!(placed(&mut agent, "gh pr view; git status").await, (Ask, false));

    let mut in_none = Agent::in_dir(&admin, &sandbox.dir("notes")).await;
    assert_eq!(placed(&mut in_none, "gh pr view; git status").await, (Allow, false));
}

#[tokio::test]
async fn a_reader_asks_to_leave_if_path_leads_into_the_project() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::in_dir(&admin, &sandbox.repository("shop").await).await;
    let (inside, beside) = (sandbox.path("shop/.venv/bin"), sandbox.path("shop-tools"));
    for (dir, verdict) in [(beside, Allow), (inside, Ask), ("bin".into(), Ask), ("".into(), Ask)] {
        let safeguards = Some(Safeguards {
            sandbox: true,
            snapshots: true,
            path_dirs: vec![dir],
            paused: false,
        });
        let request = agent.request("bash", json!({"command": "gh pr view | head"}));
        let reply = agent.decide(DecideToolCallRequest { safeguards, ..request }).await;
        assert_eq!(reply.verdict(), verdict);
    }
}

#[tokio::test]
async fn only_a_runners_scratch_directory_stands_in_for_a_work_tree() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    for (rehomes, verdict) in [(true, Allow), (false, Ask)] {
        let cwd = sandbox.dir("scratch");
        let start = StartSessionRequest { topic: true, rehomes, cwd, ..Default::default() };
        assert_eq!(placed(&mut Agent::start(&admin, start).await, "make").await, (verdict, true));
    }
}

#[tokio::test]
async fn monitor_mode_lets_an_ask_out_unless_the_managed_policy_keeps_it_in() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::in_dir(&admin, &sandbox.repository("shop").await).await;
    sandbox.byleave(&["policy", "monitor", "on"]).run().await.success();
    assert_eq!(placed(&mut agent, "make").await, (Allow, true));
    assert_eq!(placed(&mut agent, "git reset --hard").await, (Allow, false));

    let managed = sandbox.write("managed.json", r#"{"permission": {"leave_sandbox": "deny"}}"#);
    sandbox.byleave(&["policy", "set", "--managed", &managed]).run().await.success();
    assert_eq!(placed(&mut agent, "git reset --hard").await, (Ask, true));
}

#[tokio::test]
async fn a_projects_denies_reach_the_sandbox_of_a_run_that_is_not_bound_to_it() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let cwd = sandbox.repository("shop").await;
    sandbox.write("shop/prices.csv", "");
    admin.register(&cwd).await;
    let own = sandbox.write("own.json", r#"{"permission": {"path": {"prices.csv": "deny"}}}"#);
    sandbox.byleave(&["policy", "set", "--project", "shop", &own]).run().await.success();
    let start = StartSessionRequest { topic: true, cwd, ..Default::default() };
    let mut agent = Agent::start(&admin, start).await;

    assert_eq!(placed(&mut agent, "cat prices.csv").await, (Deny, false));
    assert_eq!(placed(&mut agent, "gh pr view; grep -r kite .").await, (Ask, false));
    let (verdict, enforcement, _) = bash(&mut agent, "grep -r kite .").await;
    assert_eq!((verdict, enforcement.confined), (Allow, true));
    assert!(enforcement.rules.unwrap().inherited[0].layers[1].contains("prices.csv"));
}

#[tokio::test]
async fn a_new_install_has_the_starter_and_reset_switches() {
    let sandbox = Sandbox::new();
    let (_server, _admin) = Server::local(&sandbox).await;
    let in_force = async || sandbox.byleave(&["policy", "show"]).run().await.success().to_owned();
    assert_eq!(in_force().await, STARTER);
    for (args, text) in [(&["--to", "careful"][..], CAREFUL), (&[], STARTER)] {
        sandbox.byleave(&["policy", "reset"]).args(args).run().await.success();
        assert_eq!(in_force().await, text);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn check_counts_on_the_safeguards_that_this_machine_has() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop").await;
    let check = async |args: &[&str]| {
        let checked = sandbox.json(&[&["check", "--cwd", &shop], args].concat()).await;
        json!([checked["decision"], checked["confined"]])
    };
    assert_eq!(check(&["--tool", "write", "notes.md"]).await, json!(["allow", false]));
    assert_eq!(check(&["make"]).await, json!(["ask", false]));
    sandbox.link("bin/bwrap", tools::pinned("bwrap"));
    assert_eq!(check(&["make"]).await, json!(["allow", true]));
    sandbox.configure("sandbox = \"off\"");
    assert_eq!(check(&["make"]).await, json!(["ask", false]));
}
