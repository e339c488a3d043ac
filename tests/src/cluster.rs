//! The five roles as five processes.

use std::collections::BTreeMap;

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::{Client, Sandbox, Server, tools};

/// Each role with the peers that it calls, in an order in which they can start.
const ROLES: [(&str, &[&str]); 5] = [
    ("registry", &[]),
    ("session", &[]),
    ("gate", &["registry"]),
    ("permission", &["gate"]),
    ("gateway", &["registry", "session", "gate", "permission"]),
];

/// A deployment in which no two processes share a home.
pub struct Cluster {
    /// The servers, by role.
    pub servers: BTreeMap<&'static str, Server>,
    /// A client of the gateway, with the admin token.
    pub admin: Client,
    homes: BTreeMap<&'static str, Sandbox>,
}

impl Cluster {
    /// The key that the processes share.
    pub const SERVICE_KEY: &str = "a-service-key-that-only-tests-use-0123456789";

    /// Starts every role on `database`, or each on its own SQLite file.
    pub async fn start(database: Option<&str>) -> Self {
        let homes = BTreeMap::from(ROLES.map(|(role, _)| (role, Sandbox::new())));
        let mut servers = BTreeMap::<_, Server>::new();
        for (role, peers) in ROLES {
            let mut serve = homes[role].byleave(&["serve", "--role", role]);
            serve.env("BYLEAVE_SERVICE_KEY", Self::SERVICE_KEY);
            serve.args(database.map(|url| format!("--database={url}")));
            serve.args(peers.iter().map(|peer| format!("--peer={peer}={}", servers[peer].url)));
            servers.insert(role, Server::start(serve).await);
        }
        let admin = Client::new(&servers["gateway"].url, &homes["gateway"].state("tokens/admin"));
        Self { servers, admin, homes }
    }

    /// The machine that a role runs on.
    pub fn home(&self, role: &str) -> &Sandbox {
        &self.homes[role]
    }
}

/// The URL of a new, empty database in the throwaway PostgreSQL.
pub async fn postgres_database() -> String {
    let server = tools::provided("BYLEAVE_TEST_POSTGRES");
    let name = format!("e2e_{:016x}", rand::random::<u64>());
    let mut connection = PgConnection::connect(&server).await.unwrap();
    let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")));
    create.execute(&mut connection).await.unwrap();
    format!("{}/{name}", server.rsplit_once('/').unwrap().0)
}
