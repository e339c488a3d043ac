//! Tokens, and what none or a weak one gets. `team::roles` has the table of who may call what.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use byleave_domain::{Caller, error};
use byleave_proto::v1::*;
use byleave_rpc::Transport;
use byleave_tests::{
    Agent, Client, Cluster, Execute, Sandbox, Server, create_block, reason, within,
};

/// The path of every RPC.
fn rpcs() -> Vec<String> {
    let pool = byleave_rpc::methods::descriptors().unwrap();
    let mut rpcs = Vec::new();
    for service in pool.services().filter(|service| service.package_name() == "byleave.v1") {
        let name = service.full_name();
        rpcs.extend(service.methods().map(|method| format!("/{name}/{}", method.name())));
    }
    assert!(rpcs.len() > 30);
    rpcs
}

/// Sends an empty request, and returns the reason if access is what it failed on.
pub async fn refusal(transport: &Transport, path: &str) -> Option<String> {
    let mut grpc = tonic::client::Grpc::new(transport.clone());
    grpc.ready().await.unwrap();
    let codec = byleave_proto::Codec::<(), ()>::default();
    let call = grpc.server_streaming(tonic::Request::new(()), path.parse().unwrap(), codec);
    let status = within(path, call).await.err()?;
    let reason = error::reason(&status).unwrap_or_else(|| panic!("{path}: {status:?}"));
    ["UNAUTHENTICATED", "FORBIDDEN"].contains(&reason.as_str()).then_some(reason)
}

#[tokio::test]
async fn no_token_gets_nothing() {
    let sandbox = Sandbox::new();
    let (server, _) = Server::local(&sandbox).await;
    for token in ["", "not-a-token"] {
        let stranger = Client::new(&server.url, token).acting_for(&Caller::system());
        for path in rpcs() {
            let refusal = refusal(&stranger, &path).await;
            assert_eq!(refusal.as_deref(), Some("UNAUTHENTICATED"), "{path}");
        }
    }
}

#[tokio::test]
async fn an_agent_cannot_answer_its_own_gate() {
    let sandbox = Sandbox::new();
    let (server, admin) = Server::local(&sandbox).await;
    let token = Client::new(&server.url, &sandbox.state("tokens/agent"));
    let gate = Agent::topic(&token).await.open_gate(&create_block(&sandbox.dir("shop"))).await;

    assert_eq!(reason(token.answer(&gate.id, "approve").await), "FORBIDDEN");
    sandbox.byleave(&["answer", &gate.id, "approve"]).envs(token.env()).run().await.failure();
    let (gate_id, options) = (gate.id.clone(), vec!["approve".to_owned()]);
    let answer = AnswerGateRequest { gate_id, options, ..Default::default() };
    let forged = token.acting_for(&Caller::system());
    assert_eq!(reason(forged.gate().answer_gate(answer).await), "FORBIDDEN");

    assert_eq!(admin.get_gate(&gate.id).await.unwrap().state(), GateState::Open);
}

#[tokio::test]
async fn an_agent_may_not_reach_for_tokens_or_answering_commands() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let text = r#"{"permission": {"*": "allow"}}"#.to_owned();
    admin.permission().set_policy(SetPolicyRequest { text, ..Default::default() }).await.unwrap();
    let mut agent = Agent::bound(&admin, &admin.register(&sandbox.dir("shop")).await).await;

    assert_eq!(agent.bash("cargo publish").await.verdict(), Verdict::Allow);
    let token = sandbox.path("state/tokens/admin");
    assert_eq!(agent.read(&token).await.verdict(), Verdict::Deny);
    assert_eq!(agent.read(&sandbox.link("shop/notes", &token)).await.verdict(), Verdict::Deny);
    for command in [&format!("cat {token}"), "byleave token", "byleave answer g1 allow"] {
        assert_eq!(agent.bash(command).await.verdict(), Verdict::Deny, "{command}");
    }
}

#[tokio::test]
async fn forged_caller_headers_change_nothing() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let forged = admin.issue(Role::Agent, "dev").await.acting_for(&Caller::system());
    let info = forged.gateway().get_server_info(GetServerInfoRequest {}).await.unwrap();
    assert_eq!((info.get_ref().owner.as_str(), info.get_ref().role()), ("dev", Role::Agent));
    let start = StartSessionRequest { topic: true, ..Default::default() };
    let started = forged.gateway().start_session(start).await.unwrap().into_inner();
    assert_eq!(started.run.unwrap().owner, "dev");
}

