//! `byleave policy`: scopes, versions, lint, replay, monitor mode and import.

mod as_code;
mod import;
mod import_against_hosts;
mod rules;

use byleave_proto::v1::Verdict::{self, Allow, Ask, Deny};
use byleave_proto::v1::{Project, StartSessionRequest};
use byleave_tests::{Agent, Client, Execute, Finished, Sandbox, Server};
use serde_json::{Map, Value, json};

/// A server with the project `shop`, which is where commands run, and an agent in it.
struct Shop {
    _server: Server,
    admin: Client,
    project: Project,
    agent: Agent,
    sandbox: Sandbox,
}

impl Shop {
    async fn new() -> Self {
        let sandbox = Sandbox::new();
        let (_server, admin) = Server::local(&sandbox).await;
        let project = admin.register(&sandbox.dir("shop")).await;
        let agent = Agent::bound(&admin, &project).await;
        Self { _server, admin, project, agent, sandbox }
    }

    async fn policy(&self, args: &str, input: &str) -> Finished {
        let mut command = self.sandbox.byleave(&["policy"]);
        command.args(args.split_whitespace()).current_dir(self.sandbox.path("shop"));
        command.start_with(input).finish().await
    }

    async fn json(&self, args: &str) -> Value {
        self.policy(&format!("{args} --json"), "").await.json()
    }

    async fn set(&self, scope: &str, permission: Value) {
        let file = json!({"permission": permission}).to_string();
        self.policy(&format!("set - {scope}"), &file).await.success();
    }

    async fn bash(&mut self, command: &str) -> Verdict {
        self.agent.bash(command).await.verdict()
    }

    async fn bash_as(&mut self, agent: &str, command: &str) -> Verdict {
        let mut request = self.agent.request("bash", json!({"command": command}));
        request.call.as_mut().unwrap().agent = agent.to_owned();
        self.agent.decide(request).await.verdict()
    }

    async fn elsewhere(&self) -> Agent {
        Agent::bound(&self.admin, &self.admin.register(&self.sandbox.dir("other")).await).await
    }
}

#[tokio::test]
async fn a_change_applies_to_the_next_call_and_history_keeps_every_version() {
    let mut shop = Shop::new().await;
    for (action, verdict) in [("allow", Allow), ("deny", Deny)] {
        shop.set("", json!({"bash": {"make *": action}})).await;
        assert_eq!(shop.bash("make").await, verdict);
    }
    let first = shop.policy("show --version 1", "").await.success();
    shop.policy("set -", &first).await.success();
    assert_eq!(shop.bash("make").await, Allow);

    shop.set("--stage review", json!({})).await;
    let history = shop.json("history --default").await;
    let versions: Vec<_> =
        history["policies"].as_array().unwrap().iter().map(|one| &one["version"]).collect();
    assert_eq!(versions, [3, 2, 1]);
    assert_ne!(history["policies"][0]["author"], "");
    let table = shop.policy("history --in-force", "").await.success();
    assert!(table.lines().count() == 3 && table.contains("stage:review"), "{table}");
    assert!(shop.policy("show --version 9", "").await.failure().contains('9'));
    assert!(shop.policy("set - --project nowhere", "{}").await.failure().contains("nowhere"));
}

#[tokio::test]
async fn an_invalid_or_oversized_file_is_refused_and_the_rules_stay() {
    let mut shop = Shop::new().await;
    shop.set("", json!({"bash": "deny"})).await;
    let many = |count| {
        let rules: Map<_, _> = (0..count).map(|n| (format!("tool{n}"), json!("allow"))).collect();
        json!({"permission": {"bash": rules}}).to_string()
    };
    for command in ["set -", "lint -", "replay -", "import -"] {
        let refusal =
            shop.policy(command, "{\n  \"permission\": {\"bash\": \"alow\"}}").await.failure();
        assert!(
            refusal.contains("line 2, column 26") && refusal.contains("write \"allow\""),
            "{refusal}"
        );
        assert!(shop.policy(command, &many(10_001)).await.failure().contains("10000"));
    }
    assert_eq!(shop.bash("tool1").await, Deny);

    shop.policy("set -", &many(10_000)).await.success();
    assert_eq!(shop.bash("tool9999").await, Allow);
    assert_eq!(shop.json("rules").await["rules"].as_array().unwrap().len(), 10_000);
}

