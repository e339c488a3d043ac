//! Remembering an approval.

use byleave_proto::v1::{
    Verdict::{Allow, Ask, Deny},
    *,
};
use byleave_tests::{Agent, Client, Execute, Sandbox, Server, create_block, reason};
use serde_json::json;

use crate::asks::under;

async fn remember(sandbox: &Sandbox, agent: &mut Agent, command: &str, how: &[&str]) -> String {
    let gate = agent.bash(command).await.gate_id;
    sandbox.byleave(&["answer", &gate, "allow", "--remember"]).args(how).run().await.success()
}

#[tokio::test]
async fn a_grant_for_a_run_lasts_over_turns_and_restarts_and_never_beats_a_deny() {
    let sandbox = Sandbox::new();
    let policy = json!({"permission": {"bash": {"git commit --amend *": "deny"}}});
    let (mut server, admin, mut agent) = under(&sandbox, policy).await;
    let said = remember(&sandbox, &mut agent, "git commit -m 'one\n\ntwo'", &["run"]).await;
    assert!(said.contains("remembered: bash `git commit *`"), "{said}");
    agent.end_turn("Done.").await;
    server.process.kill().await;
    server.restart().await;
    agent.client = Client::new(&server.url, &admin.token);

    assert_eq!(agent.bash("timeout 45 git commit -m three").await.verdict(), Allow);
    assert_eq!(agent.bash("git commit -m x --amend").await.verdict(), Deny);
    let mut next = Agent::bound(&agent.client, &agent.client.projects().await[0]).await;
    assert_eq!(next.bash("git commit -m four").await.verdict(), Ask);
}

#[tokio::test]
async fn a_grant_for_a_project_reaches_its_owners_runs_there_until_it_is_revoked() {
    let sandbox = Sandbox::new();
    let (_server, admin, mut agent) = under(&sandbox, json!({})).await;
    remember(
        &sandbox,
        &mut agent,
        "KEY=example make ci",
        &["project", "--pattern", "KEY=example make ci *", "--for", "1h"],
    )
    .await;
    let grant = sandbox.json(&["grant", "list", "--project", "shop"]).await["grants"][0].clone();
    assert_eq!(grant["pattern"], "make ci *");
    assert!(grant["expires_at"].is_string());

    let shop = admin.projects().await.remove(0);
    let mut same = Agent::bound(&admin, &shop).await;
    let mut elsewhere = Agent::bound(&admin, &admin.register(&sandbox.dir("blog")).await).await;
    let mut stranger = Agent::bound(&admin.issue(Role::Agent, "other").await, &shop).await;
    assert_eq!(same.bash("make ci").await.verdict(), Allow);
    assert_eq!(same.bash("make clean").await.verdict(), Ask);
    assert_eq!(elsewhere.bash("make ci").await.verdict(), Ask);
    assert_eq!(stranger.bash("make ci").await.verdict(), Ask);

    sandbox.byleave(&["grant", "revoke", grant["id"].as_str().unwrap()]).run().await.success();
    assert_eq!(same.bash("make ci").await.verdict(), Ask);
    assert_eq!(sandbox.json(&["grant", "list"]).await["grants"], json!([]));
}

#[tokio::test]
async fn one_grant_settles_every_open_ask_that_it_covers() {
    let sandbox = Sandbox::new();
    let (_server, admin, mut agent) = under(&sandbox, json!({})).await;
    let mut covered = Vec::new();
    for n in 0..11 {
        covered.push(agent.bash(&format!("cargo test -p crate{n}")).await.gate_id);
    }
    let other = agent.bash("cargo test && cargo publish").await.gate_id;
    remember(&sandbox, &mut agent, "cargo test", &["run"]).await;
    for gate in covered {
        let waited = agent.wait(&gate).await;
        assert_eq!(waited.verdict(), Allow);
        assert!(waited.outcome.unwrap().message.contains("a remembered approval"));
    }
    assert_eq!(admin.inbox().await.into_iter().map(|gate| gate.id).collect::<Vec<_>>(), [other]);
}

#[tokio::test]
async fn what_cannot_be_remembered_is_refused_and_the_ask_stays_open() {
    let sandbox = Sandbox::new();
    let (_server, admin, mut agent) = under(&sandbox, json!({})).await;
    for (command, option) in [("sudo make install", "allow"), ("make", "deny")] {
        let gate = agent.bash(command).await.gate_id;
        let complaint =
            sandbox.byleave(&["answer", &gate, option, "--remember", "run"]).run().await.failure();
        assert!(complaint.contains("remember"), "{complaint}");
    }
    assert_eq!(admin.inbox().await.len(), 2);
}

