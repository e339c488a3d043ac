//! `policy test`, and the CI recipe of the manual with the token that it is for.

use std::{fs, path::Path};

use byleave_proto::v1::*;
use byleave_tests::{Client, Execute, Finished, Sandbox, reason, tools};
use serde_json::{Value, json};

use super::Shop;

/// The manual's blocks in one language.
fn blocks(language: &str) -> Vec<String> {
    let manual = fs::read_to_string(tools::repository("docs/policy-as-code.md")).unwrap();
    let start = format!("```{language}\n");
    manual.split(&start).skip(1).map(|block| block.split_once("```").unwrap().0.into()).collect()
}

async fn shell(machine: &Sandbox, client: &Client, script: &str) -> Finished {
    let mut bash = machine.command(machine.path("bin/bash"));
    bash.args(["-euo", "pipefail", "-c", script]).envs(client.env()).run().await
}

#[tokio::test]
#[ignore = "needs jq: run tests/full.sh"]
async fn the_manuals_recipe_sets_a_policy_and_overwrites_nobody() {
    let (mut shop, runner) = (Shop::new().await, Sandbox::new());
    let [set_up, on_pull_request, on_merge]: [String; 3] = blocks("sh").try_into().unwrap();
    runner.link("bin/jq", tools::pinned("jq"));
    runner.write("work/cases.jsonl", &blocks("jsonl")[0]);
    let token = shell(&runner, &shop.admin, &set_up).await.success();
    let ci = Client::new(&shop.admin.url, token.trim());
    assert_eq!(shop.agent.read("notes.txt").await.verdict(), Verdict::Allow);

    let starter = fs::read_to_string(runner.path("work/policy.jsonc")).unwrap();
    let propose = |from: &str, to: &str| {
        assert!(starter.contains(from));
        runner.write("work/policy.jsonc", starter.replacen(from, to, 1));
    };
    propose(r#""secrets": {"#, r#""path": {"src/*": "ask"}, "secrets": {"#);
    let broken = shell(&runner, &ci, &on_pull_request).await;
    assert!(broken.stdout.contains("cases.jsonl:6: expected allow, got ask"), "{broken:?}");
    assert!(broken.failure().contains("1 of 6 cases failed"));

    propose(r#""secrets": {"#, r#""path": {"notes.txt": "deny"}, "secrets": {"#);
    let report = shell(&runner, &ci, &on_pull_request).await.success();
    for line in ["6 of 6 cases pass", "notes.txt", "1 of 1 decisions would change"] {
        assert!(report.contains(line), "{report}");
    }
    shell(&runner, &ci, &on_merge).await.success();
    assert_eq!(shop.agent.read("notes.txt").await.verdict(), Verdict::Deny);

    // A second branch, which began at the same version.
    propose(r#""task": "allow""#, r#""task": "ask""#);
    let refusal = shell(&runner, &ci, &on_merge).await.failure();
    assert!(refusal.contains("version 1 by policy-ci is in force"), "{refusal}");
    assert_eq!(shop.agent.read("notes.txt").await.verdict(), Verdict::Deny);
    runner.write("work/base-version", "1\r\n");
    assert!(shell(&runner, &ci, &on_merge).await.success().contains("version 2"));
}

#[tokio::test]
async fn a_policy_token_keeps_to_its_projects_and_learns_little_from_a_replay() {
    let mut shop = Shop::new().await;
    shop.agent.read("notes.txt").await;
    shop.elsewhere().await.read("plans.txt").await;
    let create = ["token", "create", "--role", "policy", "--owner", "ci", "--project", "shop"];
    let secret = shop.sandbox.json(&create).await["secret"].take();
    let ci = Client::new(&shop.admin.url, secret.as_str().unwrap());
    let policy = async |args: &str| {
        let script =
            format!(r#"echo '{{"permission": {{"read": "deny"}}}}' | byleave policy {args}"#);
        shell(&shop.sandbox, &ci, &script).await
    };

    let text = json!({"permission": {"read": "deny"}}).to_string();
    let mut replay = ReplayPolicyRequest { text, ..Default::default() };
    let changes = ci.permission().replay_policy(replay.clone()).await.unwrap().into_inner().changes;
    let Decision { id, created_at, subject, .. } = shop.admin.decisions().await.remove(0);
    let (tool, policy_verdict) = ("read".into(), Verdict::Allow.into());
    let shown = Decision { id, created_at, tool, subject, policy_verdict, ..Default::default() };
    assert_eq!(Vec::from_iter(changes.into_iter().map(|change| change.decision)), [Some(shown)]);
    replay.decisions.get_or_insert_default().owner = shop.agent.run.owner.clone();
    assert_eq!(reason(ci.permission().replay_policy(replay).await), "FORBIDDEN");

    policy("set - --project shop --replaces 0").await.success();
    for (args, refusal) in [
        ("set -", "works only in the projects"),
        ("set - --managed", "works only in the projects"),
        ("set - --stage dev", "works only in the projects"),
        ("set - --project other", "other"),
    ] {
        assert!(policy(args).await.failure().contains(refusal), "{args}");
    }
    let monitor = shell(&shop.sandbox, &ci, "byleave policy monitor on --project shop").await;
    assert!(monitor.failure().contains("only an admin"));
    assert_eq!(shop.json("history").await["policies"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn cases_need_nothing_of_the_machine_and_a_mistake_names_its_line() {
    let machine = Sandbox::new();
    // On the real disk this link would make the first case a deny.
    machine.link("work/notes.txt", machine.write("work/.env", "KEY=made-up"));
    let push = json!({"bash": {"git push *": {"action": "ask", "secondPerson": true}}});
    machine.write("work/managed.json", json!({"permission": push}).to_string());
    machine.write("work/open.json", r#"{"permission": {"*": "allow"}}"#);
    let test = async |args: &str, cases: &str| {
        let mut test = machine.byleave(&["policy", "test", "-"]);
        test.args(args.split_whitespace()).env("BYLEAVE_HOME", machine.path("none"));
        test.start_with(cases).finish().await
    };
    let case = |command: &str, rest: &str| {
        format!(r#"{{"tool": "bash", "input": {{"command": "{command}"}}, {rest}}}"#)
    };

    let saved_on_windows = [
        "\u{feff}// Comments and blank lines count as lines.".into(),
        String::new(),
        case("cat notes.txt", r#""expect": "allow", "note": "free text""#),
        case("cat ../README.md", r#""cwd": "src", "expect": "allow""#),
        case("make", r#""id": "build", "expect": "allow", "confined": false"#),
    ];
    let ran = test("--json", &saved_on_windows.join("\r\n")).await;
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((&report["passed"], &report["failed"]), (&json!(2), &json!(1)), "{report}");
    let failed = ["line", "id", "decision", "confined"].map(|key| report["cases"][2][key].clone());
    assert_eq!(failed, [json!(5), json!("build"), json!("allow"), json!(true)]);
    assert_eq!(ran.status.code(), Some(1));

    let asks = case("git push", r#""expect": "ask""#);
    test("--policy open.json --managed managed.json", &asks).await.success();
    for (args, cases, message) in [
        ("--policy open.json", asks.clone(), "1 of 1 cases failed"),
        ("--policy managed.json", asks.clone(), "with --managed"),
        ("--policy -", asks.clone(), "only one file"),
        ("", "# nothing\n".into(), "has no cases"),
        ("", format!("{asks}\n{}", case("ls", r#""id": 2"#)), "-:2: missing field `expect`"),
        ("", case("ls", r#""expect": "allowed""#), "expected one of `allow`, `ask`, `deny`"),
        ("", case("make", r#""expect": "allow", "sandboxed": false"#), "write `sandbox`"),
        ("", format!("[\n{asks}\n]"), "one JSON object on one line"),
    ] {
        let failure = test(args, &cases).await.failure();
        assert!(failure.contains(message), "{cases}: {failure}");
    }
    assert!(!Path::new(&machine.path("none")).exists());
}
