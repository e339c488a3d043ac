//! Gives each tenant a share of the server, so that one who floods it slows only themselves.
//!
//! A tenant is one person's agents, or that person's own tokens. Counting by token would let anyone
//! mint more, and counting by person alone would let a runaway agent block its own `stop`.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use foldhash::HashMap;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, sleep_until, timeout},
};

use byleave_domain::{Caller, Error, Result, limits::MESSAGE_BYTES};
use byleave_proto::v1::{Role, RpcKind};

const CALLS_AT_ONCE: usize = 64;
/// The reply to a read can take megabytes.
const READS_AT_ONCE: usize = 4;
const WAITERS: usize = 10_240;
const ALL_WAITERS: usize = 12_288;
const HELD_BYTES: usize = 48 << 20;
/// What a request counts as at least, which also bounds how many can queue.
const LEAST_BYTES: usize = 16 << 10;
const LARGE_BYTES: usize = 64 << 10;
/// The large requests at work, of all tenants. One tenant may have a message's worth.
const ALL_LARGE_BYTES: usize = 24 << 20;

/// How long a call waits for its turn. Refusing at once would only make a flood spin faster.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(1);
const LARGE_QUEUE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long after a tool call its owner counts as present.
const PRESENT: Duration = Duration::from_secs(10);

pub struct FairShare {
    calls_per_second: u32,
    calls: Arc<Semaphore>,
    waiters: Arc<Semaphore>,
    large_bytes: Arc<Semaphore>,
    tenants: Mutex<Tenants>,
}

#[derive(Default)]
struct Tenants {
    /// By owner: the share of their own tokens, and that of their agents.
    shares: HashMap<String, [Arc<Share>; 2]>,
    /// The last two owners whose agents called a tool, and when. The latest is first.
    present: [Option<(String, Instant)>; 2],
}

struct Share {
    calls: Arc<Semaphore>,
    reads: Arc<Semaphore>,
    waiters: Arc<Semaphore>,
    held_bytes: Arc<Semaphore>,
    large_bytes: Arc<Semaphore>,
    /// The turn of its latest paced call.
    last_turn: Mutex<Option<Instant>>,
}

/// A call's share of the capacity, released on drop.
pub struct Slot(#[expect(dead_code, reason = "held for its drop")] Vec<OwnedSemaphorePermit>);

impl FairShare {
    pub fn new(max_calls: usize, calls_per_second: u32) -> Self {
        Self {
            calls_per_second: calls_per_second.max(1),
            calls: semaphore(max_calls.min(Semaphore::MAX_PERMITS)),
            waiters: semaphore(ALL_WAITERS),
            large_bytes: semaphore(ALL_LARGE_BYTES),
            tenants: Mutex::default(),
        }
    }

    /// Waits for the turn of a request of `bytes`, or refuses it.
    pub async fn admit(&self, caller: &Caller, kind: RpcKind, bytes: usize) -> Result<Slot> {
        let (share, is_contended) = self.share_of(caller, kind);
        let over = |limit: usize, what: &str| Error::RateLimited(format!("{limit} {what}"));
        let held = take_now(&share.held_bytes, bytes.max(LEAST_BYTES))
            .ok_or_else(|| over(HELD_BYTES >> 20, "MiB of requests at once"))?;
        if is_contended && !share.pace(self.calls_per_second).await {
            return Err(over(self.calls_per_second as usize, "calls a second"));
        }
        let mut permits = Vec::with_capacity(3);
        if bytes > LARGE_BYTES {
            let bytes = bytes.min(MESSAGE_BYTES);
            let own = take(&share.large_bytes, bytes, LARGE_QUEUE_TIMEOUT).await;
            permits.push(
                own.ok_or_else(|| over(MESSAGE_BYTES >> 20, "MiB of large requests at work"))?,
            );
            permits.push(
                take(&self.large_bytes, bytes, LARGE_QUEUE_TIMEOUT)
                    .await
                    .ok_or(Error::Overloaded)?,
            );
        }
        if kind == RpcKind::Wait {
            permits.push(
                take_now(&share.waiters, 1).ok_or_else(|| over(WAITERS, "waits and streams"))?,
            );
            permits.push(take_now(&self.waiters, 1).ok_or(Error::Overloaded)?);
            // A wait's request is a few ids, unless it is padded.
            permits.extend((bytes > LEAST_BYTES).then_some(held));
            return Ok(Slot(permits));
        }
        let (own, limit, what) = match kind {
            RpcKind::Read => (&share.reads, READS_AT_ONCE, "reads at once"),
            _ => (&share.calls, CALLS_AT_ONCE, "calls at once"),
        };
        permits.push(take(own, 1, QUEUE_TIMEOUT).await.ok_or_else(|| over(limit, what))?);
        permits.push(take_now(&self.calls, 1).ok_or(Error::Overloaded)?);
        permits.push(held);
        Ok(Slot(permits))
    }

    /// The caller's share, and whether someone else's agent is at work.
    fn share_of(&self, caller: &Caller, kind: RpcKind) -> (Arc<Share>, bool) {
        let (mut tenants, owner) = (lock(&self.tenants), &caller.owner);
        if kind == RpcKind::ToolCall {
            match &mut tenants.present {
                [Some((latest, at)), _] if latest == owner => *at = Instant::now(),
                [latest, before] => *before = latest.replace((owner.clone(), Instant::now())),
            }
        }
        let mut present = tenants.present.iter().flatten();
        let is_contended = present.any(|(other, at)| other != owner && at.elapsed() < PRESENT);
        let [own, agents] = match tenants.shares.get(owner) {
            Some(shares) => shares,
            None => tenants.shares.entry(owner.clone()).or_insert([Share::new(), Share::new()]),
        };
        (if caller.role == Role::Agent { agents } else { own }.clone(), is_contended)
    }
}

impl Share {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            calls: semaphore(CALLS_AT_ONCE),
            reads: semaphore(READS_AT_ONCE),
            waiters: semaphore(WAITERS),
            held_bytes: semaphore(HELD_BYTES),
            large_bytes: semaphore(MESSAGE_BYTES),
            last_turn: Mutex::default(),
        })
    }

    /// Spaces calls out, after a burst of one second's worth. False if no turn came in time.
    async fn pace(&self, per_second: u32) -> bool {
        let (now, second) = (Instant::now(), Duration::from_secs(1));
        let turn = {
            let mut last = lock(&self.last_turn);
            let rested = now.checked_sub(second).unwrap_or(now);
            let turn = last.map_or(rested, |last| last.max(rested)) + second / per_second;
            (turn <= now + QUEUE_TIMEOUT).then(|| *last.insert(turn))
        };
        match turn {
            Some(turn) if turn <= now => {}
            Some(turn) => sleep_until(turn).await,
            None => sleep(QUEUE_TIMEOUT).await,
        }
        turn.is_some()
    }
}

