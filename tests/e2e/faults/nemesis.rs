//! The faults.

use std::{collections::BTreeMap, time::Duration};

use byleave_tests::{Fleet, Postgres, ROLES};
use rand::{Rng, rngs::StdRng, seq::index::sample};
use tokio::time::sleep;

#[derive(Clone)]
pub enum Fault {
    /// `kill -9` of these replicas at once.
    Kill(Vec<usize>, Duration),
    CutReplicas(Vec<usize>, Duration),
    CutDatabase(Duration),
    CrashDatabase,
}

impl Fault {
    /// Every six have each kind.
    pub fn draw(count: u64, random: &mut StdRng) -> Vec<Self> {
        let fault = |turn| {
            let (victims, span) = (random.random_range(1..=3), random.random_range(0..800));
            let victims = sample(random, 2 * ROLES.len(), victims).into_vec();
            let span = Duration::from_millis(span);
            match turn % 6 {
                1 => Self::CutReplicas(victims, span),
                3 => Self::CrashDatabase,
                5 => Self::CutDatabase(span),
                _ => Self::Kill(victims, span),
            }
        };
        (0..count).map(fault).collect()
    }

    pub fn summary(faults: &[Self]) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        for fault in faults {
            let (name, times) = match fault {
                Self::Kill(victims, _) => ("processes killed", victims.len()),
                Self::CutReplicas(victims, _) => ("replicas cut off", victims.len()),
                Self::CutDatabase(_) => ("database cut off", 1),
                Self::CrashDatabase => ("database crashed", 1),
            };
            *counts.entry(name).or_default() += times;
        }
        format!("{} faults, {counts:?}", faults.len())
    }

    /// Returns once what failed is back.
    pub async fn inflict(self, fleet: &mut Fleet, postgres: &mut Postgres) {
        match self {
            Self::Kill(victims, span) => {
                for &victim in &victims {
                    fleet.replicas[victim].server.process.kill().await;
                    fleet.replicas[victim].link.close();
                }
                sleep(span).await;
                for victim in victims {
                    fleet.replicas[victim].revive().await;
                }
            }
            Self::CutReplicas(victims, span) => {
                let victims = victims.iter().map(|&victim| &fleet.replicas[victim]);
                victims.clone().for_each(|replica| replica.link.close());
                sleep(span).await;
                victims.for_each(|replica| replica.link.open(&replica.server.url));
            }
            Self::CutDatabase(span) => {
                fleet.database_link.close();
                sleep(span).await;
                fleet.database_link.open(&postgres.url);
            }
            Self::CrashDatabase => postgres.crash().await,
        }
    }
}
