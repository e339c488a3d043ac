//! Parsers for the values that several commands take.

use std::time::SystemTime;

use prost_types::Timestamp;

/// Any text but a blank one, such as an unset variable gives.
pub fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is blank") } else { Ok(text.to_owned()) }
}

/// A span such as `90s` or `2h`, in whole seconds.
pub fn seconds(text: &str) -> Result<u32, String> {
    let span =
        humantime::parse_duration(text).map_err(|_| "write a span such as 90s, 2h or 90d")?;
    let seconds = u32::try_from(span.as_secs()).ok().filter(|seconds| *seconds > 0);
    seconds.ok_or_else(|| "it must be between a second and a century".to_owned())
}

/// A moment: a date or RFC 3339 time, in UTC unless it says otherwise, or a span before now.
pub fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?);
    let moment = text.parse().ok().or_else(|| ago().map(Timestamp::from));
    moment.ok_or("write a date such as 2026-03-01, an RFC 3339 time, or a span such as 2h")
}
