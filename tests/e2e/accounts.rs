//! Which account does the work, and what it has used.

use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Execute, HostSession, Model, RealHost, Sandbox, Server, Step, create_block,
    permission, reason,
};
use serde_json::{Value, json};

fn with_accounts() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["work", "home"] {
        sandbox.dir(&format!("home/.claude-{name}"));
        sandbox.configure(&format!(
            "[account.{name}]\nconfig_dir = '~/.claude-{name}'\nbinary = 'cc-{name}'"
        ));
    }
    sandbox
}

async fn topic_as(admin: &Client, account: &str) -> Agent {
    let declared = Some(Install { account: account.into(), ..Install::default() });
    let adapter = Some(Adapter { name: "claude".into(), ..Adapter::default() });
    Agent::start(
        admin,
        StartSessionRequest { topic: true, declared, adapter, ..Default::default() },
    )
    .await
}

/// The reply to `ls` in a session that someone starts with this config directory.
async fn ls_as(sandbox: &Sandbox, dir: &str) -> Value {
    let session = HostSession::new(sandbox, &sandbox.path("work"));
    let hook =
        session.hook().env("CLAUDE_CONFIG_DIR", sandbox.path(dir)).start_with(session.bash("ls"));
    hook.finish().await.json()
}

#[tokio::test]
async fn each_config_directory_is_an_identity_and_a_project_refuses_the_wrong_one() {
    let sandbox = with_accounts();
    let (_server, admin) = Server::local(&sandbox).await;
    let project = admin.register(&sandbox.path("work")).await;
    sandbox.json(&["project", "account", &project.id, "work"]).await;
    assert_eq!(permission(&ls_as(&sandbox, "home/.claude-work").await).0, "allow");
    let refused = ls_as(&sandbox, "home/.claude-home").await;
    assert!(
        matches!(permission(&refused), ("deny", why) if why.contains(r#"requires the account "work""#)),
        "{refused}"
    );

    let mut journals = String::new();
    for run in admin.runs().await {
        journals += &sandbox.byleave(&["log", &run.id]).run().await.success();
    }
    assert!(
        journals.contains("claude(cc-work)")
            && journals.contains("[work]")
            && journals.contains("[home]"),
        "{journals}"
    );
    assert_eq!(admin.decisions().await[0].stamp.as_ref().unwrap().account, "work");

    sandbox.script("cc-home", "exit 9");
    let refused = sandbox.byleave(&["run", "Go", "--account", "home"]).run().await.failure();
    assert!(refused.contains(r#"requires the account "work""#), "{refused}");
}

#[tokio::test]
async fn the_wrong_account_cannot_bind_in_any_way() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let project = admin.register(&sandbox.dir("client-a")).await;
    sandbox.json(&["project", "account", "client-a", "work"]).await;
    let mut agent = topic_as(&admin, "home").await;
    let told = agent.hear(&create_block(&sandbox.path("client-a"))).await;
    assert!(told.message.contains("requires the account 'work'"), "{told:?}");
    let gate = agent.open_gate(&byleave_tests::bind_block()).await;
    admin.answer(&gate.id, &project.id).await.unwrap();
    assert_eq!(agent.outcome(&gate.id).await.kind(), OutcomeKind::Declined);
    let by_hand =
        BindRunRequest { run_id: agent.run.id.clone(), project: project.id, ..Default::default() };
    assert_eq!(reason(admin.gateway().bind_run(by_hand).await), "CONFLICT");
    assert_eq!(admin.get_run(&agent.run.id).await.unwrap().bound_project_id, "");
}

#[tokio::test]
async fn an_account_that_cannot_be_applied_is_refused_and_not_relabelled() {
    let sandbox = with_accounts();
    sandbox.configure("[account.new]\nconfig_dir = '~/.codex-new'");
    for (account, cause) in [("new", "has no directory"), ("work", "codex has no account")] {
        let refused = sandbox
            .byleave(&["run", "Go", "--cli", "codex", "--account", account])
            .run()
            .await
            .failure();
        assert!(refused.contains(cause), "{refused}");
    }
}

#[tokio::test]
#[ignore = "needs Claude Code: run tests/full.sh"]
async fn a_wrapper_that_spends_another_account_is_recorded_and_flagged() {
    let (sandbox, host) = (with_accounts(), RealHost::Claude);
    let model = Model::start([Step::Say("Done.".into()), Step::Say("Fine.".into())]).await;
    host.set_up(&sandbox, &model);
    sandbox.script("cc-work", r#"CLAUDE_CONFIG_DIR=~/.claude-home exec claude "$@""#);
    let progress =
        host.run(&sandbox, &model, &["Go", "--cli-binary", "cc-work"]).run().await.success();
    assert!(
        progress.contains("the account work was declared, but home does the work"),
        "{progress}"
    );

    let id = sandbox.json(&["status"]).await["runs"][0]["id"].take();
    let review = ["--resume", id.as_str().unwrap(), "--stage", "review", "--cli-binary", "claude"];
    host.run(&sandbox, &model, &review).run().await.success();
    let run = sandbox.json(&["status"]).await["runs"][0].take();
    let first = &run["sessions"][0];
    let accounts = json!([
        first["declared"]["account"],
        first["observed"]["account"],
        first["account_differs"]
    ]);
    assert_eq!(accounts, json!(["work", "home", true]));
    assert_eq!(
        ["dev", "review"].map(|stage| &run["adapters_used"][stage]["binary"]),
        ["cc-work", "claude"]
    );
    assert_eq!(run["adapters"]["triage"]["model"], "opus");
}

#[tokio::test]
async fn usage_sums_by_identity_project_and_day() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    for (account, input_tokens) in [("work", 5), ("=home", 7), ("work", 30)] {
        let session_id = topic_as(&admin, account).await.session_id;
        let usage = Some(Usage { input_tokens, output_tokens: 1, ..Usage::default() });
        let end = EndTurnRequest {
            session_id,
            usage,
            request_id: "once".into(),
            model: "opus".into(),
            ..Default::default()
        };
        for _retry in 0..2 {
            admin.gateway().end_turn(end.clone()).await.unwrap();
        }
    }
    let csv = sandbox.byleave(&["usage", "--by", "identity", "--csv"]).run().await.success();
    let rows = [",,claude·opus [=home],,7,1,0,0,8,,,8", ",,claude·opus [work],,35,2,0,0,37,,,37"];
    assert_eq!(Vec::from_iter(csv.lines().skip(1)), rows);
    let by_day = sandbox.json(&["usage", "--by", "day", "--since", "1d"]).await;
    assert_eq!(by_day["total"]["input_tokens"], 42);
    assert_eq!(sandbox.json(&["usage", "--until", "2020-01-01"]).await["usage"], json!([]));
    let stranger = admin.issue(Role::Member, "stranger").await;
    assert!(
        stranger
            .session()
            .list_usage(ListUsageRequest::default())
            .await
            .unwrap()
            .get_ref()
            .rows
            .is_empty()
    );
}
