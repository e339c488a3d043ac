//! Reads what a conversation has used from its transcripts, in bounded time whatever the files are.
//!
//! A bookmark in the state directory keeps the totals and how far each file has been read, so a tool
//! call reads only the rows that are new. Without its bookmark, a conversation is read again.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{BufRead, BufReader, Read, Seek, SeekFrom, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use byleave_domain::ids;
use byleave_hosts::{Entry, Host, Ledger, transcript_row};
use byleave_proto::v1::UsageReport;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Home;

const DIR: &str = "usage";

/// A longer line is read in pieces, none of which is a row.
const LINE_BYTES: u64 = 16 << 20;

/// A bookmark that has not moved for this long is deleted.
const BOOKMARK_LIFE: Duration = Duration::from_secs(30 * 86_400);

#[derive(Default, Serialize, Deserialize)]
struct Bookmark {
    /// The transcripts that the host has named, the latest first.
    named: Vec<PathBuf>,
    /// The subagents whose transcript is among those.
    found: BTreeSet<String>,
    offsets: BTreeMap<PathBuf, u64>,
    ledger: Ledger,
}

/// Opens a regular file, and gives its length. Opening a FIFO in the usual way would wait for a writer.
pub fn open(path: &Path) -> Option<(File, u64)> {
    let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed();
    let file = File::options().read(true).custom_flags(flags).open(path).ok()?;
    let len = file.metadata().ok().filter(fs::Metadata::is_file)?.len();
    Some((file, len))
}

/// A conversation's totals by `transcript` and every file that was named for it before. What is not
/// read by `deadline` comes with a later report.
pub fn usage(
    home: &Home,
    host: &dyn Host,
    conversation: &str,
    transcript: &Path,
    deadline: Instant,
) -> Option<UsageReport> {
    let reader = host.usage_reader().filter(|_| !conversation.is_empty())?;
    let mut file = lock(home, &ids::derived(host.name(), &[conversation]), deadline)?;
    let mut before = Vec::new();
    file.read_to_end(&mut before).ok()?;
    let mut bookmark: Bookmark = serde_json::from_slice(&before).unwrap_or_default();
    bookmark.name(transcript);
    bookmark.catch_up(host, reader, deadline);
    if let Some(after) = serde_json::to_vec(&bookmark).ok().filter(|after| *after != before) {
        // If this fails, the next report takes longer.
        let _ = file.set_len(0).and_then(|()| file.write_all(&after));
    }
    let models = bookmark.ledger.models();
    let counter_id = conversation.to_owned();
    (!models.is_empty()).then_some(UsageReport { counter_id, models, is_baseline: false })
}

impl Bookmark {
    fn name(&mut self, transcript: &Path) {
        if transcript.is_absolute() && self.named.iter().all(|known| known != transcript) {
            self.named.insert(0, transcript.to_owned());
        }
    }

    /// A host's own totals include its subagents' rows, so those are read first, and are measured last.
    fn catch_up(
        &mut self,
        host: &dyn Host,
        reader: fn(&Value) -> Option<Entry>,
        deadline: Instant,
    ) {
        let mut named = self.named.clone();
        while !named.is_empty() {
            let measured = |path: PathBuf| Some((fs::metadata(&path).ok()?.len(), path));
            let own = Vec::from_iter(named.iter().cloned().filter_map(measured));
            let dirs = named.iter().filter_map(|path| host.subagent_transcripts(path));
            let subagents = dirs.flat_map(|dir| transcripts_in(&dir)).filter_map(measured);
            let known = self.named.len();
            for (len, path) in subagents.chain(own) {
                if self.offsets.get(&path) != Some(&len) {
                    self.read(&path, len, reader, deadline);
                }
            }
            named = self.named.iter().take(self.named.len() - known).cloned().collect();
        }
    }

    fn read(
        &mut self,
        path: &Path,
        len: u64,
        reader: fn(&Value) -> Option<Entry>,
        deadline: Instant,
    ) -> Option<()> {
        let (mut file, _) = open(path)?;
        // A file that has shrunk was written anew.
        let mut offset = self.offsets.get(path).copied().filter(|read| *read <= len).unwrap_or(0);
        file.seek(SeekFrom::Start(offset)).ok()?;
        let (mut file, mut line) = (BufReader::new(file.take(len - offset)), Vec::new());
        while offset < len && Instant::now() < deadline {
            line.clear();
            let Ok(read) = file.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line) else {
                break;
            };
            let row = transcript_row(&line);
            // The host is still writing this row.
            if row.is_none() && !line.ends_with(b"\n") && (read as u64) < LINE_BYTES {
                break;
            }
            offset += read as u64;
            match row.as_ref().and_then(reader) {
                Some(Entry::Subagents { ids, dir }) => self.find(ids, path, &dir),
                Some(entry) => self.ledger.add(entry),
                None => {}
            }
        }
        self.offsets.insert(path.to_owned(), offset);
        Some(())
    }

    /// Names the transcripts of subagents, who may never make a tool call that would.
    fn find(&mut self, mut ids: Vec<String>, parent: &Path, dir: &str) {
        ids.retain(|id| !self.found.contains(id));
        let Some(beside) = parent.parent().filter(|_| !ids.is_empty()) else { return };
        let elsewhere = beside.join(dir).canonicalize().unwrap_or_default();
        let files = [transcripts_in(beside), transcripts_in(&elsewhere)].concat();
        for id in ids {
            let end = format!("-{id}.jsonl");
            if let Some(file) = files.iter().find(|file| file.to_string_lossy().ends_with(&end)) {
                self.name(file);
                self.found.insert(id);
            }
        }
    }
}

