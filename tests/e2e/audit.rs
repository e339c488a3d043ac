//! The audit trail, as `byleave audit` and the console give it.

use std::{collections::BTreeSet, fs};

use byleave_proto::v1::*;
use byleave_tests::{Agent, Client, Execute, Sandbox, Server, Signal, tools};
use serde_json::{Value, json};

use crate::browser::{open, photograph, signed_in};

const POLICY: &str =
    r#"{"permission": {"bash": {"*": "ask", "echo *": "allow", "shred *": "deny"}}}"#;

async fn audit(sandbox: &Sandbox, flags: &[&str]) -> Vec<Value> {
    let printed = sandbox.byleave(&[&["audit"], flags].concat()).run().await.success();
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// `kind by actor`, with a decision's verdict in place of its kind.
fn told(entries: &[Value]) -> Vec<String> {
    let what = |entry: &Value| entry["details"].get("verdict").unwrap_or(&entry["kind"]).clone();
    entries.iter().map(|it| format!("{} by {}", text(&what(it)), text(&it["actor"]))).collect()
}

/// Has `ada` and `bob` make a change of most kinds, and returns the secret of bob's token.
async fn a_days_work(sandbox: &Sandbox, admin: &Client) -> String {
    let ada = admin.issue(Role::Admin, "ada").await;
    let bob = ada.issue(Role::Member, "bob").await;
    ada.set_policy(POLICY).await;
    let shop = bob.register_as(&sandbox.dir("shop"), "<b>shop</b>", "").await;
    let remotes = vec!["https://ada:made-up-password@git.example.com/team/shop.git".into()];
    let declare = SetRemotesRequest { project: shop.id.clone(), remotes };
    for _ in 0..2 {
        ada.registry().set_remotes(declare.clone()).await.unwrap();
    }
    let mut agent = Agent::bound(&bob, &shop).await;
    agent.bash("echo one\necho made-up-second-line").await;
    agent.bash("shred notes").await;
    let mut ask = agent.request("bash", json!({"command": "deploy --token=made-up-token"}));
    ask.call.as_mut().unwrap().purpose = "made-up-purpose".into();
    let gate_id = agent.decide(ask).await.gate_id;
    let remember = Some(Remember { scope: GrantScope::Run.into(), ..Default::default() });
    let options = vec!["allow".into()];
    let answer =
        AnswerGateRequest { gate_id: gate_id.clone(), options, remember, ..Default::default() };
    ada.gate().answer_gate(answer).await.unwrap();
    agent.outcome(&gate_id).await;
    let grants = ada.permission().list_grants(ListGrantsRequest::default()).await.unwrap();
    let revoke = RevokeGrantRequest { grant_id: grants.into_inner().grants.remove(0).id };
    for _ in 0..2 {
        bob.permission().revoke_grant(revoke.clone()).await.unwrap();
    }
    agent.end().await;
    let remove = RemoveProjectRequest { project: shop.id, ..Default::default() };
    ada.registry().remove_project(remove).await.unwrap();
    let revoke = RevokeTokenRequest { owner: "bob".into(), ..Default::default() };
    ada.gateway().revoke_token(revoke).await.unwrap();
    bob.token
}

#[tokio::test]
async fn each_change_is_there_once_with_who_made_it_and_outlasts_its_data() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let first = audit(&sandbox, &[]).await;
    assert_eq!(BTreeSet::from_iter(told(&first)), ["token-created by byleave".to_owned()].into());
    let secret = a_days_work(&sandbox, &admin).await;

    let day = audit(&sandbox, &["--cursor", text(&first.last().unwrap()["cursor"])]).await;
    let expected = [
        "token-created by ada",
        "policy-set by ada",
        "project-registered by bob",
        "project-changed by ada",
        "allow by rule",
        "deny by rule",
        "allow by ada",
        "grant-created by ada",
        "grant-revoked by bob",
        "project-removed by ada",
        "token-revoked by ada",
    ];
    assert_eq!(told(&day[1..]), expected);
    assert_eq!(day[1]["token_id"], day[0]["target"]);
    assert_eq!(
        (text(&day[1]["details"]["owner"]), text(&day[1]["details"]["role"])),
        ("bob", "member")
    );
    assert_eq!(day[4]["details"]["remotes_added"], "git.example.com/team/shop");
    assert_eq!(day[6]["details"]["rule"], "bash shred *");
    let all = json!(day).to_string();
    assert!(!all.contains("made-up") && !all.contains(&secret), "{all}");
    assert_eq!(audit(&sandbox, &["--cursor", text(&day[5]["cursor"])]).await, day[6..]);
    let later = audit(&sandbox, &["--changes", "--since", text(&day[6]["at"])]).await;
    assert_eq!(told(&later), expected[7..]);
    let refused = sandbox.byleave(&["audit", "--cursor", "12"]).run().await.failure();
    assert!(refused.contains("no cursor"), "{refused}");

    let (mut request, mut listed) =
        (ListAuditRequest { page_size: 2, ..Default::default() }, vec![]);
    while listed.is_empty() || !request.page_token.is_empty() {
        let page = admin.gateway().list_audit(request.clone()).await.unwrap().into_inner();
        listed.extend(page.entries.into_iter().map(|entry| entry.id));
        request.page_token = page.next_page_token;
    }
    let changes = audit(&sandbox, &["--changes"]).await;
    assert_eq!(listed, Vec::from_iter(changes.iter().rev().map(|entry| text(&entry["id"]))));

    let soon = byleave_domain::time::timestamp(byleave_domain::time::now() + 1_000_000).to_string();
    sandbox.byleave(&["prune", "--older-than", &soon]).run().await.success();
    let backup = sandbox.path("backup.db");
    sandbox.byleave(&["backup", &backup]).run().await.success();
    let after = audit(&sandbox, &["--cursor", text(&day[11]["cursor"])]).await;
    let mut kinds = Vec::from_iter(after.iter().map(|entry| text(&entry["kind"])));
    kinds.dedup();
    assert_eq!(kinds, ["data-pruned", "run-deleted", "backup-written"]);
    assert!(after[0]["actor"] == day[0]["actor"] && after[0]["target"] == "gate-evidence");

    // A cursor from after the backup still finds what is new after the restore.
    let other = Sandbox::new();
    other.byleave(&["restore", &backup]).run().await.success();
    let (_restored, _) = Server::local(&other).await;
    let news = audit(&other, &["--cursor", text(&after.last().unwrap()["cursor"])]).await;
    assert!(news.iter().any(|entry| entry["kind"] == "database-restored"), "{news:?}");
    let kept = audit(&other, &[]).await;
    assert!(changes.iter().all(|old| kept.iter().filter(|it| it["id"] == old["id"]).count() == 1));
}

