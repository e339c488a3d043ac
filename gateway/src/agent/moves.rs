//! A runner's report that it has moved its agent into the run's project.

use byleave_domain::prelude::*;
use byleave_domain::{Error, Result, ids, limits};
use byleave_proto::v1::{event::Body, *};

use super::Agent;
use crate::quote::quoted;
use crate::{events::event, session_context::SessionContext};

impl Agent<'_> {
    pub async fn record_move(
        &self,
        current: &SessionContext,
        request: RecordMoveRequest,
    ) -> Result<RecordMoveResponse> {
        let SessionContext { run, session } = current;
        let (body, message) = match request.moved {
            Some(mut moved) => {
                limits::check("the bytes in a branch", &moved.branch, limits::NAME_BYTES)?;
                limits::check("the bytes in a path", &moved.worktree, limits::PATH_BYTES)?;
                // The directory is about to count as inside, so the runner's report is verified.
                let found = self.peers.locate(run.machine_id(), &moved.path, request.facts).await?;
                if found.need_facts.is_some() {
                    return Ok(RecordMoveResponse {
                        need_facts: found.need_facts,
                        ..Default::default()
                    });
                }
                if found.project.is_none_or(|project| project.id != run.bound_project_id) {
                    return Err(Error::Conflict(format!(
                        "{} is not in the run's project",
                        found.path
                    )));
                }
                (moved.path, moved.inherited) = (found.path, found.inherited);
                // A run that starts in a worktree has left nothing behind.
                let from = if run.topic { &session.cwd } else { &moved.path };
                let message = arrival(&moved, from);
                (Body::Moved(moved), message)
            }
            None => {
                let reason = limits::clip(&request.failure, 1000).into_owned();
                let message = format!(
                    "This run could not be moved into the project: {}. You are still in {}. Leave \
                     the project's own checkout alone; the move is tried again before your next turn.",
                    quoted(&reason),
                    quoted(&session.cwd),
                );
                (Body::MoveFailed(MoveFailed { reason }), message)
            }
        };
        let key =
            ids::derived("move", &[&session.id, &ids::request_id_or_new(&request.request_id)?]);
        let run = self.peers.append(run, vec![event(key, &session.id, body)]).await?;
        Ok(RecordMoveResponse { run: Some(run), message, need_facts: None })
    }
}

fn arrival(moved: &Moved, from: &str) -> String {
    let mut message = format!("You now work in {}", quoted(&moved.path));
    if !moved.worktree.is_empty() {
        message +=
            &format!(", this run's own git worktree, on the branch {}", quoted(&moved.branch));
    }
    if from != moved.path {
        message += &format!(". Any files that you left in {} are still there", quoted(from));
    }
    message + "."
}
