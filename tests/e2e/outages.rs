//! What goes on, and what is recorded, while a service or the database does not answer.

use byleave_proto::v1::*;
use byleave_tests::{
    Agent, Client, Cluster, Execute, HostSession, Postgres, Sandbox, Server, bind_block,
    create_block, eventually, permission,
};
use sqlx::{Connection, Executor, PgConnection};

#[tokio::test]
async fn with_the_registry_down_and_a_bind_answered_asks_are_listed_and_applied() {
    let (mut cluster, laptop) = (Cluster::start(None).await, Sandbox::new());
    let admin = cluster.admin.clone();
    admin.register_as(&laptop.dir("blog"), "", &laptop.remote_machine().id).await;
    let mut binding = Agent::remote(&admin, &laptop).await;
    let mut asking = Agent::remote(&admin, &laptop).await;
    let bind = binding.open_gate(&create_block(&laptop.dir("shop"))).await.id;
    // Its options come from the registry whenever it is listed.
    let pick = Agent::remote(&admin, &laptop).await.open_gate(&bind_block()).await.id;

    let registry = cluster.servers.get_mut("registry").unwrap();
    registry.process.kill().await;
    admin.answer(&bind, "approve").await.unwrap();
    for number in 0..3 {
        let ask = asking.bash(&format!("deploy {number}")).await.gate_id;
        let listed = Vec::from_iter(admin.inbox().await.into_iter().map(|gate| gate.id));
        assert!(listed.contains(&ask) && listed.contains(&pick), "{listed:?}");
        admin.answer(&ask, "allow").await.unwrap();
        assert_eq!(asking.wait(&ask).await.verdict(), Verdict::Allow);
    }
    assert_eq!(admin.get_gate(&bind).await.unwrap().state(), GateState::Settled);

    registry.restart().await;
    assert_eq!(binding.outcome(&bind).await.kind(), OutcomeKind::RegisteredAndBound);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/full.sh"]
async fn a_frozen_database_leaves_no_allow_where_the_hook_denied() {
    let (postgres, home) = (Postgres::start("fsync = off", &[]).await, Sandbox::new());
    let server = Server::start(home.byleave(&["serve", "--database", &postgres.url])).await;
    let admin = Client::new(&server.url, &home.state("tokens/admin"));
    let (agent, laptop) = (admin.issue(Role::Agent, "dev").await, Sandbox::new());
    let host = HostSession::new(&laptop, &laptop.path("work"));
    let verdict = async |command| {
        let hook = host.hook().envs(agent.env()).start_with(host.bash(command));
        permission(&hook.finish().await.json()).0.to_owned()
    };
    assert_eq!(verdict("echo before").await, "allow");

    // Frozen with the allow's insert in hand, PostgreSQL writes it as soon as it goes on.
    let mut locker = PgConnection::connect(&postgres.url).await.unwrap();
    let mut watcher = PgConnection::connect(&postgres.url).await.unwrap();
    locker.execute("BEGIN; LOCK permission_decisions IN SHARE MODE").await.unwrap();
    let freezing = async {
        let blocked = "SELECT 1 FROM pg_locks WHERE NOT granted";
        eventually("the insert", async || watcher.fetch_optional(blocked).await.unwrap()).await;
        postgres.freeze();
    };
    assert_eq!(tokio::join!(verdict("echo frozen"), freezing).0, "deny");
    postgres.thaw();
    locker.execute("ROLLBACK").await.unwrap();

    let recorded = eventually("the denial to be on record", async || {
        verdict("echo after").await;
        let all = admin.decisions().await.into_iter().filter(|it| it.subject == "echo frozen");
        let verdicts = Vec::from_iter(all.map(|it| (it.verdict(), it.decided_by.unwrap().kind())));
        verdicts.iter().any(|(verdict, _)| *verdict == Verdict::Deny).then_some(verdicts)
    });
    assert_eq!(recorded.await, [(Verdict::Deny, ActorKind::System)]);
}
