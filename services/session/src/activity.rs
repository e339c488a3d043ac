//! Whether a run is working, waiting or idle, and since when. Pure.

use byleave_domain::prelude::*;
use byleave_domain::time::{self, Micros};
use byleave_proto::v1::{Activity, Event, Outcome, Run, RunStatus, Session, event::Body};

/// Follows `event`, once the rest of the fold has.
pub fn apply(run: &mut Run, event: &Event) {
    let session = run.sessions.iter_mut().find(|session| session.id == event.session_id);
    if let Some((session, body)) = session.zip(event.body.as_ref()) {
        session.in_turn = is_in_turn(session, body) && session.status() == RunStatus::Running;
        run.active_at = event.at;
    }
    let restarts = matches!(
        event.body,
        Some(Body::TurnStart(_) | Body::SessionStart(_) | Body::SessionEnd(_))
    );
    if update(run) || (restarts && run.activity() != Activity::Waiting) {
        run.activity_since = event.at;
    }
}

/// Follows a tool call. A host may go on with no prompt, as after the answer to a question.
pub fn note_call(run: &mut Run, session_id: &str, now: Micros) {
    let session = run.sessions.iter_mut().find(|session| session.id == session_id);
    if let Some(session) = session.filter(|session| session.status() == RunStatus::Running) {
        session.in_turn = true;
        run.active_at = Some(time::timestamp(now));
        if update(run) {
            run.activity_since = run.active_at;
        }
    }
}

/// Completes a run that is being read. One that an earlier release stored has no activity yet.
pub fn present(run: &mut Run, silent_seconds: u32, now: Micros) {
    if update(run) {
        run.activity_since = run.updated_at;
    }
    let silent_at = time::after(time::micros(run.active_at), silent_seconds);
    run.silent = run.activity() == Activity::Working && silent_at.is_some_and(|at| at <= now);
}

fn is_in_turn(session: &Session, body: &Body) -> bool {
    let goes_on = |outcome: &Option<Outcome>| outcome.as_ref().is_some_and(|it| it.reprompt);
    match body {
        // A runner starts with a prompt. A person's host waits for one.
        Body::SessionStart(start) => start.driven,
        Body::TurnStart(_) => true,
        Body::TurnEnd(end) => goes_on(&end.outcome),
        // Without a runner, the answer may have to wait for the person's next prompt.
        Body::GateSettle(settle) if session.driven && settle.gate_id == session.turn_gate_id => {
            goes_on(&settle.outcome)
        }
        _ => session.in_turn,
    }
}

/// Sets the activity, and says whether it changed.
fn update(run: &mut Run) -> bool {
    let activity = if run.status() == RunStatus::Waiting {
        Activity::Waiting
    } else if run.running_sessions().any(|session| session.in_turn) {
        Activity::Working
    } else {
        Activity::Idle
    };
    std::mem::replace(&mut run.activity, activity.into()) != run.activity
}
