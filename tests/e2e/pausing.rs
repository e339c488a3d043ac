//! `byleave pause`, and what `status` says of it and of monitor mode.

use byleave_proto::v1::Verdict;
use byleave_tests::{Agent, Execute, HostSession, Sandbox, Server, permission};
use serde_json::json;

#[tokio::test]
async fn a_pause_leaves_calls_to_the_host_but_lifts_no_deny_and_no_managed_rule() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let byleave = async |args: &[&str]| sandbox.byleave(args).run().await;
    let session = HostSession::new(&sandbox, &sandbox.repository("shop").await);
    byleave(&["policy", "ask", "bash", "terraform *", "--managed"]).await.success();
    byleave(&["policy", "deny", "bash", "npm publish *", "--managed"]).await.success();
    assert!(!byleave(&["pause", "2days"]).await.status.success());

    assert!(byleave(&["pause", "10m"]).await.success().starts_with("Paused for 10m:"));
    assert!(byleave(&["status"]).await.success().contains("Paused for 10m:"));
    assert!(byleave(&["status", "--json"]).await.json()["paused_until"].is_string());
    for command in ["git push", "ls"] {
        assert_eq!(session.reply(session.bash(command)).await, json!({}), "{command}");
    }
    for command in ["cat .env", "npm publish", "byleave pause 1h", "byleave policy allow bash x"] {
        assert_eq!(permission(&session.reply(session.bash(command)).await).0, "deny", "{command}");
    }
    let held = session.fire(session.bash("terraform apply"));
    admin.answer(&admin.next_gate("ask").await.id, "deny").await.unwrap();
    assert_eq!(permission(&held.finish().await.json()).0, "deny");
    assert!(byleave(&["decisions"]).await.success().contains("ask (pause)"));

    byleave(&["pause", "--off"]).await.success();
    assert_eq!(permission(&session.reply(session.bash("ls")).await).0, "allow");
    assert!(!byleave(&["status"]).await.success().contains("Paused"));

    byleave(&["policy", "monitor", "on"]).await.success();
    assert!(
        byleave(&["status"]).await.success().contains("Monitor mode is on in the scope default")
    );
    assert_eq!(byleave(&["status", "--json"]).await.json()["monitored_scopes"], json!(["default"]));
}

#[tokio::test]
async fn an_agent_can_run_none_of_the_ways_out() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    sandbox.byleave(&["policy", "allow", "bash", "byleave *"]).run().await.success();
    let mut agent = Agent::topic(&admin).await;
    let ways = "pause 10m,pause --off,init --yes,uninstall --all,policy edit,policy reset,\
        policy allow bash x,policy ask edit x,policy --json deny read x";
    for way in ways.split(',') {
        assert_eq!(agent.bash(&format!("byleave {way}")).await.verdict(), Verdict::Deny, "{way}");
    }
    assert_eq!(agent.bash("byleave status").await.verdict(), Verdict::Allow);
}
