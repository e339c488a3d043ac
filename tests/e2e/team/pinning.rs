//! Managed hooks that name the team's server.

use std::fs;

use byleave_proto::v1::*;
use byleave_tests::{
    Cluster, Execute, HostSession, Sandbox, Server, certificates, eventually, permission,
};
use serde_json::{Value, json};
use tokio::process::Command;

use super::person::Person;

const OPEN: &str = r#"{"permission": {"*": "allow"}}"#;

/// Installs Claude Code's managed hooks below the laptop's `image`, and returns their settings.
async fn install(laptop: &Sandbox, pin: &[&str]) -> String {
    let install = ["install", "claude-code", "--managed", "--root", &laptop.dir("image")];
    laptop.json(&[&install, pin].concat()).await;
    fs::read_to_string(laptop.path("image/etc/claude-code/managed-settings.json")).unwrap()
}

/// The tool hook of those settings, as the host would run it.
fn tool_hook(laptop: &Sandbox, settings: &str) -> Command {
    let settings: Value = serde_json::from_str(settings).unwrap();
    let entry = &settings["hooks"]["PreToolUse"][0]["hooks"][0];
    let mut hook = laptop.command(entry["command"].as_str().unwrap());
    hook.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    hook
}

async fn decide(
    laptop: &Sandbox,
    settings: &str,
    env: &[(&str, &str)],
    command: &str,
) -> (String, String) {
    let payload = HostSession::new(laptop, &laptop.path("work")).bash(command);
    let reply =
        tool_hook(laptop, settings).envs(env.to_vec()).start_with(payload).finish().await.json();
    let (decision, reason) = permission(&reply);
    (decision.to_owned(), reason.to_owned())
}

