//! Reads a conversation's transcript, in bounded time and memory whatever the file is.

use std::{
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::Duration,
};

use byleave_hosts::{Choice, EventKind, Host, HostEvent, LastReply, transcript_row};
use byleave_proto::v1::UsageReport;
use byleave_state::{Home, transcripts};
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout_at},
};

const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a tool call waits for a transcript that has grown by very much.
const TOOL_CALL_READ_TIMEOUT: Duration = Duration::from_millis(500);

/// The time to finish a row and save the bookmark.
const SAVE_TIMEOUT: Duration = Duration::from_secs(1);

/// A call's result or the last reply is looked for this far from the end.
const RECENT_BYTES: u64 = 16 << 20;

/// What the transcript says came of a recent call's dialog.
pub async fn choice(host: &'static dyn Host, transcript: &str, call_id: &str) -> Option<Choice> {
    let (path, call_id) = (PathBuf::from(transcript), call_id.to_owned());
    let read = move || {
        let about_it =
            recent(&path)?.filter(|line| String::from_utf8_lossy(line).contains(&call_id));
        host.recorded_choice(&call_id, &mut about_it.filter_map(|line| transcript_row(&line)))
    };
    timeout_at(Instant::now() + READ_TIMEOUT, spawn_blocking(read)).await.ok()?.ok()?
}

/// The last reply, at the end of a turn or session.
pub async fn last_reply(
    host: &'static dyn Host,
    event: &HostEvent,
    deadline: Instant,
) -> Option<LastReply> {
    if !matches!(event.kind, EventKind::TurnEnd { .. } | EventKind::SessionEnd { .. }) {
        return None;
    }
    let path = PathBuf::from(&event.transcript);
    let read =
        move || host.last_reply(&mut recent(&path)?.filter_map(|line| transcript_row(&line)));
    timeout_at(within(READ_TIMEOUT, deadline), spawn_blocking(read)).await.ok()?.ok()?
}

/// What the conversation has used so far. The next report makes up for one that is missed.
///
/// The reading starts at once, beside whatever the caller does before it awaits the result.
pub fn usage(
    host: &'static dyn Host,
    home: &Home,
    event: &HostEvent,
    deadline: Instant,
) -> impl Future<Output = Option<UsageReport>> + use<> {
    let is_tool_call = matches!(event.kind, EventKind::ToolCall(_));
    let until = within(if is_tool_call { TOOL_CALL_READ_TIMEOUT } else { READ_TIMEOUT }, deadline);
    let report = totals(host, home, &event.host_session_id, &event.transcript, until);
    let is_baseline = event.kind == EventKind::SessionStart;
    async move { Some(UsageReport { is_baseline, ..report.await? }) }
}

/// The same once the host has exited, from the files that its events have named.
pub async fn final_usage(
    host: &'static dyn Host,
    home: &Home,
    conversation: &str,
) -> Option<UsageReport> {
    totals(host, home, conversation, "", Instant::now() + READ_TIMEOUT).await
}

fn totals(
    host: &'static dyn Host,
    home: &Home,
    conversation: &str,
    transcript: &str,
    until: Instant,
) -> impl Future<Output = Option<UsageReport>> + use<> {
    let (home, id, path) = (home.clone(), conversation.to_owned(), PathBuf::from(transcript));
    let read = move || transcripts::usage(&home, host, &id, &path, until.into_std());
    let reading = timeout_at(until + SAVE_TIMEOUT, spawn_blocking(read));
    async { reading.await.ok()?.ok()? }
}

/// After `time`, or a third of what is left to the hook.
fn within(time: Duration, deadline: Instant) -> Instant {
    let now = Instant::now();
    now + time.min(deadline.saturating_duration_since(now) / 3)
}

/// The last lines of a regular file, up to where it ends now.
fn recent(path: &Path) -> Option<impl Iterator<Item = Vec<u8>> + use<>> {
    let (mut file, len) = transcripts::open(path)?;
    file.seek(SeekFrom::Start(len.saturating_sub(RECENT_BYTES))).ok()?;
    Some(BufReader::new(file.take(len.min(RECENT_BYTES))).split(b'\n').map_while(Result::ok))
}
