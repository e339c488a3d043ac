//! What the two bind blocks share.

use byleave_proto::v1::{Answer, Bind, Gate, Outcome, OutcomeKind, Project, Run, event::Body};
use byleave_runtime::Result;

use super::{Effects, Plan, answerer, outcome};
use crate::{
    agent::quoted,
    peers::{Peers, event},
};

pub const DECLINE: &str = "decline";

/// What to tell a run that has a project and asks for one.
pub fn already_bound(run: &Run) -> Option<Plan> {
    (!run.bound_project_id.is_empty()).then(|| {
        let message = format!(
            "There is nothing to bind to: this run already has the project {} at {}. Go on there.",
            run.bound_project_id,
            quoted(&run.dir)
        );
        Plan::Tell(outcome(OutcomeKind::NothingToBindTo, message))
    })
}

pub fn declined(answer: &Answer) -> Effects {
    let message = format!(
        "Your request for a project was declined by {}. Nothing was registered, and this run \
         still has no project. Go on without one.",
        answerer(answer)
    );
    outcome(OutcomeKind::Declined, message).into()
}

/// Binds the gate's run to `project` at `path`. `how` is the first sentence that the agent reads.
pub async fn bind(
    peers: &Peers,
    gate: &Gate,
    (project, path): (&Project, &str),
    kind: OutcomeKind,
    how: String,
) -> Result<Effects> {
    peers.touch_project(&project.id).await?;
    let message = format!(
        "{how} This run is now bound to the project {} (id {}) at {}. Its rules apply from here \
         on; go on with the work in that directory.",
        quoted(&project.name),
        project.id,
        quoted(path)
    );
    let by = gate.answer.as_ref().and_then(|answer| answer.by.clone());
    let bind = Bind { project_id: project.id.clone(), path: path.to_owned(), by };
    Ok(Effects {
        outcome: Outcome { project_id: project.id.clone(), ..outcome(kind, message) },
        events: vec![event(format!("bind:{}", gate.id), gate.session_id(), Body::Bind(bind))],
    })
}
