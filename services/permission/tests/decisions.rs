//! The permission service through its generated client, on both databases.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

use tonic::Status;

use byleave_db::{Db, testing::advance_clock};
use byleave_disk::Disk;
use byleave_domain::{Caller, error::reason, time};
use byleave_proto::v1::{permission_service_client::PermissionServiceClient, *};
use byleave_rpc::Transport;

byleave_db::on_both_databases!(
    a_policy_is_kept_as_sent_and_applies_to_the_next_call_on_every_replica,
    an_invalid_policy_leaves_the_rules_in_force,
    a_retry_gets_its_first_decision_and_a_reused_id_is_refused,
    nothing_is_recorded_until_the_facts_have_come,
    an_ask_that_cannot_be_opened_is_an_error_and_a_headless_one_a_deny,
    an_ask_is_resolved_once,
    scopes_keep_their_own_versions_and_merge_for_a_call,
    a_grant_overrides_asks_in_its_reach_until_it_lapses_or_is_revoked,
    hits_stay_the_same_when_they_are_folded,
    the_log_is_searched_for_literal_text_and_holds_no_secret,
    a_replay_names_the_calls_that_a_policy_would_change,
    a_run_shares_its_context_and_each_decision_reads_back_whole,
);

type Client = PermissionServiceClient<Transport>;

/// A service whose gate service is down.
async fn service(db: Db) -> Client {
    let no_gates =
        Transport::in_process(byleave_rpc::Handler::of(tonic::service::Routes::default()));
    let service =
        byleave_permission::start(db, Disk::Remote, no_gates, Default::default()).await.unwrap();
    service.acting_for(&Caller::system()).permission()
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
        place: Some(Place { machine, run_dir: "/srv/app".into(), ..Default::default() }),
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
    assert_eq!(recorded(client).await, [Decision { place: call("", "").place, ..first }]);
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
        client
            .resolve_ask(ResolveAskRequest {
                offered: Vec::new(),
                remember: None,
                decision,
                ..Default::default()
            })
            .await
            .unwrap();
    }
    assert_eq!(recorded(client).await[0].verdict(), Verdict::Deny);
}

fn shell(command: &str, run_id: &str, project: &str) -> DecideRequest {
    let (run_id, bound_project_id) = (run_id.into(), project.into());
    DecideRequest {
        stamp: Some(Stamp { run_id, bound_project_id, owner: "ann".into(), ..Default::default() }),
        attendance: Attendance::Headless.into(),
        ..call("bash", &serde_json::json!({"command": command}).to_string())
    }
}

async fn decider(client: &mut Client, request: DecideRequest) -> (Verdict, ActorKind) {
    let decision = decide(client, request).await.unwrap();
    (decision.verdict(), decision.decided_by.unwrap().kind())
}

const RULES: &str =
    r#"{"permission": {"bash": {"ls *": "allow", "rm *": "deny", "dead *": "allow"}}}"#;

async fn scopes_keep_their_own_versions_and_merge_for_a_call(db: Db) {
    let client = &mut service(db).await;
    set(client, DENY).await.unwrap();
    set(client, RULES).await.unwrap();
    let scope = Some(Scope { project_id: "p".into(), ..Default::default() });
    let text = r#"{"permission": {"bash": {"rm *": "allow"}}}"#.into();
    client.set_policy(SetPolicyRequest { text, scope, ..Default::default() }).await.unwrap();

    assert_eq!(decider(client, shell("rm x", "r", "q")).await.0, Verdict::Deny);
    let decision = decide(client, shell("ls && rm x", "r", "p")).await.unwrap();
    assert_eq!(decision.verdict(), Verdict::Allow);
    assert_eq!(decision.policy_versions, [("default".into(), 2), ("project:p".into(), 1)].into());
    for (in_force, count) in [(false, 3), (true, 2)] {
        let listed =
            client.list_policies(ListPoliciesRequest { in_force, ..Default::default() }).await;
        assert_eq!(listed.unwrap().get_ref().policies.len(), count);
    }
    let first = client.get_policy(GetPolicyRequest { version: 1, scope: None }).await.unwrap();
    assert_eq!(first.into_inner().policy.unwrap().text, DENY);
}

async fn a_grant_overrides_asks_in_its_reach_until_it_lapses_or_is_revoked(db: Db) {
    let client = &mut service(db.clone()).await;
    set(client, RULES).await.unwrap();
    let approval = |pattern: &str, scope: GrantScope, ttl_seconds| {
        let (id, stamp) = (pattern.to_owned(), shell("", "r", "p").stamp);
        let decision = Decision {
            gate_id: id.clone(),
            id,
            stamp,
            verdict: Verdict::Allow.into(),
            ..Default::default()
        };
        let patterns = vec![GrantPattern { surface: "bash".into(), pattern: pattern.into() }];
        let remember = Some(Remember { scope: scope.into(), patterns, ttl_seconds });
        ResolveAskRequest {
            offered: Vec::new(),
            decision: Some(decision),
            remember,
            ..Default::default()
        }
    };
    client.resolve_ask(approval("make *", GrantScope::Run, 60)).await.unwrap();
    client.resolve_ask(approval("rm *", GrantScope::Run, 60)).await.unwrap();
    client.resolve_ask(approval("just *", GrantScope::Project, 0)).await.unwrap();

    let (granted, asked) =
        ((Verdict::Allow, ActorKind::Grant), (Verdict::Deny, ActorKind::Headless));
    let mut by_bob = shell("just x", "r2", "p");
    by_bob.stamp.as_mut().unwrap().owner = "bob".into();
    for (request, expected) in [
        (shell("make x", "r", "p"), granted),
        (shell("make x", "r2", "p"), asked),
        (shell("just x", "r2", "p"), granted),
        (shell("just x", "r2", "q"), asked),
        (by_bob, asked),
        (shell("rm x", "r", "p"), (Verdict::Deny, ActorKind::Rule)),
    ] {
        assert_eq!(decider(client, request).await, expected);
    }
    advance_clock(&db, 60);
    assert_eq!(decider(client, shell("make x", "r", "p")).await, asked);
    let left = client.list_grants(ListGrantsRequest::default()).await.unwrap().into_inner().grants;
    assert_eq!(left.iter().map(|grant| &grant.pattern).collect::<Vec<_>>(), ["just *"]);
    client.revoke_grant(RevokeGrantRequest { grant_id: left[0].id.clone() }).await.unwrap();
    client.resolve_ask(approval("just *", GrantScope::Project, 0)).await.unwrap();
    assert_eq!(decider(client, shell("just x", "r", "p")).await, asked, "a retry revived it");

    client.resolve_ask(approval("ninja *", GrantScope::Run, 0)).await.unwrap();
    assert_eq!(decider(client, shell("ninja x", "r", "p")).await, granted);
    client.forget_decisions(ForgetDecisionsRequest { run_id: "r".into() }).await.unwrap();
    assert_eq!(decider(client, shell("ninja x", "r", "p")).await, asked, "it outlived its run");
}

