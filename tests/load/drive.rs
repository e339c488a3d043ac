//! Makes calls as fast as they are answered, or at a set rate, and sums them up.

use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep_until};

use crate::meter;

pub const CALLERS: usize = 64;

/// The figures of one stretch of calls.
#[derive(Clone, Copy)]
pub struct Round {
    pub per_second: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    /// The servers' CPU time for each call.
    pub cpu_us: f64,
}

impl Round {
    /// The median of each figure.
    pub fn median(rounds: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| quantile(rounds.iter().map(figure), 0.5);
        Self {
            per_second: of(|round| round.per_second),
            p50_ms: of(|round| round.p50_ms),
            p99_ms: of(|round| round.p99_ms),
            cpu_us: of(|round| round.cpu_us),
        }
    }
}

/// Each caller makes its next call when its last is answered.
pub async fn closed_loop(servers: &[u32], length: Duration, call: impl AsyncFn()) -> Round {
    sum_up(servers, until(Instant::now() + length), CALLERS, call).await
}

/// The same with one caller.
pub async fn one_by_one(servers: &[u32], length: Duration, call: impl AsyncFn()) -> Round {
    sum_up(servers, until(Instant::now() + length), 1, call).await
}

fn until(end: Instant) -> impl futures::Stream<Item = Instant> {
    stream::iter(std::iter::repeat_with(Instant::now).take_while(move |now| *now < end))
}

/// Calls fall due at a set rate, and a call's time counts from when it was due.
pub async fn open_loop(
    servers: &[u32],
    length: Duration,
    per_second: f64,
    call: impl AsyncFn(),
) -> Round {
    let start = Instant::now();
    let dues = (0..).map(|index| start + Duration::from_secs_f64(f64::from(index) / per_second));
    let dues = stream::iter(dues.take_while(|due| *due < start + length)).then(async |due| {
        if Instant::now() < due {
            sleep_until(due).await;
        }
        due
    });
    // Below the number at which a server sheds.
    sum_up(servers, dues, 1000, call).await
}

async fn sum_up(
    servers: &[u32],
    starts: impl futures::Stream<Item = Instant>,
    at_once: usize,
    call: impl AsyncFn(),
) -> Round {
    let (began, cpu) = (Instant::now(), meter::cpu(servers));
    let timed = starts.map(async |start| {
        call().await;
        ms(start.elapsed())
    });
    let times: Vec<f64> = timed.buffer_unordered(at_once).collect().await;
    let calls = times.len() as f64;
    Round {
        per_second: calls / began.elapsed().as_secs_f64(),
        cpu_us: (meter::cpu(servers) - cpu) / calls,
        p50_ms: quantile(times.iter().copied(), 0.5),
        p99_ms: quantile(times, 0.99),
    }
}

/// The results of `count` calls, in the order in which they end.
pub async fn repeat<T>(count: usize, call: impl AsyncFn(usize) -> T) -> Vec<T> {
    stream::iter(0..count).map(|index| call(index)).buffer_unordered(CALLERS).collect().await
}

/// How many milliseconds `work` takes.
pub async fn time(work: impl Future) -> f64 {
    let start = Instant::now();
    work.await;
    ms(start.elapsed())
}

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share) as usize]
}
