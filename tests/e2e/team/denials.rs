//! Every denial that an agent was given is on record.

use byleave_proto::v1::*;
use byleave_tests::{Client, Cluster, HostSession, Proxy, eventually, permission};
use serde_json::json;

use super::person::{Person, rpc};

/// Waits until byleave's own denials are this many.
async fn denials(client: &Client, count: usize) -> Vec<Decision> {
    let listed = async || {
        let list = rpc!(
            client,
            permission.list_decisions(ListDecisionsRequest { source: ActorKind::System })
        );
        Some(list.unwrap().decisions).filter(|found| found.len() >= count)
    };
    let found = eventually("the denials", listed).await;
    assert_eq!(found.len(), count, "{found:?}");
    assert!(found.iter().all(|decision| decision.verdict() == Verdict::Deny), "{found:?}");
    found
}

async fn logged_in() -> (Cluster, Person) {
    let cluster = Cluster::start(None).await;
    let ann = Person::member(&cluster.admin, "ann").await;
    ann.log_in(&ann.url).await;
    (cluster, ann)
}

#[tokio::test]
async fn one_for_a_stop() {
    let (_cluster, ann) = logged_in().await;
    let host = HostSession::new(&ann.laptop, &ann.laptop.path("work"));
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow");
    let run = ann.runs().await.remove(0).id;
    ann.byleave(&["stop", &run]).await.success();
    assert_eq!(permission(&host.reply(host.bash("ls -a")).await).0, "deny");

    let listed = ann.byleave(&["decisions", "--source", "system", "--json"]).await.json();
    assert_eq!(listed["decisions"][0]["subject"], "ls -a");
    let denial = denials(&ann, 1).await.remove(0);
    assert!(denial.reason.contains("stopped"), "{denial:?}");
    assert_eq!(denial.stamp.unwrap().run_id, run);
}

#[tokio::test]
async fn one_for_a_session_that_has_ended() {
    let (_cluster, ann) = logged_in().await;
    let agent = ann.agent_in(&ann.laptop.path("work")).await;
    agent.end().await;
    let late =
        ann.gateway().decide_tool_call(agent.request("bash", json!({"command": "ls"}))).await;
    assert!(!late.is_ok_and(|reply| reply.get_ref().verdict() != Verdict::Deny));
    assert_eq!(denials(&ann, 1).await[0].subject, "ls");
}

#[tokio::test]
async fn one_for_a_wrong_account() {
    let (cluster, ann) = logged_in().await;
    let (project, accounts) = (ann.add(&ann.laptop.dir("shop")).await.id, ["work".to_owned()]);
    rpc!(
        cluster.admin,
        registry.set_accounts(SetAccountsRequest { project: project, accounts: accounts })
    )
    .unwrap();
    let host = HostSession::new(&ann.laptop, &ann.laptop.path("shop"));
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "deny");
    let denial = denials(&ann, 1).await.remove(0);
    assert!(denial.subject == "ls" && denial.reason.contains("requires the account"), "{denial:?}");
}

#[tokio::test]
async fn one_for_each_payload_that_cannot_be_read() {
    let (_cluster, ann) = logged_in().await;
    let host = HostSession::new(&ann.laptop, &ann.laptop.path("work"));
    let payloads =
        ["not JSON".to_owned(), host.payload("PreToolUse-Bash", json!({"tool_name": null}))];
    for payload in payloads {
        assert_eq!(permission(&host.reply(payload).await).0, "deny");
    }
    ann.laptop.json(&["decisions"]).await;
    denials(&ann, 2).await;
}

#[tokio::test]
async fn one_for_an_unreachable_server_once_it_is_back() {
    let cluster = Cluster::start(None).await;
    let (ann, link) =
        (Person::member(&cluster.admin, "ann").await, Proxy::to(&cluster.admin.url).await);
    ann.log_in(&link.url()).await;
    let host = HostSession::new(&ann.laptop, &ann.laptop.path("work"));
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow");
    link.close();
    let reply = host.reply(host.bash("API_TOKEN=made-up-secret make release")).await;
    assert_eq!(permission(&reply).0, "deny");
    assert_eq!(ann.decisions().await.len(), 1);

    link.open(&cluster.admin.url);
    for _ in 0..2 {
        assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow");
    }
    let denial = denials(&ann, 1).await.remove(0);
    assert_eq!(denial.subject, "API_TOKEN=REDACTED make release");
    assert_eq!(denial.stamp.unwrap().run_id, ann.runs().await[0].id);
}

#[tokio::test]
async fn a_reported_denial_overrules_an_allow_and_cancels_an_ask() {
    let (cluster, ann) = logged_in().await;
    let mut agent = ann.agent_in(&ann.laptop.path("work")).await;
    let bo = cluster.admin.issue(Role::Agent, "bo").await;
    for (command, verdict) in [("ls", Verdict::Allow), ("make", Verdict::Ask)] {
        let call = agent.request("bash", json!({"command": command}));
        let call = DecideToolCallRequest { request_id: command.into(), ..call };
        let decided = agent.decide(call.clone()).await;
        assert_eq!(decided.verdict(), verdict);
        let report = ReportDenialRequest {
            request_id: call.request_id,
            session_id: call.session_id,
            call: call.call,
            reason: "The reply was lost.".into(),
            ..Default::default()
        };
        let strangers = bo.gateway().report_denial(report.clone()).await.unwrap();
        assert_ne!(strangers.get_ref().decision_id, decided.decision_id);
        assert_eq!(ann.decisions().await.pop().unwrap().verdict(), verdict);
        for _retry in 0..2 {
            let recorded = ann.gateway().report_denial(report.clone()).await.unwrap();
            assert_eq!(recorded.get_ref().decision_id, decided.decision_id);
        }
        if verdict == Verdict::Ask {
            assert_eq!(agent.wait(&decided.gate_id).await.verdict(), Verdict::Deny);
        }
    }
    assert_eq!(ann.decisions().await.len(), 2);
    assert!(denials(&ann, 2).await[1].reason.contains("had been allowed"));
    assert_eq!(ann.inbox().await, []);
}
