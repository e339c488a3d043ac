//! Reads a conversation's transcript, in bounded time and memory whatever the file is.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use byleave_hosts::{Choice, EventKind, Host, HostEvent, Tally};
use rustix::fs::OFlags;
use serde_json::Value;
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// A longer line is read in pieces, none of which is a row.
const LINE_BYTES: u64 = 16 << 20;

/// A call's result is looked for this far from the end.
const RECENT_BYTES: u64 = 16 << 20;

/// What the transcript says came of a recent call's dialog.
pub async fn choice(host: &'static dyn Host, transcript: &str, call_id: &str) -> Option<Choice> {
    let (path, call_id) = (PathBuf::from(transcript), call_id.to_owned());
    let read = move || {
        let lines = open(&path, RECENT_BYTES)?.split(b'\n').map_while(Result::ok);
        let about_it = lines.filter(|line| String::from_utf8_lossy(line).contains(&call_id));
        host.recorded_choice(&call_id, &mut about_it.filter_map(|line| Tally::row(&line)))
    };
    timeout_at(Instant::now() + READ_TIMEOUT, spawn_blocking(read)).await.ok()?.ok()?
}

/// What the transcript says at the end of a turn or session, unless reading it takes over a third
/// of the hook's time. It counts from the start, so the next tally makes up for one that is missed.
pub async fn tally(host: &'static dyn Host, event: &HostEvent, deadline: Instant) -> Option<Tally> {
    if !matches!(event.kind, EventKind::TurnEnd { .. } | EventKind::SessionEnd { .. }) {
        return None;
    }
    let (path, cancelled) = (PathBuf::from(&event.transcript), CancellationToken::new());
    let _cancel_on_drop = cancelled.clone().drop_guard();
    let now = Instant::now();
    let until = now + READ_TIMEOUT.min(deadline.saturating_duration_since(now) / 3);
    timeout_at(until, spawn_blocking(move || read(host, &path, &cancelled))).await.ok()?.ok()?
}

fn read(host: &dyn Host, transcript: &Path, cancelled: &CancellationToken) -> Option<Tally> {
    let own = open(transcript, u64::MAX)?;
    let subagents = host.subagent_transcripts(transcript).and_then(|dir| fs::read_dir(dir).ok());
    let subagents =
        subagents.into_iter().flatten().filter_map(|entry| open(&entry.ok()?.path(), u64::MAX));
    host.tally(&mut subagents.chain([own]).flat_map(|file| rows(file, cancelled)))
}

/// The last `most` bytes of a regular file, up to where it ends now. Opening a FIFO in the usual
/// way would wait for a writer.
fn open(path: &Path, most: u64) -> Option<impl BufRead + use<>> {
    let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
    let mut file = File::options().read(true).custom_flags(flags).open(path).ok()?;
    let len = file.metadata().ok().filter(fs::Metadata::is_file)?.len();
    file.seek(SeekFrom::Start(len.saturating_sub(most))).ok()?;
    Some(BufReader::new(file.take(len.min(most))))
}

fn rows(mut file: impl BufRead, cancelled: &CancellationToken) -> impl Iterator<Item = Value> {
    let lines = std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = file.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line).ok()?;
        (read > 0 && !cancelled.is_cancelled()).then_some(line)
    });
    lines.filter_map(|line| Tally::row(&line))
}
