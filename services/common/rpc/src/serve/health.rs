//! What the health service reports: whether the database and each peer answer.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::future::{BoxFuture, join, join_all};
use tokio::time::{sleep, timeout};
use tonic_health::{
    ServingStatus,
    pb::{HealthCheckRequest, health_client::HealthClient, health_server::HealthServer},
    server::{HealthReporter, HealthService},
};

use crate::Transport;

/// The name that serves for as long as the process does.
const LIVENESS: &str = "liveness";

const INTERVAL: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(3);

/// The status of one process, and of each service that it has or calls.
#[derive(Clone, Default)]
pub struct Health {
    reporter: HealthReporter,
    has_database: Arc<AtomicBool>,
}

impl Health {
    /// Whether the process has started and its database answers.
    pub fn has_database(&self) -> bool {
        self.has_database.load(Relaxed)
    }

    pub(super) async fn service(&self, names: &[&'static str]) -> HealthServer<HealthService> {
        for name in names.iter().chain(&[LIVENESS]) {
            self.report(name, true).await;
        }
        HealthServer::new(HealthService::from_health_reporter(self.reporter.clone()))
    }

    /// Keeps the statuses up to date, for ever. The one with no name serves only if all others do.
    pub async fn watch(
        self,
        is_database_up: impl Fn() -> BoxFuture<'static, bool>,
        own: Vec<&'static str>,
        peers: Vec<(&'static str, Transport)>,
    ) {
        loop {
            let probes = join_all(peers.iter().map(|(name, peer)| is_serving(name, peer)));
            let (database, serving) = join(timeout(PATIENCE, is_database_up()), probes).await;
            let database = database.unwrap_or(false);
            self.has_database.store(database, Relaxed);
            for name in &own {
                self.report(name, database).await;
            }
            for ((name, _), is_serving) in peers.iter().zip(&serving) {
                self.report(name, *is_serving).await;
            }
            self.report("", database && !serving.contains(&false)).await;
            sleep(INTERVAL).await;
        }
    }

    async fn report(&self, name: &str, is_serving: bool) {
        let status = if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        self.reporter.set_service_status(name, status).await;
    }
}

async fn is_serving(name: &str, peer: &Transport) -> bool {
    let mut client = HealthClient::new(peer.clone());
    let reply =
        timeout(PATIENCE, client.check(HealthCheckRequest { service: name.to_owned() })).await;
    matches!(reply, Ok(Ok(reply)) if reply.get_ref().status() == ServingStatus::Serving.into())
}
