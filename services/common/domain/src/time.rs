//! Instants as they are stored: microseconds since the Unix epoch.

use std::time::{SystemTime, UNIX_EPOCH};

use prost_types::Timestamp;

/// Microseconds since the Unix epoch.
pub type Micros = i64;

/// One second.
pub const SECOND: Micros = 1_000_000;

/// One day.
pub const DAY: Micros = 86_400 * SECOND;

/// Midnight, in UTC, before `at`.
pub fn start_of_day(at: Micros) -> Micros {
    at.max(0) / DAY * DAY
}

/// Midnight, in UTC, of the first day of the month of `at`.
pub fn start_of_month(at: Micros) -> Micros {
    let day = date(at).rsplit('-').next().and_then(|day| day.parse::<Micros>().ok());
    start_of_day(at) - (day.unwrap_or(1) - 1) * DAY
}

/// The date in UTC, as 2026-03-01.
pub fn date(at: Micros) -> String {
    timestamp(at).to_string().chars().take("2026-03-01".len()).collect()
}

/// This process's clock, for records. Deadlines and leases use [`byleave_db::Db::now`].
pub fn now() -> Micros {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Micros::try_from(elapsed.as_micros()).unwrap_or(Micros::MAX)
}

/// The instant `seconds` after `start`, where zero seconds mean never.
pub fn after(start: Micros, seconds: u32) -> Option<Micros> {
    (seconds > 0).then(|| start + Micros::from(seconds) * SECOND)
}

/// The shortest of some timeouts, where zero seconds mean never.
pub fn shortest(timeouts: impl IntoIterator<Item = u32>) -> u32 {
    timeouts.into_iter().filter(|seconds| *seconds > 0).min().unwrap_or(0)
}

/// An instant as the API carries it.
pub fn timestamp(at: Micros) -> Timestamp {
    let nanos = i32::try_from(at.rem_euclid(SECOND) * 1000).unwrap_or_default();
    Timestamp { seconds: at.div_euclid(SECOND), nanos }
}

/// An instant as it is stored. An unset one is the epoch.
pub fn micros(at: Option<Timestamp>) -> Micros {
    at.map_or(0, |at| at.seconds.saturating_mul(SECOND).saturating_add((at.nanos / 1000).into()))
}
