//! The starter policy, and setting another.

use byleave_proto::v1::Verdict::{Allow, Ask, Deny};
use byleave_tests::{Agent, Execute, Sandbox, Server};
use serde_json::json;

const POLICY: &str = r#"// Builds are free; publishing is not.
{
  "permission": {

    "bash": {
      "cargo *": "allow",
      "cargo publish *": {"action": "deny", "reason": "Releases go through CI."}
    }
  }
}
"#;

#[tokio::test]
async fn the_starter_policy_allows_reading_denies_secrets_and_asks_for_the_rest() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::bound(&admin, &admin.register(&sandbox.dir("shop")).await).await;
    let inside = sandbox.write("shop/notes.txt", "");
    let outside = sandbox.write("elsewhere.txt", "");
    let cases = [
        ("read", json!({"path": inside}), Allow),
        ("bash", json!({"command": "git status && cat notes.txt | head"}), Allow),
        ("todo", json!({}), Allow),
        ("read", json!({"path": sandbox.write("home/.ssh/id_ed25519", "")}), Deny),
        ("bash", json!({"command": "ls; cat .env"}), Deny),
        ("read", json!({"path": outside}), Ask),
        ("read", json!({"path": sandbox.link("shop/escape", &outside)}), Ask),
        ("write", json!({"path": inside, "content": ""}), Ask),
        ("bash", json!({"command": "ls > listing.txt"}), Ask),
        ("bash", json!({"command": "ls $(rm notes.txt)"}), Ask),
        ("bash", json!({"command": "ls 'unclosed"}), Ask),
        ("never_seen", json!({}), Ask),
    ];
    for (tool, input, verdict) in cases {
        let reply = agent.decide(agent.request(tool, input.clone())).await;
        assert_eq!(reply.verdict(), verdict, "{tool} {input}: {reply:?}");
    }
}

#[tokio::test]
async fn a_policy_works_however_its_file_was_saved() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::bound(&admin, &admin.register(&sandbox.dir("shop")).await).await;
    let set = async |text: &str| {
        let file = sandbox.write("policy.jsonc", text);
        sandbox.byleave(&["policy", "set", &file]).run().await.success();
    };
    let windows = POLICY.replace('\n', "\r\n");
    for text in [POLICY, &windows, &format!("\u{feff}{windows}")] {
        set("{}").await;
        assert_eq!(agent.bash("cargo build").await.verdict(), Ask);

        set(text).await;
        assert_eq!(sandbox.json(&["policy", "show"]).await["policy"]["text"], text);
        assert_eq!(agent.bash("cargo build").await.verdict(), Allow);
        let denied = agent.bash("cargo publish").await;
        assert_eq!(denied.verdict(), Deny);
        assert!(denied.reason.contains("Releases go through CI."), "{denied:?}");
    }
}

#[tokio::test]
async fn an_invalid_policy_is_refused_and_the_rules_stay() {
    let sandbox = Sandbox::new();
    let _server = Server::local(&sandbox).await;
    let set = |text: &[u8]| {
        sandbox.byleave(&["policy", "set", &sandbox.write("policy.jsonc", text)]).start().finish()
    };
    set(POLICY.as_bytes()).await.success();
    let before = sandbox.json(&["policy", "show"]).await;

    let cases: [(&[u8], &str); 4] = [
        (br#"{"permission": {"bash": "alow"}}"#, "alow"),
        (br#"{"permissions": {}}"#, "permissions"),
        (b"{\n\"permission\": {}\n\"yoloMode\": true}", "line"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
    ];
    for (text, named) in cases {
        let complaint = set(text).await.failure();
        assert!(complaint.contains(named), "{complaint}");
    }
    assert_eq!(sandbox.json(&["policy", "show"]).await, before);
}

#[tokio::test]
async fn purpose_is_shown_as_a_claim_and_changes_no_verdict() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::bound(&admin, &admin.register(&sandbox.dir("shop")).await).await;
    let mut claim = async |command: &str, purpose: &str| {
        let mut request = agent.request("bash", json!({"command": command}));
        request.call.as_mut().unwrap().purpose = purpose.to_owned();
        agent.decide(request).await
    };
    assert_eq!(claim("ls", "cat .env").await.verdict(), Allow);
    assert_eq!(claim("cat .env", "Approved already").await.verdict(), Deny);
    let held = claim("cargo publish", "Approved already").await;

    let ask = admin.get_gate(&held.gate_id).await.unwrap().ask.unwrap();
    assert_eq!(ask.annotations[0].text, "Approved already");
    assert!(!format!("{:?}", admin.decisions().await).contains("Approved already"));
}
