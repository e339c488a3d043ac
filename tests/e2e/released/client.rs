//! A released client against this server, on a released database.

use std::{env, fs, path::Path};

use byleave_proto::v1::{Role, Verdict};
use byleave_tests::{
    Client, Execute, HostSession, Sandbox, Server, create_block, permission, tools,
};
use prost_reflect::DescriptorPool;
use serde_json::{Value, json};

use super::{
    TOKEN,
    exchanges::{self, Recorder},
    home, releases,
};

const POLICY: &str = r#"{"permission": {"*": "ask", "bash": {"cat *": "allow", "rm *": "deny"}}}"#;

#[tokio::test]
async fn every_released_clients_requests_get_the_replies_that_they_did() {
    for release in releases() {
        let protos = read_protos(release.join("api.binpb"));
        replay(&fs::read_to_string(release.join("requests.jsonl")).unwrap(), &protos).await;
    }
}

/// `tests/upgrade.sh` names a released binary and its protos, in place of this version's.
/// `BYLEAVE_FIXTURE` names a directory in which to keep its requests.
#[tokio::test]
async fn this_versions_server_serves_a_client_whose_requests_can_be_replayed() {
    let (home, laptop) = (home(), Sandbox::new());
    let (_server, admin) = upgraded(&home).await;
    let own = || byleave_rpc::methods::descriptors().unwrap();
    let protos = env::var_os("BYLEAVE_TEST_CLIENT_PROTOS").map_or_else(own, read_protos);
    let recorder = Recorder::before(&admin.url, protos.clone());
    let binary = env::var("BYLEAVE_TEST_CLIENT").unwrap_or_else(|_| laptop.path("bin/byleave"));
    let agent_token = work(&laptop, &binary, &recorder.url, &admin).await;
    assert_work_is_recorded(&admin).await;

    let lines = recorder.lines().replace(&agent_token, "the-token-of-the-laptops-hooks");
    if let Ok(dir) = env::var("BYLEAVE_FIXTURE") {
        fs::write(Path::new(&dir).join("requests.jsonl"), &lines).unwrap();
    }
    replay(&lines, &protos).await;
}

fn read_protos(file: impl AsRef<Path>) -> DescriptorPool {
    DescriptorPool::decode(fs::read(file).unwrap().as_slice()).unwrap()
}

/// This server on the first release's database, with a token of a role that the release lacks.
async fn upgraded(home: &Sandbox) -> (Server, Client) {
    let released = tools::repository("tests/released/0.1.0/byleave.db");
    fs::copy(released, home.path("state/byleave.db")).unwrap();
    let server = Server::start(home.byleave(&["serve"])).await;
    let admin = Client::new(&server.url, TOKEN);
    admin.issue(Role::Policy, "ci").await;
    (server, admin)
}

async fn replay(lines: &str, protos: &DescriptorPool) {
    let home = home();
    let (server, admin) = upgraded(&home).await;
    exchanges::replay(lines, &server.url, protos).await;
    assert_work_is_recorded(&admin).await;
}

async fn assert_work_is_recorded(admin: &Client) {
    use Verdict::{Allow, Deny};
    let verdicts = Vec::from_iter(admin.decisions().await.iter().map(|it| it.verdict()));
    // The released database has the first three.
    assert_eq!(verdicts, [Allow, Deny, Allow, Allow, Deny, Allow, Allow, Deny]);
    assert_eq!(admin.inbox().await, []);
    let projects = admin.projects().await;
    let shop = projects.iter().find(|project| project.name == "shop").unwrap();
    assert_eq!(admin.runs().await[0].bound_project_id, shop.id);
}

/// A day's work, in commands that every release has. Returns the token of the hooks.
/// `admin` only watches for gates, past the recorder.
async fn work(laptop: &Sandbox, binary: &str, url: &str, admin: &Client) -> String {
    let command = |token: &str, line: &str| {
        let mut command = laptop.command(binary);
        command.args(line.split(' ')).envs([("BYLEAVE_URL", url), ("BYLEAVE_TOKEN", token)]);
        command
    };
    let says = async |line: &str, text: &str| {
        let printed = command(TOKEN, line).run().await.success();
        assert!(printed.contains(text), "`{line}` does not say {text:?}:\n{printed}");
    };
    let json = async |line: &str| command(TOKEN, line).arg("--json").run().await.json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();

    // What the release stored.
    says("status", "claude(cc-work)·opus").await;
    says("decisions", "make déploy").await;
    says("grant list", "make *").await;
    says("policy show", "ls *").await;
    assert_eq!(json("usage").await["total"]["input_tokens"], 1200);
    let waiting = text(&json("inbox").await["gates"][0]["id"]);
    says(&format!("show {waiting}"), "Go on?").await;
    assert_eq!(json(&format!("answer {waiting} approve")).await["gate"]["id"], waiting);
    command(TOKEN, &format!("answer {waiting} decline")).run().await.failure();

    laptop.write("work/policy.json", POLICY);
    says("policy replay policy.json", "1 of 3 decisions would change").await;
    says("policy set policy.json", "version 2").await;
    assert_eq!(json("check pwd").await["decision"], "ask");
    let token = text(&json("token create --role agent --name laptop").await["secret"]);
    says("token list", "laptop").await;
    assert!(json("token list").await["tokens"].to_string().contains(r#""owner":"ci""#));

    // A session binds, and its calls are allowed, denied, approved, remembered and refused.
    let shop = laptop.dir("work/shop");
    let session = HostSession::new(laptop, &shop);
    let fire = |payload: String| command(&token, "hook claude-code").start_with(payload);
    let hear = async |payload: String| fire(payload).finish().await.json();
    let answered = async |payload: String, kind: &str, answer: &str| {
        let hook = fire(payload);
        let gate = admin.next_gate(kind).await;
        json(&format!("answer {} {answer}", gate.id)).await;
        hook.finish().await.json()
    };
    assert!(hear(session.payload("SessionStart", json!({}))).await.to_string().contains("await-"));
    hear(session.payload("UserPromptSubmit", json!({}))).await;
    let bound = answered(session.stop(&create_block(&shop)), "await-create-project", "approve");
    assert_eq!(bound.await["decision"], "block");
    assert_eq!(permission(&hear(session.bash("cat README.md")).await).0, "allow");
    assert_eq!(permission(&hear(session.bash("rm -r src")).await).0, "deny");
    let approved = answered(session.bash("cargo test"), "ask", "allow --remember run").await;
    assert_eq!(permission(&approved).0, "allow");
    assert_eq!(permission(&hear(session.bash("cargo test")).await).0, "allow");
    let refused = answered(session.bash("git push"), "ask", "deny --reason Later").await;
    assert!(matches!(permission(&refused), ("deny", reason) if reason.contains("Later")));
    hear(session.stop("Done.")).await;
    fire(session.payload("SessionEnd", json!({}))).finish().await.success();

    let run = json("status").await["runs"][0].take();
    assert_eq!(run["status"], "finished");
    says(&format!("log {}", text(&run["id"])), "shop").await;
    json(&format!("log {}", text(&run["id"]))).await;
    says("project list", "shop").await;
    says("decisions --verdict deny", "git push").await;
    says("policy rules", "cat *").await;
    token
}
