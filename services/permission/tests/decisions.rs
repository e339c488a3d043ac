//! The permission service through its generated client, on both databases.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

use tonic::Status;

use byleave_proto::v1::{permission_service_client::PermissionServiceClient, *};
use byleave_runtime::{Caller, Db, Transport, error::reason, facts::Disk};

byleave_runtime::on_both_databases!(
    a_policy_is_kept_as_sent_and_applies_to_the_next_call_on_every_replica,
    an_invalid_policy_leaves_the_rules_in_force,
    a_retry_gets_its_first_decision_and_a_reused_id_is_refused,
    nothing_is_recorded_until_the_facts_have_come,
    an_ask_that_cannot_be_opened_is_an_error_and_a_headless_one_a_deny,
    an_ask_is_resolved_once,
);

type Client = PermissionServiceClient<Transport>;

/// A service whose gate service is down.
async fn service(db: Db) -> Client {
    let no_gates = Transport::in_process(axum::Router::new());
    let routes = byleave_permission::start(db, Disk::Remote, no_gates).await.unwrap();
    Transport::in_process(routes).acting_for(&Caller::system()).permission()
}

async fn set(client: &mut Client, text: &str) -> Result<Policy, Status> {
    let request = SetPolicyRequest { text: text.into(), ..Default::default() };
    Ok(client.set_policy(request).await?.into_inner().policy.unwrap())
}

fn call(tool: &str, input: &str) -> DecideRequest {
    let (tool, input_json, cwd) = (tool.into(), input.into(), "/srv/app".into());
    let machine = Some(Machine { id: "there".into(), ..Default::default() });
    DecideRequest {
        call: Some(Call { tool, input_json, cwd, ..Default::default() }),
        place: Some(Place { machine, run_dir: "/srv/app".into() }),
        ..Default::default()
    }
}

/// Decides on a disk where every path is a plain file.
async fn decide(client: &mut Client, mut request: DecideRequest) -> Result<Decision, Status> {
    loop {
        let reply = client.decide(request.clone()).await?.into_inner();
        let Some(need) = reply.need_facts else { return Ok(reply.decision.unwrap()) };
        let file =
            |path: String| PathFact { resolved: path.clone(), path, kind: PathKind::File.into() };
        request.facts.get_or_insert_default().paths.extend(need.paths.into_iter().map(file));
    }
}

async fn recorded(client: &mut Client) -> Vec<Decision> {
    client.list_decisions(ListDecisionsRequest::default()).await.unwrap().into_inner().decisions
}

const ALLOW: &str = r#"{"permission": {"*": "allow"}}"#;
const DENY: &str = "\u{feff}// none\r\n{\"permission\": {\"*\": \"deny\"}}\r\n";

async fn a_policy_is_kept_as_sent_and_applies_to_the_next_call_on_every_replica(db: Db) {
    let (one, other) = (&mut service(db.clone()).await, &mut service(db).await);
    for (version, text, verdict) in [(1, ALLOW, Verdict::Allow), (2, DENY, Verdict::Deny)] {
        set(one, text).await.unwrap();
        let policy = other
            .get_policy(GetPolicyRequest::default())
            .await
            .unwrap()
            .into_inner()
            .policy
            .unwrap();
        assert_eq!((policy.version, policy.text.as_str()), (version, text));
        assert_eq!(decide(other, call("deploy", "{}")).await.unwrap().verdict(), verdict);
    }
}

async fn an_invalid_policy_leaves_the_rules_in_force(db: Db) {
    let client = &mut service(db).await;
    set(client, DENY).await.unwrap();
    let refused = set(client, r#"{"permission": {"*": "permit"}}"#).await.unwrap_err();
    assert_eq!(reason(&refused).unwrap(), "INVALID_POLICY");
    assert_eq!(decide(client, call("deploy", "{}")).await.unwrap().verdict(), Verdict::Deny);
}

async fn a_retry_gets_its_first_decision_and_a_reused_id_is_refused(db: Db) {
    let client = &mut service(db).await;
    let with_id = |request| DecideRequest { request_id: "r".into(), ..request };
    set(client, ALLOW).await.unwrap();
    let first = decide(client, with_id(call("deploy", "{}"))).await.unwrap();
    set(client, DENY).await.unwrap();
    assert_eq!(decide(client, with_id(call("deploy", "{}"))).await.unwrap(), first);
    let reused = decide(client, with_id(call("destroy", "{}"))).await.unwrap_err();
    assert_eq!(reason(&reused).unwrap(), "REQUEST_ID_REUSED");
    assert_eq!(recorded(client).await, [first]);
}

async fn nothing_is_recorded_until_the_facts_have_come(db: Db) {
    let client = &mut service(db).await;
    let read = call("read", r#"{"path": "README.md"}"#);
    let need = client.decide(read.clone()).await.unwrap().into_inner().need_facts.unwrap();
    assert!(need.paths.contains(&"/srv/app/README.md".to_owned()));
    assert!(recorded(client).await.is_empty());
    assert_eq!(decide(client, read).await.unwrap().verdict(), Verdict::Allow);
}

async fn an_ask_that_cannot_be_opened_is_an_error_and_a_headless_one_a_deny(db: Db) {
    let client = &mut service(db).await;
    assert!(decide(client, call("deploy", "{}")).await.is_err());
    let headless =
        DecideRequest { attendance: Attendance::Headless.into(), ..call("deploy", "{}") };
    let decision = decide(client, headless).await.unwrap();
    assert_eq!(decision.verdict(), Verdict::Deny);
    assert_eq!(decision.decided_by.unwrap().kind(), ActorKind::Headless);
}

async fn an_ask_is_resolved_once(db: Db) {
    let client = &mut service(db).await;
    for verdict in [Verdict::Deny, Verdict::Allow] {
        let decision =
            Some(Decision { id: "d".into(), verdict: verdict.into(), ..Default::default() });
        client.resolve_ask(ResolveAskRequest { decision }).await.unwrap();
    }
    assert_eq!(recorded(client).await[0].verdict(), Verdict::Deny);
}
