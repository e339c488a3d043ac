//! What a runner does with a worktree, for the demo's scripted agent.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use byleave_domain::{MERGE, prelude::*};
use byleave_proto::v1::{EndTurnRequest, Moved, RecordMoveRequest};
use byleave_worktree::Worktree;

use super::Demo;
use byleave_client::rpc;
use byleave_output::{change, say};
use byleave_runner::{progress, review::LocalChange};

const BRANCH: &str = "byleave/fix-rounding";
const READY: &str =
    "Totals are now rounded to cents, and the checks pass.\n```ready-for-merge\n```";

/// Makes `dir` a repository with one commit, and says whether git could.
pub fn first_commit(dir: &Path) -> bool {
    let steps: [&[&str]; 6] = [
        &["init", "-q", "-b", "main"],
        &["config", "user.name", "Demo"],
        &["config", "user.email", "demo@example.com"],
        &["config", "commit.gpgSign", "false"],
        &["add", "."],
        &["commit", "-qm", "Add invoices"],
    ];
    let git = |args: &&[&str]| byleave_disk::git::command(dir).args(*args).output();
    steps.iter().all(|args| git(args).is_ok_and(|ended| ended.status.success()))
}

impl Demo {
    /// Moves the run into a worktree that has a copy of `.env`, and returns its directory.
    pub(super) async fn enter_worktree(&self, checkout: &Path) -> Result<PathBuf> {
        let top = checkout.with_file_name("billing-worktree");
        let mut worktree = Worktree::create(self.agent.home(), checkout, &top, BRANCH)?;
        worktree.copy_ignored("".as_ref(), ".env")?;
        worktree.finish_set_up()?;
        let path = top.to_string_lossy().into_owned();
        let moved =
            Moved { worktree: path.clone(), path, branch: BRANCH.into(), ..Moved::default() };
        progress::moved(&moved);
        let (session_id, moved) = (self.session_id.clone(), Some(moved));
        let request = RecordMoveRequest { session_id, moved, ..Default::default() };
        self.agent.call_with_facts(rpc!(gateway.record_move), request).await?;
        Ok(top)
    }

    pub(super) async fn merge(&self) -> Result<()> {
        let run = self.person.run(&self.run_id).await?;
        let change =
            LocalChange::read(self.agent.home(), &run).await?.context("no change was found")?;
        change.record(&self.agent, &run).await?;
        progress::agent_text(READY);
        let (session_id, message) = (self.session_id.clone(), READY.to_owned());
        let end = EndTurnRequest { session_id, message, can_merge: true, ..Default::default() };
        let ended = self.agent.call_with_facts(rpc!(gateway.end_turn), end).await?;
        let gate = ended.gate.context("the turn opened no gate")?;
        say(&change::whole(&change.files));
        self.answer(&gate.id, MERGE).await?;
        let next = change.merge_approved(&self.agent, &run, &gate, READY).await?;
        ensure!(next.is_none(), "{}", next.unwrap_or_default().title);
        progress::notice(
            &self.person.run(&self.run_id).await?.review.unwrap_or_default().sentence(),
        );
        Ok(())
    }
}