async fn hits_stay_the_same_when_they_are_folded(db: Db) {
    let client = &mut service(db.clone()).await;
    set(client, RULES).await.unwrap();
    for command in ["ls a && ls b", "ls", "rm x"] {
        decide(client, shell(command, "r", "")).await.unwrap();
    }
    for _ in 0..3 {
        let rules =
            client.list_rules(ListRulesRequest::default()).await.unwrap().into_inner().rules;
        let hits: Vec<_> =
            rules.iter().map(|rule| (rule.hits, rule.last_hit_at.is_some())).collect();
        assert_eq!(hits, [(2, true), (1, true), (0, false)]);
        advance_clock(&db, 120);
    }
}

async fn the_log_is_searched_for_literal_text_and_holds_no_secret(db: Db) {
    let client = &mut service(db.clone()).await;
    set(client, RULES).await.unwrap();
    for command in ["ls 100% É", "ls 1000", "API_TOKEN=hunter2 sync --password hunter2 ./a"] {
        decide(client, shell(command, "r", "")).await.unwrap();
    }
    for (text, count) in [("0%", 1), ("é", 1), ("1_0", 0), ("LS", 2), ("hunter2", 0), ("sync", 1)]
    {
        let found = client
            .list_decisions(ListDecisionsRequest { text: text.into(), ..Default::default() })
            .await;
        assert_eq!(found.unwrap().get_ref().decisions.len(), count, "{text}");
    }
    let stored = byleave_db::sql!("SELECT body FROM permission_decisions");
    let stored: Vec<(Vec<u8>,)> = db.read().await.unwrap().rows(stored).await.unwrap();
    let stored = String::from_iter(stored.iter().map(|(body,)| String::from_utf8_lossy(body)));
    assert!(stored.contains("ls *") && !stored.contains("hunter2"), "{stored}");
}

async fn a_replay_names_the_calls_that_a_policy_would_change(db: Db) {
    let client = &mut service(db).await;
    set(client, RULES).await.unwrap();
    for command in ["ls src", "rm x", "make"] {
        decide(client, shell(command, "r", "")).await.unwrap();
    }
    let text = RULES.replace("dead", "make");
    let replay = client.replay_policy(ReplayPolicyRequest { text, ..Default::default() }).await;
    let ReplayPolicyResponse { changes, examined, .. } = replay.unwrap().into_inner();
    let was = changes[0].decision.as_ref().unwrap();
    assert_eq!((examined, changes.len(), was.subject.as_str()), (3, 1, "make"));
    assert_eq!((was.policy_verdict(), changes[0].verdict()), (Verdict::Ask, Verdict::Allow));
}

async fn a_run_shares_its_context_and_each_decision_reads_back_whole(db: Db) {
    let client = &mut service(db.clone()).await;
    set(client, RULES).await.unwrap();
    let number = async |select| db.read().await.unwrap().number(byleave_db::sql!(select)).await;
    let contexts = async || number("SELECT COUNT(*) FROM permission_contexts").await.unwrap();
    // After a deletion, the run's next call must store its context anew.
    for _ in 0..2 {
        for command in ["ls src", "ls README.md && rm x", "ls 'é\"'\nls b"] {
            let request = shell(command, "run", "project");
            let decided = decide(client, request.clone()).await.unwrap();
            let by_id =
                ListDecisionsRequest { decision_id: decided.id.clone(), ..Default::default() };
            let read = client.list_decisions(by_id).await.unwrap().into_inner().decisions;
            let input_json = request.call.unwrap().input_json;
            assert_eq!(read, [Decision { place: request.place, input_json, ..decided }]);
        }
        assert_eq!(contexts().await, 1);
        let usual = "SELECT CAST(LENGTH(body) AS BIGINT) FROM permission_decisions WHERE subject = 'ls src'";
        assert!(number(usual).await.unwrap() < 100, "its reason is no longer the usual sentence");

        let evidence_before = Some(time::timestamp(time::now() + 1));
        client
            .prune_decisions(PruneDecisionsRequest { evidence_before, ..Default::default() })
            .await
            .unwrap();
        let cut = recorded(client).await.remove(0);
        assert_eq!((&*cut.subject, &*cut.cwd, cut.input_pruned), ("ls 'é\"'…", "/srv/app", true));
        client.forget_decisions(ForgetDecisionsRequest { run_id: "run".into() }).await.unwrap();
        assert_eq!(contexts().await, 0);
    }
}