fn transcripts_in(dir: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|path| path.extension().is_some_and(|end| end == "jsonl")).collect()
}

/// Opens a bookmark, and keeps the hooks of parallel calls out of it.
fn lock(home: &Home, name: &str, deadline: Instant) -> Option<File> {
    if !home.path(DIR).join(name).exists() {
        fs::create_dir_all(home.path(DIR)).ok()?;
        home.remove_older(DIR, BOOKMARK_LIFE);
    }
    let file = home.append(&format!("{DIR}/{name}")).ok()?;
    while let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
        if Instant::now() >= deadline {
            return None;
        }
        thread::sleep(Duration::from_millis(1));
    }
    Some(file)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    struct Scratch(tempfile::TempDir);

    impl Scratch {
        fn append(&self, name: &str, text: impl ToString) {
            let path = self.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let mut file = File::options().append(true).create(true).open(path).unwrap();
            file.write_all(text.to_string().as_bytes()).unwrap();
        }

        /// Each model's output tokens and cost.
        fn usage(&self, host: &str, name: &str) -> String {
            let home = Home::open(&self.0.path().join("state")).unwrap();
            let (host, path) = (byleave_hosts::by_name(host).unwrap(), self.0.path().join(name));
            let report = usage(&home, host, name, &path, Instant::now() + Duration::from_secs(30));
            let models = report.unwrap().models.into_iter();
            let each = models.map(|it| {
                format!("{} {} {}", it.model, it.tokens.unwrap().output_tokens, it.cost_micros)
            });
            Vec::from_iter(each).join(", ")
        }
    }

    fn reply(id: &str, model: &str, output: u64) -> Value {
        let message = json!({"id": id, "model": model, "usage": {"output_tokens": output}});
        json!({"type": "assistant", "sessionId": "own", "message": message})
    }

    #[test]
    fn each_row_is_read_once_and_each_reply_counts_once() {
        let dir = Scratch(tempfile::tempdir().unwrap());
        let third = reply("c", "opus", 100).to_string();
        let (start, end) = third.split_at(30);
        dir.append(
            "t.jsonl",
            format!("{}\n{}\n{start}", reply("a", "opus", 1), reply("a", "opus", 5)),
        );
        dir.append("t/subagents/agent.jsonl", format!("{}\n", reply("b", "haiku", 7)));
        assert_eq!(dir.usage("claude-code", "t.jsonl"), "haiku 7 0, opus 5 0");

        // A change to what has been read goes unseen.
        let path = dir.0.path().join("t.jsonl");
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(":5}", ":9}")).unwrap();
        dir.append("t.jsonl", format!("{end}\n"));
        assert_eq!(dir.usage("claude-code", "t.jsonl"), "haiku 7 0, opus 105 0");

        let own = |output: u64, usd: f64| json!({"outputTokens": output, "costUSD": usd});
        let models = json!({"opus[1m]": own(105, 0.5), "haiku": own(20, 0.25)});
        let totals = json!({"type": "cost-state", "modelUsage": models});
        dir.append("t.jsonl", format!("{totals}\n{}\n", reply("d", "haiku", 1)));
        assert_eq!(dir.usage("claude-code", "t.jsonl"), "haiku 21 0, opus 105 500000");

        let mut copied = reply("a", "opus", 5);
        copied["requestSessionId"] = "parent".into();
        dir.append("fork.jsonl", format!("{copied}\n{}\n{totals}\n", reply("e", "opus", 2)));
        assert_eq!(dir.usage("claude-code", "fork.jsonl"), "opus 2 0");
    }

    #[test]
    fn a_codex_subagent_is_found_without_a_tool_call() {
        let dir = Scratch(tempfile::tempdir().unwrap());
        let used = |id: &str, model: &str| {
            let payload = json!({"response_id": id, "model": model, "usage": {"output_tokens": 3}});
            json!({"type": "token_usage_record", "payload": payload})
        };
        let item = json!({"item": {"receiver_thread_ids": ["kid"]}});
        let spawned = json!({"timestamp": "2026-03-02T00:00:01Z", "payload": item});
        dir.append("2026/03/01/rollout-own.jsonl", format!("{}\n{spawned}\n", used("a", "big")));
        dir.append("2026/03/02/rollout-kid.jsonl", used("b", "small"));
        dir.append("2026/03/02/rollout-stranger.jsonl", used("c", "small"));
        assert_eq!(dir.usage("codex", "2026/03/01/rollout-own.jsonl"), "big 3 0, small 3 0");
    }
}
