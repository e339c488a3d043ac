//! A runner's reports on its worktree: setting it up, what has changed in it, and merging that.

use byleave_domain::prelude::*;
use byleave_domain::{CanAct, Error, Result, ids, limits};
use byleave_proto::v1::{event::Body, report_merge_request::Result as Merged, *};

use super::{Agent, texts};
use crate::{
    events::{event, gate_opened},
    kinds::{Plan, Unattended, merge},
    notify::Kind,
    session_context::SessionContext,
};

const MOST_FILES: usize = 20_000;
const MOST_CONFLICTS: usize = 100;

/// A headless session opens no such gate, so nothing but a person ever answers one.
fn by_a_person() -> Unattended {
    Unattended::NeedsPerson { otherwise: Vec::new() }
}

/// The gate for the change of a run whose agent says that it is ready, if there is one to merge.
pub(super) fn plan(current: &SessionContext, summary: &str) -> Option<Plan> {
    let SessionContext { run, session } = current;
    let change = run.change.clone().filter(|it| it.files > 0 && !it.target.is_empty())?;
    let gate = Box::new(merge::gate(change, texts::masked(summary), None));
    (session.attendance() != Attendance::Headless && !run.has_pending_messages())
        .then(|| Plan::Open { gate, unattended: by_a_person(), projects: Vec::new() })
}

impl Agent<'_> {
    pub async fn report_set_up(
        &self,
        current: &SessionContext,
        request: ReportSetUpRequest,
    ) -> Result<()> {
        let SessionContext { run, session } = current;
        let SetUp { step, ended, failure } =
            request.set_up.ok_or_else(|| Error::missing("set_up"))?;
        let [step, failure] = [step, failure].map(|text| texts::masked(&limits::clip(&text, 4000)));
        let key =
            ids::derived("set-up", &[&session.id, &ids::request_id_or_new(&request.request_id)?]);
        if !failure.is_empty() {
            self.outbox.announce(Kind::SetUpFailed, &run.id, &key).await;
        }
        let body = Body::SetUp(SetUp { step, ended, failure });
        self.peers.append(run, vec![event(key, &session.id, body)]).await.map(drop)
    }

    pub async fn record_change(&self, request: RecordChangeRequest) -> Result<()> {
        let RecordChangeRequest { run_id, change, skip, files } = request;
        let change = change.ok_or_else(|| Error::missing("change"))?;
        for name in [&change.id, &change.target] {
            limits::check("the bytes in a name", name, limits::NAME_BYTES)?;
        }
        let (end, count) = (skip as usize + files.len(), change.files as usize);
        if count > MOST_FILES {
            return Err(Error::Limit { name: "the files of a change", limit: MOST_FILES });
        }
        if end > count {
            return Err(Error::Invalid(format!("the change has only {count} files")));
        }
        let run = self.peers.run::<CanAct>(&self.caller, &run_id.as_str().try_into()?).await?;
        // An open card may be about an earlier change.
        let replaces = end == count && run.open_gate_ids.is_empty();
        let store = StoreChangedFilesRequest {
            run_id,
            change_id: change.id.clone(),
            skip,
            files,
            replaces,
        };
        self.peers.session.session().store_changed_files(store).await?;
        if end == count && run.change.as_ref() != Some(&change) {
            let key = ids::derived("change", &[&change.id, &run.last_seq.to_string()]);
            self.peers.append(&run, vec![event(key, "", Body::Change(change))]).await?;
        }
        Ok(())
    }

    pub async fn report_merge(&self, request: ReportMergeRequest) -> Result<ReportMergeResponse> {
        let approved = self.peers.get_gate(&request.gate_id.as_str().try_into()?).await?;
        let current = self.session(approved.session_id()).await?;
        let Some((by, change)) = merge::approver(&approved).zip(approved.change) else {
            return Err(Error::Invalid(format!(
                "no person approved a merge at gate {}",
                approved.id
            )));
        };
        let next = match request.result.ok_or_else(|| Error::missing("result"))? {
            Merged::Commit(commit) => {
                check_commit(&commit)?;
                let review = Body::Review(Review { change: Some(change), commit, by: Some(by) });
                let key = format!("review:{}", approved.id);
                self.peers.append(&current.run, vec![event(key, "", review)]).await?;
                return Ok(ReportMergeResponse::default());
            }
            Merged::Conflict(mut conflict) => {
                check_commit(&conflict.commit)?;
                conflict.paths.truncate(MOST_CONFLICTS);
                let check =
                    |path: &String| limits::check("the bytes in a path", path, limits::PATH_BYTES);
                conflict.paths.iter().try_for_each(check)?;
                merge::conflict_gate(change, conflict)
            }
            Merged::Failure(failure) => merge::gate(change, approved.agent_message, Some(&failure)),
        };
        let (current, id) = (current.running()?, ids::derived("gate", &[&approved.id]));
        let gate = self.open(&current, Gate { id, ..next }, by_a_person()).await?;
        let opened = gate_opened(&current.session.id, &gate.id, &gate.kind, &gate.title);
        let run = self.record_openings(&current, vec![opened]).await?;
        self.peers.supersede_questions(&run).await?;
        Ok(ReportMergeResponse { gate: Some(gate) })
    }
}

/// Refuses what is not the id of a commit.
pub fn check_commit(id: &str) -> Result<()> {
    match [40, 64].contains(&id.len()) && id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        true => Ok(()),
        false => Err(Error::Invalid("a commit's id is 40 or 64 hexadecimal digits".into())),
    }
}
