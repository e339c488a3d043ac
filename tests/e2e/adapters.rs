//! Which install each stage gets, seen through `run --dry-run`.

use byleave_proto::v1::{Adapter, StartSessionRequest};
use byleave_tests::{Agent, Execute, Sandbox, Server, tools};
use serde_json::{Value, json};

async fn stages(sandbox: &Sandbox, flags: &[&str]) -> Value {
    sandbox.json(&[&["run", "--dry-run"], flags].concat()).await["stages"].take()
}

async fn labels(sandbox: &Sandbox, flags: &[&str]) -> String {
    let stages = stages(sandbox, flags).await;
    ["dev", "review", "triage"].map(|stage| stages[stage]["label"].as_str().unwrap()).join(" ")
}

#[tokio::test]
async fn every_case_resolves_the_same_from_either_file() {
    let cases: Vec<Value> = serde_json::from_slice(
        &std::fs::read(tools::repository("tests/cases/adapters.json")).unwrap(),
    )
    .unwrap();
    assert_eq!(cases.len(), 15);
    let sandbox = Sandbox::new();
    for case in cases {
        let text = case["policy_toml"].as_str().unwrap();
        sandbox.write("state/config.toml", "");
        let resolved = stages(&sandbox, &["--config", &sandbox.write("policy.toml", text)]).await;
        sandbox.write("state/config.toml", text);
        assert_eq!(stages(&sandbox, &[]).await, resolved);
        for (stage, expected) in case["expect"].as_object().unwrap() {
            for key in ["name", "binary", "model", "label"] {
                assert_eq!(resolved[stage][key], expected[key], "{} {stage}", case["name"]);
            }
            let extra = expected["extra_args"].as_array().cloned().unwrap_or_default();
            assert_eq!(resolved[stage]["extra_args"], json!(extra));
            assert!(resolved[stage]["argv"].as_array().unwrap().ends_with(&extra));
        }
    }
    assert_eq!(sandbox.byleave_processes(), 0, "a dry run started a server");
}

#[tokio::test]
async fn a_bmad_loop_policy_works_with_its_aliases_but_only_when_it_is_named() {
    let sandbox = Sandbox::new();
    let policy = "\u{feff}[limits]\r\nmax = 3\r\n[adapter]\r\nname = 'claude-code-tmux'\r\nbinary = 'cc-work'\r\n\
                  usage_grace_s = 2\r\n[adapter.review]\r\nname = 'claude'\r\neffort = 'high'\r\n\
                  [adapter.triage]\r\nname = 'opencode-http'\r\n";
    let file = sandbox.write("work/.bmad-loop/policy.toml", policy);
    assert_eq!(
        labels(&sandbox, &["--config", &file]).await,
        "claude(cc-work) claude(cc-work) opencode"
    );
    assert_eq!(labels(&sandbox, &[]).await, "claude claude claude");
}

#[tokio::test]
async fn flags_win_and_never_give_one_client_the_binary_of_another() {
    let sandbox = Sandbox::new();
    sandbox.configure("[adapter]\nbinary = 'cc-work'\nmodel = 'opus'\n[adapter.review]\nname = 'codex'\nbinary = 'cx'");
    assert_eq!(labels(&sandbox, &["--cli", "codex"]).await, "codex codex(cx) codex");
    assert_eq!(
        labels(&sandbox, &["--cli-binary", "cc-home"]).await,
        "claude(cc-home)·opus codex(cx) claude(cc-home)·opus"
    );
    assert_eq!(
        stages(&sandbox, &["--stage", "retro"]).await["retro"]["label"],
        "claude(cc-work)·opus"
    );
    let unknown = sandbox.byleave(&["run", "--dry-run", "--cli", "copilot"]).run().await.failure();
    assert!(unknown.contains("choose from claude, codex"), "{unknown}");
}

#[tokio::test]
async fn the_printed_command_is_what_a_shell_would_run_with_a_profile_laid_over() {
    let sandbox = Sandbox::new();
    sandbox.script("my claude", r#"printf '%s\n' "$TEAM" "$@""#);
    sandbox.configure(
        "[profile.claude]\nbinary = 'my claude'\nlaunch_args = ['a $b']\nenv.TEAM = \"it's\"",
    );
    let printed = sandbox.byleave(&["run", "--dry-run", "Say `hi`"]).run().await.success();
    let echoed = sandbox
        .command(sandbox.path("bin/bash"))
        .args(["-c", printed.lines().nth(1).unwrap()])
        .run()
        .await
        .success();
    let mut dev = stages(&sandbox, &[]).await["dev"].take();
    dev["argv"][0] = json!("it's");
    assert_eq!(json!(Vec::from_iter(echoed.lines())), dev["argv"]);
    assert_eq!(dev["label"], "claude");
}

#[tokio::test]
async fn a_project_chooses_its_adapter_and_a_resume_keeps_its_identity() {
    let sandbox = Sandbox::new();
    sandbox.configure(
        "[project.shop.adapter]\nbinary = 'cc-client'\n[project.shop.adapter.review]\nname = 'pi'",
    );
    let (_server, admin) = Server::local(&sandbox).await;
    admin.register(&sandbox.dir("shop")).await;
    assert_eq!(
        labels(&sandbox, &["--project", "shop"]).await,
        "claude(cc-client) pi claude(cc-client)"
    );

    let adapter = Some(Adapter { name: "codex".into(), binary: "cx".into(), model: "m".into() });
    let agent =
        Agent::start(&admin, StartSessionRequest { topic: true, adapter, ..Default::default() })
            .await;
    let resume = ["--resume", &agent.run.id];
    assert_eq!(labels(&sandbox, &resume).await, "codex(cx)·m claude claude");
    assert_eq!(
        labels(&sandbox, &[&resume[..], &["--cli-binary", "cy"]].concat()).await,
        "codex(cy)·m claude claude"
    );
}

#[tokio::test]
async fn validate_tells_a_compiler_from_a_host_and_gives_each_fix() {
    let sandbox = Sandbox::new();
    sandbox.script("cc", "echo 'Usage: cc [options] file...'");
    sandbox.configure("[adapter]\nbinary = 'cc'\n[adapter.review]\nname = 'codex'\n[adapter.retro]\nname = 'copilot'");
    sandbox.write(
        "home/.claude/settings.json",
        r#"{"hooks": {"Stop": [{"hooks": [{"command": "byleave hook claude-code"}]}]}}"#,
    );
    let ended = sandbox.byleave(&["validate", "--json"]).run().await;
    let report: Value = serde_json::from_str(&ended.stdout).unwrap();
    assert!(ended.failure().contains("problems (4)"), "{report:#}");
    for finding in report["findings"].as_array().unwrap() {
        assert_eq!(finding["fix"] == "", finding["severity"] == "ok", "{finding}");
    }
    for said in [
        "does not answer as claude-code",
        "cannot start codex",
        "no profile",
        "out of date",
        "starter policy",
    ] {
        assert!(report.to_string().contains(said), "{said}: {report:#}");
    }
}