#[tokio::test]
async fn a_follower_gets_an_ask_then_its_answer_across_a_restart() {
    let sandbox = Sandbox::new();
    let (mut server, admin) = Server::local(&sandbox).await;
    admin.set_policy(POLICY).await;
    let mut follower = sandbox.byleave(&["audit", "--follow"]).start();
    let ask = Agent::topic(&admin).await.bash("deploy").await;
    let id = |end: &str| format!("\"{}.{end}\"", ask.decision_id);
    follower.expect(&id("ask.rule")).await;
    sandbox.byleave(&["shutdown"]).run().await.success();
    server.restart().await;
    let admin = Client::new(&admin.url, &admin.token);
    admin.answer(&ask.gate_id, "deny").await.unwrap();
    follower.expect(&id("deny.person")).await;
    follower.signal(Signal::Term);
    let printed = follower.finish().await.stdout;
    let entries =
        Vec::from_iter(printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let ids = BTreeSet::from_iter(entries.iter().map(|entry| text(&entry["id"])));
    assert!(ids.len() == entries.len() && printed.contains("policy-set"), "{printed}");
}

/// Prints the JSON Schema of each class that the arguments name as `VERSION UID PROFILES`.
const SCHEMAS: &str = r#"
import json, sys
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema
for version, uid, *profiles in map(str.split, sys.argv[1:]):
    ocsf = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=version))
    print(json.dumps(ocsf.get_class_schema(ocsf.lookup_class_name_from_uid(int(uid)), profiles)))