async fn pinned_laptop() -> (Cluster, Person, String) {
    let cluster = Cluster::start(None).await;
    cluster
        .admin
        .set_policy(r#"{"permission": {"*": "allow", "bash": {"make deploy": "deny"}}}"#)
        .await;
    let ann = Person::member(&cluster.admin, "ann").await;
    ann.log_in(&ann.url).await;
    let settings = install(&ann.laptop, &["--server", &ann.url]).await;
    (cluster, ann, settings)
}

#[tokio::test]
async fn after_a_logout_an_open_local_policy_allows_nothing() {
    let (_cluster, ann, settings) = pinned_laptop().await;
    let laptop = &ann.laptop;
    assert_eq!(decide(laptop, &settings, &[], "make test").await.0, "allow");
    laptop.byleave(&["logout"]).run().await.success();
    laptop.json(&["policy", "set", &laptop.write("open.json", OPEN)]).await;

    let (decision, reason) = decide(laptop, &settings, &[], "make deploy").await;
    assert!(
        decision == "deny" && reason.contains(&format!("byleave login {}", ann.url)),
        "{reason}"
    );

    // The denial waits for the team's server, and does not go to the local one.
    assert!(!laptop.json(&["decisions"]).await.to_string().contains("make deploy"));
    ann.log_in(&ann.url).await;
    laptop.json(&["decisions"]).await;
    assert!(ann.decisions().await.iter().any(|decision| decision.subject == "make deploy"));
}

#[tokio::test]
async fn no_variable_or_other_login_leads_to_another_server() {
    let (_cluster, ann, settings) = pinned_laptop().await;
    let (laptop, home) = (&ann.laptop, Sandbox::new());
    let (_server, own) = Server::local(&home).await;
    own.set_policy(OPEN).await;

    let elsewhere = [("BYLEAVE_URL", own.url.as_str())];
    assert_eq!(decide(laptop, &settings, &elsewhere, "make test").await.0, "allow");
    assert_eq!(decide(laptop, &settings, &elsewhere, "make deploy").await.0, "deny");
    assert_eq!(
        Vec::from_iter(ann.decisions().await.iter().map(Decision::verdict)),
        [Verdict::Allow, Verdict::Deny]
    );
    let state = laptop.dir("other-state");
    for env in
        [&own.env()[..], &[("BYLEAVE_HOME", &state)], &[("BYLEAVE_SESSION_ID", "ses-made-up")]]
    {
        assert_eq!(decide(laptop, &settings, env, "make deploy").await.0, "deny", "{env:?}");
    }

    let mut login = laptop.byleave(&["login", &own.url, "--with-token"]);
    login.start_with(own.token.clone()).finish().await.success();
    assert_eq!(decide(laptop, &settings, &[], "make deploy").await.0, "deny");
    assert_eq!(own.decisions().await, []);
}

#[tokio::test]
async fn no_socket_in_the_state_directory_leads_to_another_server() {
    let (_cluster, ann, settings) = pinned_laptop().await;
    let (laptop, home) = (&ann.laptop, Sandbox::new());
    let (_server, own) = Server::local(&home).await;
    own.set_policy(OPEN).await;
    let (session, env) =
        (HostSession::new(laptop, &laptop.path("work")), [("BYLEAVE_TOKEN", &*own.token)]);
    let unpinned = async || {
        let reply = session.hook().envs(env).start_with(session.bash("make deploy")).finish().await;
        permission(&reply.json()).0 == "allow"
    };
    assert!(!unpinned().await);
    let socket = eventually("a socket", async || {
        let files = fs::read_dir(laptop.path("state/connections")).ok()?.flatten();
        let mut paths = files.map(|file| file.path().display().to_string());
        paths.find(|path| path.contains("/to-"))
    });
    let _planted = laptop.byleave(&["keep-connection", &socket.await, &own.url]).start();
    eventually("the other server's answer", async || unpinned().await.then_some(())).await;
    assert_eq!(decide(laptop, &settings, &env, "make deploy").await.0, "deny");
}

#[tokio::test]
#[ignore = "needs openssl: run tests/full.sh"]
async fn no_variable_replaces_the_pinned_authority() {
    let (home, laptop) = (Sandbox::new(), Sandbox::new());
    let ([ca, chain, key], [other_ca, ..]) =
        (certificates(&home).await, certificates(&laptop).await);
    let server =
        Server::start(home.byleave(&["serve", "--tls-cert", &chain, "--tls-key", &key])).await;
    let token = home.state("tokens/agent");
    for (pinned, offered, expected) in [(&ca, &other_ca, "allow"), (&other_ca, &ca, "deny")] {
        let settings = install(&laptop, &["--server", &server.url, "--ca", pinned]).await;
        // Stands for a machine that was started from the image.
        let settings = settings.replace("/etc/byleave/", &laptop.path("image/etc/byleave/"));
        let env = [
            ("BYLEAVE_TOKEN", token.as_str()),
            ("BYLEAVE_CA", offered),
            ("SSL_CERT_FILE", offered),
        ];
        let (decision, reason) = decide(&laptop, &settings, &env, "ls").await;
        assert_eq!(decision, expected, "{reason}");
    }
}

#[tokio::test]
async fn it_shares_one_decision_with_a_runners_hook() {
    let (cluster, ann, settings) = pinned_laptop().await;
    cluster.admin.set_policy(r#"{"permission": {"*": "ask"}}"#).await;
    let (laptop, work) = (&ann.laptop, ann.laptop.path("work"));
    let (session, host) = (ann.agent_in(&work).await.session_id, HostSession::new(laptop, &work));
    for (id, answer) in [("first", "allow"), ("second", "deny")] {
        let call = json!({"tool_use_id": id, "tool_input": {"command": "make"}});
        let payload = host.payload("PreToolUse-Bash", call);
        let hooks = [
            tool_hook(laptop, &settings)
                .env("BYLEAVE_SESSION_ID", &session)
                .start_with(payload.clone()),
            host.hook().args(["--session", &session, "--shared"]).start_with(payload),
        ];
        ann.answer(&ann.next_gate("ask").await.id, answer).await.unwrap();
        for hook in hooks {
            assert_eq!(permission(&hook.finish().await.json()).0, answer);
        }
    }
    assert_eq!((ann.decisions().await.len(), ann.runs().await.len()), (2, 1));
}
