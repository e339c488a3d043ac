//! The five roles as five processes.

use std::collections::BTreeMap;

use tokio::process::Command;

use crate::{Client, Sandbox, Server};

/// Each role with the peers that it calls, in an order in which they can start.
pub const ROLES: [(&str, &[&str]); 5] = [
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
        Self::start_with(database, |_, _| ()).await
    }

    /// The same, once `adjust` has seen each role's command.
    pub async fn start_with(database: Option<&str>, adjust: impl Fn(&str, &mut Command)) -> Self {
        let homes = BTreeMap::from(ROLES.map(|(role, _)| (role, Sandbox::new())));
        let mut servers = BTreeMap::<_, Server>::new();
        for (role, peers) in ROLES {
            let mut serve = homes[role].byleave(&["serve", "--role", role]);
            serve.env("BYLEAVE_SERVICE_KEY", Self::SERVICE_KEY);
            serve.args(database.map(|url| format!("--database={url}")));
            serve.args(peers.iter().map(|peer| format!("--peer={peer}={}", servers[peer].url)));
            adjust(role, &mut serve);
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
