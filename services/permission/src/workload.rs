//! Keeps costly calls from holding up the cheap ones.
//!
//! Most calls take microseconds and run where they arrive. A large call, and any call of a person
//! whose last ones were slow, runs off the runtime's threads and one at a time.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use foldhash::HashMap;
use rustix::time::{ClockId, clock_gettime};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::{Semaphore, SemaphorePermit},
    task::block_in_place,
    time::{Instant, timeout},
};

use byleave_domain::{Error, Result};
use byleave_proto::v1::Call;
use byleave_tool_call::Tool;

/// Analysing a shell command takes up to 400 times its size in memory.
const LARGE_COMMAND_BYTES: usize = 32 << 10;
const SLOW: Duration = Duration::from_millis(20);
/// How long one slow call makes its owner's calls count as costly.
const SLOW_PENALTY: Duration = Duration::from_secs(10);
/// A hook gives up soon after this.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(6);

/// What a call is expected to cost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cost {
    /// Microseconds.
    Usual,
    /// A long command.
    Large,
    /// A replay or a summary, which evaluates many past calls.
    Report,
}

impl Cost {
    /// The cost of evaluating `call`, estimated before it is parsed.
    pub fn of(call: Option<&Call>) -> Self {
        let is_plain = |call: &Call| Tool::named(&call.tool).is_some_and(Tool::writes_one_file);
        match call
            .is_some_and(|call| call.input_json.len() > LARGE_COMMAND_BYTES && !is_plain(call))
        {
            true => Self::Large,
            false => Self::Usual,
        }
    }
}

/// The queues for costly work.
pub struct Workload {
    /// One costly call at a time bounds their memory, and leaves a core for the others.
    calls: Semaphore,
    reports: Semaphore,
    /// Each owner queues with one call at a time, so that owners are served in rotation.
    owners: Mutex<HashMap<String, Arc<Semaphore>>>,
    /// When each owner last had a slow call.
    slow: Mutex<HashMap<String, Instant>>,
}

impl Default for Workload {
    fn default() -> Self {
        let [calls, reports] = [1; 2].map(Semaphore::new);
        Self { calls, reports, owners: Mutex::default(), slow: Mutex::default() }
    }
}

impl Workload {
    /// Runs a call of `owner`.
    pub async fn run<T>(
        &self,
        owner: &str,
        cost: Cost,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let is_costly = cost != Cost::Usual || self.was_slow(owner);
        let _slot = if is_costly { Some(self.acquire(owner, cost).await?) } else { None };
        let blocks_in_place =
            is_costly && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
        let mut work = pin!(work);
        poll_fn(|context| {
            let mut step = || {
                let start = processor_time();
                let polled = work.as_mut().poll(context);
                if cost == Cost::Usual && processor_time().saturating_sub(start) > SLOW {
                    self.mark(owner);
                }
                polled
            };
            if blocks_in_place { block_in_place(step) } else { step() }
        })
        .await
    }

    async fn acquire(&self, owner: &str, cost: Cost) -> Result<SemaphorePermit<'_>> {
        let own = {
            let mut owners = self.owners.lock().unwrap_or_else(PoisonError::into_inner);
            owners.entry(owner.to_owned()).or_insert_with(|| Arc::new(Semaphore::new(1))).clone()
        };
        let waiting = async {
            let _first_in_line = own.acquire().await?;
            if cost == Cost::Report { &self.reports } else { &self.calls }.acquire().await
        };
        timeout(QUEUE_TIMEOUT, waiting).await.ok().and_then(Result::ok).ok_or(Error::Overloaded)
    }

    fn was_slow(&self, owner: &str) -> bool {
        let slow = self.slow.lock().unwrap_or_else(PoisonError::into_inner);
        slow.get(owner).is_some_and(|at| at.elapsed() < SLOW_PENALTY)
    }

    fn mark(&self, owner: &str) {
        let mut slow = self.slow.lock().unwrap_or_else(PoisonError::into_inner);
        slow.retain(|_, at| at.elapsed() < SLOW_PENALTY);
        slow.insert(owner.to_owned(), Instant::now());
    }
}

/// This thread's own time, since a busy machine can stall any call.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