"#;

#[tokio::test]
#[ignore = "needs the OCSF schema: run tests/full.sh"]
async fn every_kind_of_entry_is_valid_ocsf() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    a_days_work(&sandbox, &admin).await;
    Agent::topic(&admin).await.bash("deploy").await;
    let mut events = audit(&sandbox, &["--ocsf"]).await;
    let calls = events.iter().filter(|event| event["class_uid"] == 6003);
    let outcomes = Vec::from_iter(calls.map(|event| text(&event["disposition"])));
    assert_eq!(outcomes, ["Allowed", "Blocked", "Approved", "Delayed"]);
    let kinds = (0..).map_while(|number| AuditKind::try_from(number).ok());
    let bare = kinds.map(|kind| AuditEntry { kind: kind.into(), ..AuditEntry::default() });
    events.extend(bare.map(|entry| byleave_output::ocsf::event(&entry)));

    let class = |event: &Value| {
        let profiles = event["metadata"]["profiles"].as_array().unwrap().iter().map(text);
        let (version, uid) = (text(&event["metadata"]["version"]), &event["class_uid"]);
        format!("{version} {uid} {}", Vec::from_iter(profiles).join(" "))
    };
    let classes = BTreeSet::from_iter(events.iter().map(class));
    let mut python = sandbox.command(fs::read_link(tools::pinned("python")).unwrap());
    python.env("PYTHONPATH", tools::pinned("ocsf")).args(["-c", SCHEMAS]).args(&classes);
    let printed = python.run().await.success();
    assert_eq!((classes.len(), printed.lines().count()), (3, 3));
    for (name, schema) in classes.iter().zip(printed.lines()) {
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        compiler.add_resource("urn:class", serde_json::from_str(schema).unwrap()).unwrap();
        let index = compiler.compile("urn:class", &mut schemas).unwrap();
        for event in events.iter().filter(|event| class(event) == *name) {
            schemas.validate(event, index).unwrap_or_else(|error| panic!("{error:#}\n{event}"));
            for (key, wrong) in [("activity_id", json!(77)), ("actor", json!({})), ("x", json!(1))]
            {
                let mut event = event.clone();
                event[key] = wrong;
                assert!(schemas.validate(&event, index).is_err(), "a wrong {key} passes");
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn an_admin_searches_it_in_the_console() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    a_days_work(&sandbox, &admin).await;
    let browser = signed_in(&sandbox).await;
    browser.click("a[href='/console/audit']").await;
    browser.shows("#audit tbody tr:first-child", "signed in").await;
    for (name, width, height) in [("audit-phone", 390, 844), ("audit-desk", 1280, 800)] {
        browser.emulate(width, height, "light").await;
        photograph(&browser, name).await;
        let fits = "document.documentElement.scrollWidth <= innerWidth";
        assert_eq!(browser.eval(fits).await, true, "{name}");
    }
    open(&browser, "audit?text=REMOVED+shop").await;
    let found = browser.shows("#audit tbody", "<b>shop</b>").await;
    assert!(found.contains("ada") && !found.contains("registered"), "{found}");
    browser.click(".who button").await;
    let signed_out = async || {
        let request = ListAuditRequest { text: "signed-out".into(), ..Default::default() };
        admin.gateway().list_audit(request).await.unwrap().into_inner().entries.pop()
    };
    assert_eq!(
        byleave_tests::eventually("the sign-out", signed_out).await.details["role"],
        "admin"
    );
}
