//! `check` and `decisions`: why a call gets its verdict, and who decided.

use byleave_proto::v1::*;
use byleave_tests::{Agent, Execute, HostSession, Sandbox, permission};
use serde_json::{Value, json};

use crate::asks::under;

fn policy() -> Value {
    let bash =
        json!({"make *": "allow", "git *": "allow", "git push *": "deny", "tee -a *": "allow"});
    json!({"permission": {"bash": bash}})
}

#[tokio::test]
async fn check_gives_the_verdict_and_rule_that_a_hook_gets() {
    let sandbox = Sandbox::new();
    let (_server, admin, _agent) = under(&sandbox, policy()).await;
    let (shop, scope) = (
        sandbox.dir("shop/src"),
        Scope { project_id: admin.projects().await[0].id.clone(), ..Scope::default() },
    );
    let text = json!({"permission": {"bash": {"make deploy": "deny"}}}).to_string();
    admin
        .permission()
        .set_policy(SetPolicyRequest { text, scope: Some(scope), ..Default::default() })
        .await
        .unwrap();
    let host = HostSession::new(&sandbox, &shop);
    for command in ["git -C .. push", "make deploy", "make -C .. lint"] {
        let checked =
            sandbox.byleave(&["check", "--json", command]).current_dir(&shop).run().await.json();
        assert_eq!(
            checked["decision"],
            permission(&host.reply(host.bash(command)).await).0,
            "{command}"
        );
        let live = sandbox.json(&["decisions", "--limit", "1"]).await;
        assert_eq!(checked["check"]["parts"][0]["rule"], live["decisions"][0]["parts"][0]["rule"]);
    }
}

#[tokio::test]
async fn check_names_the_uncovered_part_and_the_rules_that_came_near() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("work/p.json", policy().to_string());
    let said = sandbox
        .byleave(&["check", "--policy", &file, "git show | tee out.txt"])
        .run()
        .await
        .success();
    for expected in [
        "ask: `tee out.txt` needs approval",
        "not bash `tee -a *`",
        "by bash `git *`",
        "cover bash `tee *`",
    ] {
        assert!(said.contains(expected), "{expected}:\n{said}");
    }
    assert_eq!(sandbox.byleave_processes(), 0, "files need no server");
}

#[tokio::test]
async fn a_batch_stays_in_step_over_bad_lines_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let weak = sandbox.write("work/weak.json", policy().to_string());
    let strong =
        sandbox.write("work/strong.json", r#"{"permission": {"bash": {"make *": "deny"}}}"#);
    let line = |command: &str| json!({"tool": "bash", "input": {"command": command}, "cwd": sandbox.path("work")});
    let input =
        format!("\u{feff}{}\r\n\r\nnot json\n{}\n{}", line("git log"), line("make"), line("ls"));
    let done = sandbox
        .byleave(&["check", "--policy", &weak, "--policy", &strong, "--batch"])
        .start_with(input)
        .finish()
        .await;
    let decision = |line: &str| serde_json::from_str::<Value>(line).unwrap()["decision"].clone();
    assert_eq!(
        done.stdout.lines().map(decision).collect::<Vec<_>>(),
        ["allow", "deny", "deny", "ask"]
    );
    assert!(!done.status.success() && done.stderr.contains("line 3"), "{}", done.stderr);
}

#[tokio::test]
async fn the_log_tells_every_source_apart_and_exports_as_text() {
    let sandbox = Sandbox::new();
    let (_server, admin, mut agent) = under(&sandbox, policy()).await;
    agent.bash("git push").await;
    let gate = agent.bash("=cmd x").await.gate_id;
    sandbox
        .byleave(&["answer", &gate, "allow", "--remember", "run", "--pattern", "?cmd *"])
        .run()
        .await
        .success();
    agent.bash("=cmd y").await;
    let (project, attendance) = ("shop".to_owned(), Attendance::Headless.into());
    let mut headless =
        Agent::start(&admin, StartSessionRequest { project, attendance, ..Default::default() })
            .await;
    assert_eq!(headless.bash("make lint").await.verdict(), Verdict::Allow);
    assert_eq!(headless.bash("date").await.verdict(), Verdict::Deny);

    let subjects = async |filter: &str| {
        let args: Vec<_> = ["decisions"].into_iter().chain(filter.split(' ')).collect();
        let listed = sandbox.json(&args).await["decisions"].as_array().unwrap().clone();
        listed
            .iter()
            .map(|decision| decision["subject"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(", ")
    };
    for (filter, expected) in [
        ("--source rule", "make lint, git push"),
        ("--source person", "=cmd x"),
        ("--source grant", "=cmd y"),
        ("--source headless", "date"),
        ("--verdict deny --project shop --tool bash --since 1h", "date, git push"),
        ("--search PUSH", "git push"),
        ("--search %", ""),
        ("--until 2020-01-01", ""),
    ] {
        assert_eq!(subjects(filter).await, expected, "{filter}");
    }
    let sheet = sandbox.byleave(&["decisions", "--csv"]).run().await.success();
    assert_eq!(sheet.lines().count(), 6);
    assert!(
        sheet.contains(",'=cmd x,allow,false,person,")
            && sheet.contains(",default,1,bash,git push *,"),
        "{sheet}"
    );
}
