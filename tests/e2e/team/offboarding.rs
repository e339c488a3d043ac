//! What ends with a token, and what does not.

use byleave_domain::error;
use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Cluster, Execute, HostSession, Sandbox, Server, eventually, permission, reason,
    within,
};

use super::person::{Person, rpc};

async fn token_id(client: &Client) -> String {
    rpc!(client, gateway.get_server_info(GetServerInfoRequest {})).unwrap().token_id
}

async fn is_valid(client: &Client) -> bool {
    match rpc!(client, gateway.get_server_info(GetServerInfoRequest {})) {
        Ok(_) => true,
        refused => {
            assert_eq!(reason(refused), "UNAUTHENTICATED");
            false
        }
    }
}

async fn revoke(by: &Client, token: &Client) {
    rpc!(by, gateway.revoke_token(RevokeTokenRequest { token_id: token_id(token).await })).unwrap();
}

#[tokio::test]
async fn revoking_a_token_ends_what_it_made_and_their_open_calls() {
    let cluster = Cluster::start(None).await;
    let (admin, ann) = (&cluster.admin, Person::member(&cluster.admin, "ann").await);
    ann.log_in(&admin.url).await;
    let host = HostSession::new(&ann.laptop, &ann.laptop.path("work"));
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow");
    let made = ann.issue(Role::Agent, "").await;
    let gate_id = Agent::remote(&made, &ann.laptop).await.bash("make").await.gate_id;

    let waiter = made.clone();
    let waiting = tokio::spawn(async move {
        rpc!(waiter, gateway.wait(WaitRequest { gate_id: gate_id, timeout_seconds: 3600_u32 }))
    });
    let mut watch = rpc!(ann, gate.watch_gates(WatchGatesRequest {})).unwrap();
    assert_eq!(watch.message().await.unwrap().unwrap().gates.len(), 1);
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "allow");
    assert!(!waiting.is_finished());

    revoke(admin, &ann).await;
    assert_eq!(reason(within("the end of the wait", waiting).await.unwrap()), "UNAUTHENTICATED");
    let ending = async {
        loop {
            match watch.message().await {
                Ok(Some(_)) => {}
                end => break end,
            }
        }
    };
    let end = within("the end of the watch", ending).await.unwrap_err();
    assert_eq!(error::reason(&end).as_deref(), Some("UNAUTHENTICATED"), "{end:?}");
    assert!(!is_valid(&made).await);
    assert_eq!(permission(&host.reply(host.bash("ls")).await).0, "deny");
}

#[tokio::test]
async fn one_command_ends_all_of_a_persons_tokens_and_frees_their_machine() {
    let cluster = Cluster::start(None).await;
    let admin = Person::new(&cluster.admin, Role::Admin, "root").await;
    let (ann, bo) = (Person::member(&admin, "ann").await, Person::member(&admin, "bo").await);
    let others = [ann.issue(Role::Agent, "").await, admin.issue(Role::Approver, "ann").await];
    ann.agent_in(&ann.laptop.path("work")).await;

    bo.byleave(&["token", "revoke", "--owner", "ann"]).await.failure();
    assert!(is_valid(&ann).await);
    admin.byleave(&["token", "revoke", "--owner", "ann"]).await.success();
    for token in others.iter().chain([&*ann]) {
        assert!(!is_valid(token).await);
    }
    assert_eq!(Agent::remote(&bo, &ann.laptop).await.run.owner, "bo");
}

#[tokio::test]
async fn revoking_a_token_ends_what_it_made_through_another() {
    let cluster = Cluster::start(None).await;
    let root = cluster.admin.issue(Role::Admin, "root").await;
    let agent = root.issue(Role::Member, "").await.issue(Role::Agent, "").await;
    revoke(&cluster.admin, &root).await;
    assert!(!is_valid(&agent).await);
}

#[tokio::test]
async fn an_admin_who_rotates_their_token_keeps_the_teams() {
    let cluster = Cluster::start(None).await;
    let old = cluster.admin.issue(Role::Admin, "root").await;
    let ann = old.issue(Role::Member, "ann").await;
    let (agent, new) = (ann.issue(Role::Agent, "").await, old.issue(Role::Admin, "").await);
    revoke(&new, &old).await;
    assert!(!is_valid(&old).await);
    for token in [new, ann, agent] {
        assert!(is_valid(&token).await);
    }
}

#[tokio::test]
async fn a_new_first_token_ends_no_other() {
    let home = Sandbox::new();
    let serve = async |secret: &str| {
        let mut serve = home.byleave(&["serve"]);
        serve.env("BYLEAVE_ADMIN_TOKEN", secret);
        Server::start(serve).await
    };
    let [old, new] = ["old", "new"].map(|word| word.repeat(12));
    let mut server = serve(&old).await;
    let ann = Client::new(&server.url, &old).issue(Role::Member, "ann").await;
    server.process.kill().await;
    let server = serve(&new).await;
    for (secret, expected) in [(&old, false), (&new, true), (&ann.token, true)] {
        assert_eq!(is_valid(&Client::new(&server.url, secret)).await, expected);
    }
}

#[tokio::test]
async fn a_sessions_token_ends_with_its_lease_a_stop_or_its_end() {
    let cluster = Cluster::start(None).await;
    let ann = Person::member(&cluster.admin, "ann").await;
    let session = async |lease_seconds| {
        let start = StartSessionRequest { lease_seconds, ..ann.start(&ann.laptop.path("work")) };
        let agent = Agent::start(&ann, start).await;
        let made = rpc!(
            ann,
            gateway.create_token(CreateTokenRequest {
                role: Role::Agent,
                session_id: &agent.session_id
            })
        );
        let token = Client::new(&ann.url, &made.unwrap().secret);
        assert!(is_valid(&token).await);
        (agent, token)
    };
    let (silent, stopped, ended, running) =
        (session(5).await, session(0).await, session(0).await, session(0).await);
    ann.laptop.byleave(&["stop", &stopped.0.run.id]).envs(ann.env()).run().await.success();
    ended.0.end().await;
    for (_, token) in [&stopped, &ended, &silent] {
        eventually("the end of a token", async || (!is_valid(token).await).then_some(())).await;
    }
    let status = async || ann.get_run(&silent.0.run.id).await.unwrap().status();
    eventually("the run to be lost", async || (status().await == RunStatus::Lost).then_some(()))
        .await;
    assert!(is_valid(&running.1).await);
}