fn semaphore(permits: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(permits))
}

fn take_now(from: &Arc<Semaphore>, count: usize) -> Option<OwnedSemaphorePermit> {
    from.clone().try_acquire_many_owned(count.try_into().ok()?).ok()
}

async fn take(
    from: &Arc<Semaphore>,
    count: usize,
    patience: Duration,
) -> Option<OwnedSemaphorePermit> {
    timeout(patience, from.clone().acquire_many_owned(count.try_into().ok()?)).await.ok()?.ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    fn agent(owner: &str) -> Caller {
        Caller { owner: owner.into(), role: Role::Agent, ..Caller::default() }
    }

    async fn admitted(fair: &FairShare, owner: &str, calls: usize) -> usize {
        let call = async |_| fair.admit(&agent(owner), RpcKind::ToolCall, 0).await.is_ok();
        join_all((0..calls).map(call)).await.into_iter().filter(|is_ok| *is_ok).count()
    }

    #[tokio::test(start_paused = true)]
    async fn a_tenant_is_paced_only_while_another_is_at_work() {
        let fair = FairShare::new(1024, 10);
        assert_eq!(admitted(&fair, "ada", 100).await, 100);
        assert_eq!(admitted(&fair, "bob", 1).await, 1);
        // A second's burst, and a second's wait.
        assert_eq!(admitted(&fair, "ada", 100).await, 20);
        assert_eq!(admitted(&fair, "bob", 5).await, 5);
        sleep(PRESENT).await;
        assert_eq!(admitted(&fair, "ada", 100).await, 100);
    }

    #[tokio::test(start_paused = true)]
    async fn one_tenant_cannot_take_every_place() {
        let (fair, ada) = (FairShare::new(1024, 500), agent("ada"));
        let mut turns = Vec::new();
        for (kind, bytes) in [
            (RpcKind::Unspecified, 4 << 20),
            (RpcKind::Unspecified, 0),
            (RpcKind::Read, 0),
            (RpcKind::Wait, 0),
        ] {
            let refusal = loop {
                match fair.admit(&ada, kind, bytes).await {
                    Ok(turn) => turns.push(turn),
                    Err(refusal) => break refusal,
                }
            };
            assert!(matches!(refusal, Error::RateLimited(_)), "{refusal}");
            fair.admit(&agent("bob"), kind, bytes).await.unwrap();
            fair.admit(&Caller { role: Role::Member, ..ada.clone() }, kind, bytes).await.unwrap();
        }
        assert_eq!(turns.len(), CALLS_AT_ONCE + READS_AT_ONCE + WAITERS);
    }
}
