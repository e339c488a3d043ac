//! A managed policy's second person and its limits on grants.

use byleave_disk as facts;
use byleave_proto::v1::{
    Verdict::{Allow, Ask},
    *,
};
use byleave_tests::{Agent, Cluster, HostSession, eventually, permission, reason};
use serde_json::{Value, json};

use super::person::{Person, rpc, set_managed_policy};

fn second_person() -> Value {
    let push = json!({"action": "ask", "secondPerson": true});
    json!({"permission": {"bash": {"git push *": push, "make *": "ask"}}})
}

async fn member_at_work() -> (Cluster, Person, Agent) {
    let cluster = Cluster::start(None).await;
    let ann = Person::member(&cluster.admin, "ann").await;
    let shop = ann.laptop.dir("shop");
    ann.add(&shop).await;
    let agent = ann.agent_in(&shop).await;
    (cluster, ann, agent)
}

#[tokio::test]
async fn an_ask_for_a_second_person_is_allowed_only_by_someone_else() {
    let (cluster, ann, mut agent) = member_at_work().await;
    let admin = &cluster.admin;
    admin.set_policy(r#"{"yoloMode": true, "permission": {"*": "allow"}}"#).await;
    set_managed_policy(admin, second_person()).await;
    let (lead, as_admin) =
        (admin.issue(Role::Approver, "lead").await, admin.issue(Role::Admin, "ann").await);
    for command in [
        "git push origin main",
        "make all && git push",
        "env A=1 git -C . push",
        "bash -c 'git push'",
    ] {
        let gate = agent.bash(command).await.gate_id;
        assert!(ann.get_gate(&gate).await.unwrap().needs_second_person, "{command}");
        for owner in [&*ann, &as_admin] {
            assert_eq!(reason(owner.answer(&gate, "allow").await), "FORBIDDEN", "{command}");
        }
        lead.answer(&gate, "allow").await.unwrap();
        assert_eq!(agent.wait(&gate).await.verdict(), Allow);
    }

    let gate = agent.bash("git push").await.gate_id;
    for spelling in ["1", "Allow", "ALLOW"] {
        ann.byleave(&["answer", &gate, spelling]).await.failure();
    }
    ann.answer(&gate, "deny").await.unwrap();
    ann.answer(&agent.bash("make all").await.gate_id, "allow").await.unwrap();
}

#[tokio::test]
async fn a_wrapper_does_not_escape_the_second_person() {
    let (cluster, ann, mut agent) = member_at_work().await;
    set_managed_policy(&cluster.admin, second_person()).await;
    for command in ["sudo git push", "eval \"git push\"", "echo main | xargs git push origin"] {
        let gate = agent.bash(command).await.gate_id;
        assert!(ann.get_gate(&gate).await.unwrap().needs_second_person, "{command}");
    }
}

#[tokio::test]
async fn an_ask_for_a_second_person_never_goes_to_the_hosts_dialog() {
    let (cluster, ann, _) = member_at_work().await;
    set_managed_policy(&cluster.admin, second_person()).await;
    let host = HostSession::new(&ann.laptop, &ann.laptop.path("shop"));
    let handle = async |command: &str| {
        let mut request = HandleHostEventRequest {
            request_id: command.replace(' ', "-"),
            host: "claude-code".into(),
            payload: host.bash(command).into(),
            machine: Some(ann.laptop.remote_machine()),
            ask_in_host: true,
            ..Default::default()
        };
        loop {
            let reply =
                ann.gateway().handle_host_event(request.clone()).await.unwrap().into_inner();
            let Some(need) = &reply.need_facts else { break reply };
            facts::gather(need, request.facts.get_or_insert_default());
        }
    };
    let handed = handle("make all").await.host_reply;
    assert_eq!(permission(&serde_json::from_str(&handed).unwrap()).0, "ask");
    let kept = handle("git push").await;
    assert!(ann.get_gate(&kept.gate_id).await.unwrap().needs_second_person);
}

#[tokio::test]
async fn a_grant_is_no_wider_and_no_longer_than_the_limits() {
    let (cluster, ann, mut agent) = member_at_work().await;
    let limits = json!({"scope": "run", "maxSeconds": 3600, "customPatterns": false});
    set_managed_policy(&cluster.admin, json!({"grantLimits": limits})).await;
    let gate = agent.bash("git commit -m one").await.gate_id;
    let remember = async |how: &[&str]| {
        ann.byleave(&[&["answer", &gate, "allow", "--remember"], how].concat()).await
    };
    for how in [&["project"][..], &["run", "--pattern", "*"], &["run", "--pattern", "git *"]] {
        let refusal = remember(how).await.failure();
        assert!(refusal.contains("managed policy"), "{refusal}");
    }
    let said = remember(&["run", "--for", "30d"]).await;
    assert!(said.status.success() && format!("{said:?}").contains("managed policy"), "{said:?}");
    let grant = rpc!(ann, permission.list_grants(ListGrantsRequest {})).unwrap().grants.remove(0);
    assert_eq!(grant.expires_at.unwrap().seconds - grant.created_at.unwrap().seconds, 3600);
    assert_eq!(agent.bash("git commit -m two").await.verdict(), Allow);

    set_managed_policy(&cluster.admin, json!({"grantLimits": {"scope": "none"}})).await;
    let gate = agent.bash("git commit -m three").await.gate_id;
    ann.byleave(&["answer", &gate, "allow", "--remember", "run"]).await.failure();
    ann.answer(&gate, "allow").await.unwrap();
}

#[tokio::test]
async fn limits_hold_for_grants_that_are_older() {
    let (cluster, ann, mut first) = member_at_work().await;
    for (command, how) in [("git commit -m one", &[][..]), ("make all", &["--pattern", "make *"])] {
        let gate = first.bash(command).await.gate_id;
        ann.byleave(&[&["answer", &gate, "allow", "--remember", "project"], how].concat())
            .await
            .success();
    }
    let mut second = ann.agent_in(&first.run.dir).await;
    for (limits, offered, custom) in [
        (json!({}), Allow, Allow),
        (json!({"customPatterns": false}), Allow, Ask),
        (json!({"scope": "run"}), Ask, Ask),
        (json!({"scope": "none"}), Ask, Ask),
        (json!({"maxSeconds": 3600}), Allow, Allow),
    ] {
        set_managed_policy(&cluster.admin, json!({"grantLimits": limits})).await;
        assert_eq!(second.bash("git commit -m two").await.verdict(), offered, "{limits}");
        assert_eq!(second.bash("make check").await.verdict(), custom, "{limits}");
    }
    set_managed_policy(&cluster.admin, json!({"grantLimits": {"maxSeconds": 1}})).await;
    let lapsed = async || (second.bash("git commit -m two").await.verdict() == Ask).then_some(());
    eventually("the grant to lapse", lapsed).await;
}

#[tokio::test]
async fn both_keys_are_refused_outside_the_managed_scope() {
    let (cluster, _ann, agent) = member_at_work().await;
    let project = Scope { project_id: agent.run.bound_project_id, ..Default::default() };
    for (key, policy) in
        [("secondPerson", second_person()), ("grantLimits", json!({"grantLimits": {}}))]
    {
        for scope in [Scope::default(), project.clone()] {
            let set = rpc!(
                cluster.admin,
                permission.set_policy(SetPolicyRequest { scope: scope, text: policy.to_string() })
            );
            let refusal = set.unwrap_err();
            assert!(refusal.message().contains(key), "{refusal:?}");
        }
    }
}
