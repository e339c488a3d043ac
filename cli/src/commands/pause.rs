//! `byleave pause`

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use byleave_output::{self as output, Format, json};
use byleave_state::{Home, pause};
use serde_json::Value;

use super::values;

/// Hand your own sessions back to their hosts' prompts, for a while
///
/// Denies and managed rules still hold, and so does everything under `byleave run`.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave pause 10m\n  byleave pause --off")]
pub struct Args {
    /// For how long, up to a day
    #[arg(value_parser = values::seconds, required_unless_present = "off")]
    span: Option<u32>,
    /// End the pause now
    #[arg(long, conflicts_with = "span")]
    off: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: &Args) -> Result<()> {
    let span = args.span.map(|seconds| Duration::from_secs(seconds.into()));
    ensure!(
        span.is_none_or(|span| span <= pause::LONGEST),
        "a pause lasts a day at most; for longer, use `byleave uninstall --all`"
    );
    let end = span.map(|span| SystemTime::now() + span);
    pause::set_end(&Home::from_env()?, end)?;
    match end {
        _ if args.format.json => json::print([json_entry(end)]),
        Some(end) => output::print(&format!(
            "{}\nDenies and managed rules still hold, and runs under `byleave run` go on as before.",
            notice(end)
        )),
        None => output::print("byleave is not paused: its rules hold in your own sessions."),
    }
}

/// What a person must know while a pause lasts.
pub fn notice(end: SystemTime) -> String {
    let left = end.duration_since(SystemTime::now()).unwrap_or_default().as_secs() + 1;
    let left = if left < 60 { left } else { left.div_ceil(60) * 60 };
    format!(
        "Paused for {}: your own sessions use their hosts' prompts, without byleave's sandbox and \
         undo. `byleave pause --off` ends that.",
        humantime::format_duration(Duration::from_secs(left))
    )
}

/// The end of the pause, for `--json`.
pub fn json_entry(end: Option<SystemTime>) -> (&'static str, Value) {
    ("paused_until", end.map(|end| humantime::format_rfc3339_seconds(end).to_string()).into())
}
