//! A run's change: reading it on this machine, recording it on the server, and merging it.

use std::path::Path;

use anyhow::{Context, Result};
use byleave_domain::{ids, limits::clip, prelude::*};
use byleave_proto::v1::{report_merge_request::Result as Reported, *};
use byleave_state::Home;
use byleave_tool_call::{MASK, secret_text};
use byleave_undo::RunSnapshots;
use byleave_worktree::{Merged, Snapshot, Worktree};

use crate::blocking;
use byleave_client::{Client, rpc};

/// One call brings about this much. A patch can be larger, up to [`PATCH_BYTES`].
const BATCH_BYTES: usize = 2 << 20;
const PATCH_BYTES: usize = 8 << 20;
/// The server gets this much of one change's patches.
const RECORDED_BYTES: usize = 64 << 20;
const TOO_LARGE: &str =
    "it is too large for the server; `byleave diff` shows it on the run's machine";

/// A run's change, as this machine has it.
pub struct LocalChange {
    /// In short.
    pub summary: Change,
    /// Its files.
    pub files: Vec<ChangedFile>,
    /// What can be merged, if the run has a worktree of its own.
    pub mergeable: Option<(Worktree, Snapshot)>,
}

/// The worktree in which a run works, if it has one.
pub fn worktree_of(run: &Run) -> Option<&Moved> {
    run.worktrees.last().filter(|made| made.path == run.dir && run.move_to.is_empty())
}

impl LocalChange {
    /// `None` if this machine has neither the run's worktree nor snapshots of its work.
    pub async fn read(home: &Home, run: &Run) -> Result<Option<Self>> {
        let (home, run) = (home.clone(), run.clone());
        blocking(move || {
            let top = worktree_of(&run).map(|made| Path::new(&made.worktree));
            if let Some(top) = top {
                let is_here = run.machine_id() == home.machine_id()? && top.is_dir();
                return is_here.then(|| Self::of_worktree(Worktree::open(&home, top)?)).transpose();
            }
            let Some(snapshots) = RunSnapshots::find(&home, &run.id) else { return Ok(None) };
            let files = snapshots.whole_change()?;
            let id = ids::derived("change", &Vec::from_iter(files.iter().map(|it| &*it.patch)));
            Ok(Some(Self::new(id, files, None)))
        })
        .await
    }

    fn of_worktree(worktree: Worktree) -> Result<Self> {
        let snapshot = worktree.snapshot()?;
        Ok(Self::new(snapshot.id(), worktree.files(&snapshot)?, Some((worktree, snapshot))))
    }

    fn new(id: String, files: Vec<ChangedFile>, mergeable: Option<(Worktree, Snapshot)>) -> Self {
        let summary = Change {
            id,
            files: files.len().try_into().unwrap_or(u32::MAX),
            added: files.iter().map(|file| file.added).sum(),
            removed: files.iter().map(|file| file.removed).sum(),
            target: mergeable.as_ref().map(|(_, it)| it.target.clone()).unwrap_or_default(),
        };
        Self { summary, files, mergeable }
    }

    /// Makes it the change that the server has for `run`. No change at all replaces no merged one.
    pub async fn record(&self, client: &Client, run: &Run) -> Result<()> {
        let is_settled = run.change.is_none() || run.review.is_some();
        if run.change.as_ref() == Some(&self.summary) || (self.files.is_empty() && is_settled) {
            return Ok(());
        }
        let (mut rest, mut skip, mut total) = (self.files.iter().peekable(), 0, 0);
        loop {
            let (mut files, mut bytes) = (Vec::new(), 0);
            while let Some(file) = rest.next_if(|_| bytes < BATCH_BYTES) {
                let mut file = file.clone();
                if file.patch.len() > PATCH_BYTES || total + file.patch.len() > RECORDED_BYTES {
                    (file.patch, file.note) = (String::new(), TOO_LARGE.to_owned());
                }
                (bytes, total) =
                    (bytes + file.patch.len() + file.path.len(), total + file.patch.len());
                files.push(file);
            }
            let (change, count) = (Some(self.summary.clone()), u32::try_from(files.len())?);
            let request = RecordChangeRequest { run_id: run.id.clone(), change, skip, files };
            client.call(rpc!(gateway.record_change), request).await?;
            skip += count;
            if rest.peek().is_none() {
                return Ok(());
            }
        }
    }

    /// Notes that a person is being shown it.
    pub fn mark_shown(&self) -> Result<()> {
        self.mergeable.iter().try_for_each(|(worktree, _)| worktree.mark_shown(&self.summary.id))
    }

    /// Merges it, with the agent's `reply` as the body of the commit's message.
    pub async fn merge(&self, run: &Run, reply: &str) -> Result<Merged> {
        let (worktree, snapshot) = self.mergeable.clone().context("the run has no worktree")?;
        let subject = clip(if run.title.is_empty() { run.label() } else { &run.title }, 72);
        let mut message = format!(
            "{subject}\n\n{}",
            clip(summary(&secret_text::replace_in_prose(reply, MASK)), 10_000)
        );
        message.retain(|letter| !letter.is_control() || "\n\t".contains(letter));
        let message = format!("{}\n\nRun: {}\n", message.trim(), run.id);
        blocking(move || worktree.merge(&snapshot, &message)).await
    }

    /// Merges it as a person has approved at `gate`. Returns the gate that asks what to do next,
    /// unless it was merged.
    pub async fn merge_approved(
        &self,
        client: &Client,
        run: &Run,
        gate: &Gate,
        reply: &str,
    ) -> Result<Option<Gate>> {
        anyhow::ensure!(
            gate.change.as_ref() == Some(&self.summary),
            "the card showed another change"
        );
        let result = Some(match self.merge(run, reply).await {
            Ok(Merged::Commit(commit)) => Reported::Commit(commit),
            Ok(Merged::Conflict(conflict)) => Reported::Conflict(conflict),
            Err(error) => Reported::Failure(format!("{error:#}")),
        });
        let request = ReportMergeRequest { gate_id: gate.id.clone(), result };
        Ok(client.call(rpc!(gateway.report_merge), request).await?.gate)
    }
}

/// A reply without its `ready-for-merge` block.
pub fn summary(reply: &str) -> &str {
    let block = reply.rfind("ready-for-merge").and_then(|at| reply.get(..at));
    block
        .filter(|before| before.ends_with(['`', '~']))
        .unwrap_or(reply)
        .trim_end_matches(['`', '~'])
        .trim()
}

/// The files of a change as the server has them. Fails if some are no longer kept.
pub async fn recorded_files(
    client: &Client,
    run_id: &str,
    change: &Change,
) -> Result<Vec<ChangedFile>> {
    let mut files = Vec::new();
    while files.len() < change.files as usize {
        let request = ListChangedFilesRequest {
            run_id: run_id.to_owned(),
            change_id: change.id.clone(),
            skip: files.len().try_into()?,
            page_size: 1000,
            with_patches: true,
        };
        let page = client.call(rpc!(session.list_changed_files), request).await?.files;
        anyhow::ensure!(!page.is_empty(), "that change is no longer kept");
        files.extend(page);
    }
    Ok(files)
}
