//! The faults. Those of replicas and those of the database come side by side, so they overlap.

use std::{collections::BTreeMap, time::Duration};

use byleave_tests::{Fleet, Postgres, Proxy, ROLES, Replica};
use futures::future::join_all;
use rand::{Rng, rngs::StdRng, seq::index::sample};
use tokio::{sync::Mutex, time::sleep};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// `kill -9`, or for PostgreSQL an end with no checkpoint.
    Crash,
    /// Connections are reset, and new ones refused.
    Cut,
    /// Nothing passes, and then all of it arrives late.
    Silence,
    /// Nothing passes, and then it is lost.
    SilenceThenReset,
    /// SIGSTOP, then SIGCONT.
    Freeze,
}

#[derive(Clone, Debug)]
pub struct Fault {
    kind: Kind,
    /// Those that fail at once. None means the database.
    replicas: Vec<usize>,
    span: Duration,
}

/// Each kind, and whether it is the database's. Their number is prime, so that each in turn is long.
const TURNS: [(Kind, bool); 13] = [
    (Kind::Crash, false),
    (Kind::Silence, true),
    (Kind::Freeze, false),
    (Kind::Crash, true),
    (Kind::Silence, false),
    (Kind::Freeze, true),
    (Kind::Cut, false),
    (Kind::SilenceThenReset, true),
    (Kind::SilenceThenReset, false),
    (Kind::Cut, true),
    (Kind::Crash, false),
    (Kind::Freeze, false),
    (Kind::Crash, false),
];

impl Fault {
    pub const DATABASE_CRASH: Self =
        Self { kind: Kind::Crash, replicas: Vec::new(), span: Duration::ZERO };

    pub fn draw(count: u64, random: &mut StdRng) -> Vec<Self> {
        let fault = |(number, (kind, of_database))| {
            let victims = if of_database { 0 } else { random.random_range(1..=3) };
            let replicas = sample(random, 2 * ROLES.len(), victims).into_vec();
            // The longest outlast the deadlines of statements, calls and keep-alives.
            let milliseconds = match (number % 160, number % 50) {
                (28, _) => 21_000..23_000,
                (_, 4) => 1_000..4_000,
                _ => 0..200,
            };
            Self { kind, replicas, span: Duration::from_millis(random.random_range(milliseconds)) }
        };
        (0..count).zip(TURNS.into_iter().cycle()).map(fault).collect()
    }

    pub fn summary(faults: &[Self]) -> String {
        let (mut of_replicas, mut of_database) = (BTreeMap::new(), BTreeMap::new());
        for fault in faults {
            let counts = if fault.is_of_database() { &mut of_database } else { &mut of_replicas };
            *counts.entry(fault.kind).or_insert(0) += fault.replicas.len().max(1);
        }
        let over = |seconds| faults.iter().filter(|it| it.span.as_secs() >= seconds).count();
        format!(
            "{} faults, {} of a second or more, {} of twenty or more; replicas hit: \
             {of_replicas:?}; the database: {of_database:?}",
            faults.len(),
            over(1),
            over(20),
        )
    }

    fn is_of_database(&self) -> bool {
        self.replicas.is_empty()
    }

    async fn hit_replicas(&self, all: &mut [Replica], database_is_up: &Mutex<()>) {
        let chosen = all.iter_mut().enumerate().filter(|(at, _)| self.replicas.contains(at));
        let mut victims = Vec::from_iter(chosen.map(|(_, replica)| replica));
        if self.kind == Kind::Crash {
            join_all(victims.iter_mut().map(|victim| victim.kill())).await;
            sleep(self.span).await;
            // A server does not start without its database.
            let _up = database_is_up.lock().await;
            join_all(victims.iter_mut().map(|victim| victim.revive())).await;
            return;
        }
        join_all(victims.iter().map(async |Replica { server, link, .. }| match self.kind {
            Kind::Freeze => {
                server.process.freeze();
                sleep(self.span).await;
                server.process.thaw();
            }
            _ => self.hit_link(link, &server.url).await,
        }))
        .await;
    }

    async fn hit_database(&self, postgres: &mut Postgres, link: &Proxy) {
        match self.kind {
            Kind::Crash => postgres.crash().await,
            Kind::Freeze => {
                postgres.freeze();
                sleep(self.span).await;
                postgres.thaw();
            }
            _ => self.hit_link(link, &postgres.url).await,
        }
    }

    async fn hit_link(&self, link: &Proxy, target: &str) {
        if self.kind == Kind::Cut {
            link.close()
        } else {
            link.silence()
        }
        sleep(self.span).await;
        if self.kind == Kind::Silence { link.resume() } else { link.open(target) }
    }
}

/// Inflicts each fault after some `progress`, and returns once all that failed is back.
pub async fn inflict(
    faults: &[Fault],
    fleet: &mut Fleet,
    postgres: &mut Postgres,
    progress: impl AsyncFn(),
) {
    let database_is_up = Mutex::new(());
    let of_replicas = async {
        for fault in faults.iter().filter(|fault| !fault.is_of_database()) {
            progress().await;
            fault.hit_replicas(&mut fleet.replicas, &database_is_up).await;
        }
    };
    let of_database = async {
        for fault in faults.iter().filter(|fault| fault.is_of_database()) {
            // These are fewer, and would otherwise be over long before the others.
            progress().await;
            progress().await;
            let _down = database_is_up.lock().await;
            fault.hit_database(postgres, &fleet.database_link).await;
        }
    };
    tokio::join!(of_replicas, of_database);
}
