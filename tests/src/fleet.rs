//! Two replicas of each role on PostgreSQL, with a proxy on every link.

use crate::{Client, Proxy, ROLES, Sandbox, Server};

/// Ten processes.
pub struct Fleet {
    /// All of them.
    pub replicas: Vec<Replica>,
    /// Between them and the database.
    pub database_link: Proxy,
    home: Sandbox,
}

/// One process, and the port through which others reach it.
pub struct Replica {
    /// What it serves.
    pub role: &'static str,
    /// The process.
    pub server: Server,
    /// The way in.
    pub link: Proxy,
}

impl Fleet {
    /// Starts every replica.
    pub async fn start(database: &str) -> Self {
        let (home, database_link) = (Sandbox::new(), Proxy::to(database).await);
        let mut replicas = Vec::<Replica>::new();
        for (role, peers) in ROLES.into_iter().flat_map(|role| [role, role]) {
            let mut serve = home.byleave(&["serve", "--role", role]);
            serve.env("BYLEAVE_DATABASE", database_link.instead_of(database));
            let called = replicas.iter().filter(|replica| peers.contains(&replica.role));
            serve.args(called.map(|peer| format!("--peer={}={}", peer.role, peer.link.url())));
            let server = Server::start(serve).await;
            replicas.push(Replica { role, link: Proxy::to(&server.url).await, server });
        }
        Self { replicas, database_link, home }
    }

    /// A client of each gateway, with the admin token.
    pub fn admins(&self) -> Vec<Client> {
        let gateways = self.replicas.iter().filter(|replica| replica.role == "gateway");
        let token = self.home.state("tokens/admin");
        gateways.map(|gateway| Client::new(&gateway.link.url(), &token)).collect()
    }
}

impl Replica {
    /// Sends it SIGKILL.
    pub async fn kill(&mut self) {
        self.server.process.kill().await;
        self.link.close();
    }

    /// Starts it again after its process has ended.
    pub async fn revive(&mut self) {
        self.server.restart_elsewhere().await;
        self.link.open(&self.server.url);
    }
}
