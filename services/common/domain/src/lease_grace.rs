//! When a lease that looks lapsed may be taken as lapsed.

use crate::time::{Micros, SECOND};

/// Knows how long a sweeper has been watching without a break.
///
/// After a restart, an outage or a laptop's sleep every lease looks lapsed, although its holder
/// had no chance to renew it. So a lease lapses only once the sweeper has watched for its length.
#[derive(Debug, Default)]
pub struct LeaseGrace {
    /// When the unbroken watch began, and its latest tick.
    span: Option<(Micros, Micros)>,
}

impl LeaseGrace {
    const LONGEST_GAP: Micros = 15 * SECOND;

    /// Notes a sweep at `now`, and returns for how many whole seconds the watch has been unbroken.
    pub fn tick(&mut self, now: Micros) -> i64 {
        let since = match self.span {
            Some((since, last)) if (0..=Self::LONGEST_GAP).contains(&(now - last)) => since,
            _ => now,
        };
        self.span = Some((since, now));
        (now - since) / SECOND
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_or_a_step_back_restarts_the_grace_period() {
        let mut grace = LeaseGrace::default();
        let watched = [0, 10, 20, 500, 510, 400].map(|second| grace.tick(second * SECOND));
        assert_eq!(watched, [0, 10, 20, 0, 10, 0]);
    }
}
