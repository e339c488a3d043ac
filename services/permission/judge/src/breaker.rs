//! Stops calling a failing endpoint for a while, so that an outage does not add its timeout to every ask.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

const FAILURES: u32 = 3;
const REST: Duration = Duration::from_secs(60);

/// How many calls in a row have failed, and when the last one did.
#[derive(Default)]
pub struct Breaker(Mutex<Option<(u32, Instant)>>);

impl Breaker {
    pub fn is_open(&self) -> bool {
        let failing = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        failing.is_some_and(|(count, last)| count >= FAILURES && last.elapsed() < REST)
    }

    pub fn note(&self, succeeded: bool) {
        let mut failing = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let count = failing.map_or(0, |(count, _)| count).saturating_add(1);
        *failing = (!succeeded).then(|| (count, Instant::now()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn three_failures_in_a_row_rest_the_endpoint_for_a_minute() {
        let breaker = Breaker::default();
        for succeeded in [false, false, true, false, false] {
            breaker.note(succeeded);
            assert!(!breaker.is_open());
        }
        breaker.note(false);
        tokio::time::advance(Duration::from_secs(59)).await;
        assert!(breaker.is_open());
        tokio::time::advance(Duration::from_secs(1)).await;
        assert!(!breaker.is_open());
    }
}