#[tokio::test]
async fn scopes_merge_by_key_and_one_action_replaces() {
    let mut shop = Shop::new().await;
    shop.set("", json!({"bash": {"npm *": "allow", "npm test": "allow", "make": "deny"}})).await;
    shop.set("--project shop", json!({"bash": {"npm *": "deny", "just": "allow"}})).await;
    shop.set("--agent builder", json!({"bash": "allow"})).await;
    shop.set("--project shop --stage review", json!({"bash": {"just": "deny"}})).await;

    // The restated `npm *` keeps its place ahead of `npm test`.
    for (command, verdict) in
        [("npm ci", Deny), ("npm test", Allow), ("make", Deny), ("just", Allow)]
    {
        assert_eq!(shop.bash(command).await, verdict, "{command}");
    }
    assert_eq!(shop.bash_as("builder", "make").await, Allow);
    assert_eq!(shop.elsewhere().await.bash("npm ci").await.verdict(), Allow);
    let (project, cwd) = (shop.project.id.clone(), shop.sandbox.path("shop"));
    let review = StartSessionRequest { project, cwd, stage: "review".into(), ..Default::default() };
    assert_eq!(Agent::start(&shop.admin, review).await.bash("just").await.verdict(), Deny);
    assert_eq!(shop.json("show --project shop").await["policy"]["rule_count"], 2);
}

#[tokio::test]
async fn nothing_loosens_the_managed_policy() {
    let mut shop = Shop::new().await;
    shop.set("--managed", json!({"bash": {"make deploy": "deny", "make release": "ask"}})).await;
    let open = json!({"yoloMode": true, "permission": {"*": "allow", "bash": "allow"}}).to_string();
    for scope in ["", "--project shop", "--agent builder"] {
        shop.policy(&format!("set - {scope}"), &open).await.success();
    }
    for monitor in ["off", "on"] {
        shop.policy(&format!("monitor {monitor}"), "").await.success();
        for (command, verdict) in [("make deploy", Deny), ("make release", Ask), ("make", Allow)] {
            assert_eq!(shop.bash_as("builder", command).await, verdict, "{command}");
        }
    }
    assert!(shop.policy("monitor on --managed", "").await.failure().contains("always enforced"));
}

#[tokio::test]
async fn monitor_mode_records_without_enforcing() {
    let mut shop = Shop::new().await;
    shop.set("", json!({"bash": {"make": "deny"}})).await;
    assert_eq!(shop.json("monitor --project shop").await["monitor"], false);
    shop.policy("monitor on --project shop", "").await.success();
    assert_eq!(shop.json("monitor --project shop").await["monitor"], true);

    assert_eq!((shop.bash("make").await, shop.bash("just").await), (Allow, Allow));
    let recorded = shop.admin.decisions().await;
    let recorded: Vec<_> =
        recorded.iter().map(|one| (one.policy_verdict(), one.monitored)).collect();
    assert_eq!(recorded, [(Deny, true), (Ask, true)]);
    assert!(shop.admin.inbox().await.is_empty());
    assert_eq!(shop.elsewhere().await.bash("make").await.verdict(), Deny);
    assert_eq!(shop.bash("byleave policy monitor on").await, Deny);

    shop.policy("monitor off --project shop", "").await.success();
    assert_eq!(shop.bash("make").await, Deny);
}

#[tokio::test]
async fn rules_count_hits_and_replay_shows_what_would_change() {
    let mut shop = Shop::new().await;
    shop.set("", json!({"bash": {"make *": "allow", "just *": "deny"}})).await;
    for command in ["make", "make deploy", "make test"] {
        assert_eq!(shop.bash(command).await, Allow);
    }
    assert_eq!(shop.json("rules").await["rules"][0]["hits"], 3);
    let unused = shop.policy("rules --unused", "").await.success();
    assert!(unused.contains("just *") && !unused.contains("make *"), "{unused}");

    let stricter = r#"{"permission": {"bash": {"make *": "allow", "make deploy": "deny"}}}"#;
    let replayed = shop.policy("replay - --project shop --json", stricter).await.json();
    let changes = replayed["changes"].as_array().unwrap();
    assert_eq!((&replayed["examined"], changes.len()), (&json!(3), 1));
    assert_eq!(
        [&changes[0]["decision"]["subject"], &changes[0]["verdict"]],
        ["make deploy", "deny"]
    );
    let printed = shop.policy("replay -", stricter).await.success();
    assert!(
        printed.contains("make deploy") && printed.ends_with("1 of 3 decisions would change.\n")
    );
    assert_eq!(shop.bash("make deploy").await, Allow);
}

#[tokio::test]
async fn lint_and_schema_need_no_server() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "work/p.json",
        "{\"permission\": {\"bash\": {\n  \"rm *\": \"deny\", \"*\": \"allow\"}}}",
    );
    let printed = sandbox.byleave(&["policy", "lint", "p.json"]).run().await.success();
    assert!(printed.starts_with("p.json:2:3: warning: the bash rule `rm *`"), "{printed}");
    assert_eq!(sandbox.json(&["policy", "lint", "p.json"]).await["warnings"][0]["line"], 2);
    sandbox.byleave(&["policy", "lint", "p.json", "--strict"]).run().await.failure();
    assert!(sandbox.json(&["policy", "schema"]).await["properties"]["permission"].is_object());
    assert_eq!(sandbox.byleave_processes(), 0);
}
