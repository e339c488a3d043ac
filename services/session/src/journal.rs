//! What events mean: a run is the fold of its journal. Pure.

use byleave_proto::v1::{
    ControlEntry, Event, Run, RunStatus, Session, SessionStart, TurnEnd, Usage, control_entry,
    event::Body,
};

/// The name that an event goes by.
pub fn kind(body: &Body) -> &'static str {
    match body {
        Body::RunStart(_) => "run-start",
        Body::SessionStart(_) => "session-start",
        Body::SessionEnd(_) => "session-end",
        Body::TurnStart(_) => "turn-start",
        Body::TurnEnd(_) => "turn-end",
        Body::GateOpen(_) => "gate-open",
        Body::GateSettle(_) => "gate-settle",
        Body::Bind(_) => "bind",
    }
}

/// The entry that tells a runner of `event`, if it must act on it.
pub fn control_entry(event: &Event) -> Option<ControlEntry> {
    let body = match event.body.as_ref()? {
        Body::Bind(bind) => control_entry::Body::Bind(bind.clone()),
        _ => return None,
    };
    Some(ControlEntry { seq: event.seq, at: event.at, kind: event.kind.clone(), body: Some(body) })
}

/// Folds the next event into `run`.
pub fn apply(run: &mut Run, event: &Event) {
    run.last_seq = event.seq;
    run.updated_at = event.at;
    let session = run.sessions.iter_mut().find(|session| session.id == event.session_id);
    match (&event.body, session) {
        (Some(Body::RunStart(start)), _) => {
            run.owner.clone_from(&start.owner);
            run.topic = start.topic;
            run.bound_project_id.clone_from(&start.bound_project_id);
            run.machine.clone_from(&start.machine);
            run.dir.clone_from(&start.dir);
            run.title.clone_from(&start.title);
            run.created_at = event.at;
        }
        (Some(Body::SessionStart(start)), _) => start_session(run, event, start),
        (Some(Body::SessionEnd(end)), Some(session)) => {
            session.status = end.status;
            session.ended_at = event.at;
            session.turn_gate_id.clear();
        }
        (Some(Body::TurnStart(start)), Some(session)) => {
            session.rounds = 0;
            session.turn_gate_id.clear();
            if run.title.is_empty() {
                run.title.clone_from(&start.title);
            }
        }
        (Some(Body::TurnEnd(end)), Some(session)) => {
            end_turn(session, end);
            add(&mut run.tokens, end.usage);
            run.adapters_used
                .extend(session.adapter.clone().map(|used| (session.stage.clone(), used)));
        }
        (Some(Body::GateOpen(open)), _) => run.open_gate_ids.push(open.gate_id.clone()),
        (Some(Body::GateSettle(settle)), _) => run.open_gate_ids.retain(|id| *id != settle.gate_id),
        (Some(Body::Bind(bind)), _) => {
            run.bound_project_id.clone_from(&bind.project_id);
            run.dir.clone_from(&bind.path);
        }
        (Some(Body::SessionEnd(_) | Body::TurnStart(_) | Body::TurnEnd(_)), None) | (None, _) => {}
    }
    run.tokens.get_or_insert_default();
    run.set_status(status(run));
}

fn start_session(run: &mut Run, event: &Event, start: &SessionStart) {
    let resumed = run.sessions.iter().position(|session| session.id == event.session_id);
    let earlier = resumed.map(|index| run.sessions.remove(index)).unwrap_or_default();
    run.adapters.extend(start.adapters.clone());
    run.adapters_used.extend(start.adapter.clone().map(|used| (start.stage.clone(), used)));
    run.sessions.push(Session {
        id: event.session_id.clone(),
        status: RunStatus::Running.into(),
        stage: start.stage.clone(),
        adapter: start.adapter.clone(),
        host: start.host.clone(),
        host_session_id: start.host_session_id.clone(),
        cwd: start.cwd.clone(),
        attendance: start.attendance,
        driven: start.driven,
        tokens: Some(earlier.tokens.unwrap_or_default()),
        started_at: event.at,
        start_seq: event.seq,
        ..Session::default()
    });
}

fn end_turn(session: &mut Session, end: &TurnEnd) {
    add(&mut session.tokens, end.usage);
    let goes_on = !end.gate_id.is_empty() || end.outcome.as_ref().is_some_and(|told| told.reprompt);
    session.rounds = if goes_on { session.rounds.saturating_add(1) } else { 0 };
    session.turn_gate_id.clone_from(&end.gate_id);
    if !end.model.is_empty() {
        session.observed_model.clone_from(&end.model);
        // Nobody declares the model of a session that a person started; only its host knows.
        if let Some(adapter) = session.adapter.as_mut().filter(|_| !session.driven) {
            adapter.model.clone_from(&end.model);
        }
    }
}

fn status(run: &Run) -> RunStatus {
    if run.sessions.iter().all(|session| session.status() != RunStatus::Running) {
        run.sessions.last().map_or(RunStatus::Running, Session::status)
    } else if run.open_gate_ids.is_empty() {
        RunStatus::Running
    } else {
        RunStatus::Waiting
    }
}

fn add(total: &mut Option<Usage>, turn: Option<Usage>) {
    let (total, turn) = (total.get_or_insert_default(), turn.unwrap_or_default());
    for (sum, more) in [
        (&mut total.input_tokens, turn.input_tokens),
        (&mut total.output_tokens, turn.output_tokens),
        (&mut total.cache_read_tokens, turn.cache_read_tokens),
        (&mut total.cache_creation_tokens, turn.cache_creation_tokens),
    ] {
        *sum = sum.saturating_add(more);
    }
}