async fn write(agent: &mut Agent, path: &str) -> DecideToolCallResponse {
    agent.decide(agent.request("write", json!({"path": path, "content": ""}))).await
}

/// Remembers `patterns` for the run, through the API.
async fn answer_with(
    client: &Client,
    gate_id: &str,
    patterns: &[(&str, &str)],
) -> Result<AnswerGateResponse, tonic::Status> {
    let pattern = |&(surface, pattern): &(&str, &str)| GrantPattern {
        surface: surface.into(),
        pattern: pattern.into(),
    };
    let patterns = patterns.iter().map(pattern).collect();
    let remember = Some(Remember { scope: GrantScope::Run.into(), patterns, ttl_seconds: 0 });
    let (gate_id, options) = (gate_id.to_owned(), vec!["allow".into()]);
    let request = AnswerGateRequest { gate_id, options, remember, ..Default::default() };
    client.gate().answer_gate(request).await.map(tonic::Response::into_inner)
}

pub async fn granted(admin: &Client) -> Vec<String> {
    let listed = admin.permission().list_grants(ListGrantsRequest::default()).await.unwrap();
    let mut patterns = Vec::from_iter(listed.into_inner().grants.into_iter().map(|g| g.pattern));
    patterns.sort();
    patterns
}

#[tokio::test]
async fn under_the_starter_a_grant_is_as_narrow_as_what_was_approved() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let shop = admin.register(&sandbox.dir("shop")).await;
    sandbox.write("shop/README.md", "");
    for (approved, other) in [
        ("git clean -nd", "git clean -fd"),
        ("git stash list", "git stash drop"),
        ("git branch -a", "git branch -D main"),
        ("git config --get user.name", "git config core.hooksPath hooks"),
        ("gh api repos/acme/shop", "gh api repos/acme/shop -X DELETE"),
        ("mise exec -- go version", "mise exec -- npm publish"),
        ("awk '{print $1}' README.md", r#"awk 'BEGIN{system("make")}'"#),
        ("rm -rf ./tmp", "rm -rf .git"),
    ] {
        let mut agent = Agent::bound(&admin, &shop).await;
        // The starter allows some of these by itself.
        if agent.bash(approved).await.verdict() == Ask {
            remember(&sandbox, &mut agent, approved, &["run"]).await;
        }
        assert_eq!(agent.bash(approved).await.verdict(), Allow, "{approved}");
        assert_eq!(agent.bash(other).await.verdict(), Ask, "{other}");
    }
    let mut agent = Agent::bound(&admin, &shop).await;
    let gate = write(&mut agent, "CHANGELOG.md").await.gate_id;
    answer_with(&admin, &gate, &[]).await.unwrap();
    assert_eq!(write(&mut agent, "README.md").await.verdict(), Allow);
    assert_eq!(write(&mut agent, ".git/hooks/pre-commit").await.verdict(), Ask);
}

#[tokio::test]
async fn a_pattern_that_does_not_cover_its_own_call_is_refused() {
    let sandbox = Sandbox::new();
    let policy = json!({"permission": {"bash": {"make ship": "deny", "make *": "ask"}}});
    let (_server, admin, mut agent) = under(&sandbox, policy).await;
    let fetch = agent.request("web_fetch", json!({"url": "https://example.test/a"}));
    let gates = [
        (agent.bash("cargo test -p a").await, "bash", "cargo tset *"),
        (agent.bash("git push --force").await, "bash", "git push *"),
        (agent.bash("make ship").await, "bash", "make *"),
        (agent.decide(fetch).await, "web_fetch", "https://example.test/*"),
        (write(&mut agent, "src/a.rs").await, "write", "./scr/*"),
    ];
    let stranger = admin.issue(Role::Member, "other").await;
    for (DecideToolCallResponse { gate_id, .. }, surface, pattern) in &gates {
        let wish = [(*surface, *pattern)];
        assert_eq!(reason(answer_with(&admin, gate_id, &wish).await), "INVALID_ARGUMENT");
        assert_eq!(reason(answer_with(&stranger, gate_id, &wish).await), "NOT_FOUND");
        let mut typed = sandbox.byleave(&["answer", gate_id, "allow", "--remember", "run"]);
        let complaint = typed.args(["--pattern", pattern]).run().await.failure();
        assert!(complaint.contains(&format!("`{pattern}` does not cover this")), "{complaint}");
    }
    assert_eq!((admin.inbox().await.len(), granted(&admin).await.len()), (gates.len(), 0));

    answer_with(&admin, &gates[4].0.gate_id, &[("write", "src/*")]).await.unwrap();
    assert_eq!(write(&mut agent, "src/b.rs").await.verdict(), Allow);
}