#[tokio::test]
async fn only_approvers_see_the_work_of_others() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let mut agent = Agent::topic(&admin.issue(Role::Agent, "dev").await).await;
    let gate_id = agent.bash("cargo publish").await.gate_id;

    let other = admin.issue(Role::Member, "other").await;
    assert_eq!(other.runs().await, []);
    assert_eq!(other.inbox().await, []);
    assert_eq!(other.decisions().await, []);
    assert_eq!(reason(other.get_run(&agent.run.id).await), "NOT_FOUND");
    assert_eq!(reason(other.get_gate(&gate_id).await), "NOT_FOUND");
    assert_eq!(reason(other.answer(&gate_id, "allow").await), "NOT_FOUND");
    let journal = ListEventsRequest { run_id: agent.run.id.clone(), ..Default::default() };
    assert_eq!(reason(other.session().list_events(journal).await), "NOT_FOUND");

    let mut gateway = other.issue(Role::Agent, "").await.gateway();
    let call = agent.request("bash", serde_json::json!({"command": "ls"}));
    assert_eq!(reason(gateway.decide_tool_call(call).await), "NOT_FOUND");
    let wait = WaitRequest { gate_id: gate_id.clone(), timeout_seconds: 1, ..Default::default() };
    assert_eq!(reason(gateway.wait(wait).await), "NOT_FOUND");
    let withdraw = WithdrawRequest { gate_id: gate_id.clone(), ..Default::default() };
    assert_eq!(reason(gateway.withdraw(withdraw).await), "NOT_FOUND");
    let join = StartSessionRequest { run_id: agent.run.id.clone(), ..Default::default() };
    assert_eq!(reason(gateway.start_session(join).await), "NOT_FOUND");

    let approver = admin.issue(Role::Approver, "lead").await;
    assert_eq!((approver.runs().await.len(), approver.decisions().await.len()), (1, 1));
    let by = approver.answer(&gate_id, "allow").await.unwrap().answer.unwrap().by.unwrap();
    assert_eq!((by.kind(), by.name.as_str()), (ActorKind::Person, "lead"));
}

#[tokio::test]
async fn a_member_creates_only_agent_tokens_of_their_own() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let member = admin.issue(Role::Member, "dev").await;
    for (role, owner) in [(Role::Admin, "dev"), (Role::Member, "dev"), (Role::Agent, "other")] {
        let request =
            CreateTokenRequest { role: role.into(), owner: owner.into(), ..Default::default() };
        assert_eq!(reason(member.gateway().create_token(request).await), "FORBIDDEN");
    }
}

#[tokio::test]
async fn tokens_are_stored_hashed_and_can_be_revoked() {
    let sandbox = Sandbox::new();
    let (server, _) = Server::local(&sandbox).await;
    let printed = sandbox.byleave(&["token"]).run().await.success();
    assert_eq!(printed.trim(), sandbox.state("tokens/admin"));
    let mode = fs::metadata(sandbox.path("state/tokens/admin")).unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0, "only its owner reads the admin token");

    let made = sandbox.json(&["token", "create", "--role", "member", "--owner", "dev"]).await;
    let (id, secret) = (made["token"]["id"].as_str().unwrap(), made["secret"].as_str().unwrap());
    let member = Client::new(&server.url, secret);
    assert_eq!(member.runs().await, []);
    assert!(holds(Path::new(&sandbox.path("state")), id), "the search misses the database");
    assert!(!holds(Path::new(&sandbox.path("state")), secret));
    let listed = sandbox.json(&["token", "list"]).await.to_string();
    assert!(listed.contains(id) && !listed.contains(secret));

    sandbox.byleave(&["token", "revoke", id]).run().await.success();
    assert_eq!(reason(member.get_run("any").await), "UNAUTHENTICATED");
}

fn holds(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(mut entries) => entries.any(|entry| holds(&entry.unwrap().path(), text)),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text),
    }
}

#[tokio::test]
async fn a_service_port_takes_only_the_service_key() {
    let cluster = Cluster::start(None).await;
    for role in ["registry", "gate", "permission", "session"] {
        let url = &cluster.servers[role].url;
        let own = |path: &str| path.to_lowercase().contains(&format!(".{role}service/"));
        for path in rpcs().into_iter().filter(|path| own(path)) {
            let call = async |token| {
                refusal(&Client::new(url, token).acting_for(&Caller::system()), &path).await
            };
            assert_eq!(call("").await.as_deref(), Some("UNAUTHENTICATED"), "{path}");
            assert_eq!(call(&cluster.admin.token).await.as_deref(), Some("UNAUTHENTICATED"));
            assert_eq!(call(Cluster::SERVICE_KEY).await, None, "{path}");
        }
    }
}