#[tokio::test]
async fn a_bare_star_comes_with_a_warning() {
    let sandbox = Sandbox::new();
    let (_server, admin, mut agent) = under(&sandbox, json!({})).await;
    let gate = write(&mut agent, "a.txt").await.gate_id;
    assert_eq!(answer_with(&admin, &gate, &[("write", "*")]).await.unwrap().warnings.len(), 1);
    let gate = agent.decide(agent.request("task", json!({"prompt": "a"}))).await.gate_id;
    assert!(answer_with(&admin, &gate, &[("task", "*")]).await.unwrap().warnings.is_empty());

    let gate = agent.bash("make").await.gate_id;
    let typed = ["answer", &gate, "allow", "--remember", "run", "--pattern", "*"];
    let said = sandbox.byleave(&typed).run().await.stderr;
    assert!(said.contains("warning: `*` now allows every command"), "{said}");
    assert_eq!(agent.bash("ninja").await.verdict(), Allow);
    assert_eq!(agent.bash("git reset --hard").await.verdict(), Ask);
}

#[tokio::test]
async fn one_of_several_offered_patterns_can_be_left_out() {
    let sandbox = Sandbox::new();
    let (_server, admin, mut agent) = under(&sandbox, json!({})).await;
    remember(&sandbox, &mut agent, "cargo test && rm a", &["run", "--without", "rm *"]).await;
    assert_eq!(granted(&admin).await, ["cargo test *"]);

    let gate = agent.bash("go test && rm a").await.gate_id;
    let typed = ["answer", &gate, "allow", "--remember", "run", "--without", "rn *"];
    assert!(sandbox.byleave(&typed).run().await.failure().contains("`go test *`"));
    let none = answer_with(&admin, &gate, &[("bash", ""), ("bash", " ")]).await;
    assert_eq!(reason(none), "INVALID_ARGUMENT");
    answer_with(&admin, &gate, &[("bash", "go test *"), ("bash", "")]).await.unwrap();
    assert_eq!(agent.wait(&gate).await.verdict(), Allow);
    assert_eq!(granted(&admin).await, ["cargo test *", "go test *"]);
}

#[tokio::test]
async fn a_path_grant_stays_with_its_directory_when_the_run_is_bound() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let shop = sandbox.dir("shop");
    let mut agents = [Agent::in_dir(&admin, &shop).await, Agent::in_dir(&admin, &shop).await];
    for agent in &mut agents {
        let gate = write(agent, "src/a.rs").await.gate_id;
        let shown = sandbox.byleave(&["show", &gate]).run().await.success();
        assert!(shown.contains("[--remember run]"), "{shown}");
        answer_with(&admin, &gate, &[]).await.unwrap();
    }
    for (agent, (name, expected)) in agents.iter_mut().zip([("shop", Allow), ("blog", Ask)]) {
        let directory = sandbox.dir(name);
        let bind = agent.open_gate(&create_block(&directory)).await;
        admin.answer(&bind.id, "approve").await.unwrap();
        agent.outcome(&bind.id).await;
        assert_eq!(write(agent, &format!("{directory}/src/b.rs")).await.verdict(), expected);
    }
}

#[tokio::test]
async fn an_open_ask_is_judged_again_from_the_whole_call() {
    let sandbox = Sandbox::new();
    let policy = json!({"permission": {"path": {"config/*": "ask"}}});
    let (_server, admin, mut agent) = under(&sandbox, policy).await;
    let mut read = async |path: &str| {
        let input = json!({"tool": "files:read_many", "arguments": {"paths": [path]}});
        agent.decide(agent.request("mcp", input)).await
    };
    let guarded = read("config/prod.yaml").await.gate_id;
    let (first, second) = (read("README.md").await.gate_id, read("NEWS.md").await.gate_id);
    answer_with(&admin, &first, &[("mcp", "files:*")]).await.unwrap();
    let later = read("config/prod.yaml").await.gate_id;

    assert_eq!(agent.wait(&second).await.verdict(), Allow);
    let open = Vec::from_iter(admin.inbox().await.into_iter().map(|gate| gate.id));
    assert_eq!(open, [guarded, later]);
}
