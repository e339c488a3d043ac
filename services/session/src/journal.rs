//! What events mean: a run is the fold of its journal, but for what `usage` counts. Pure.

use byleave_domain::prelude::*;
use byleave_domain::{MERGE, MERGE_CONFLICT};
use byleave_proto::v1::{
    ControlEntry, Event, Install, OutcomeKind, ProjectRoot, Run, RunStatus, Session, SessionStart,
    TurnEnd, control_entry, event::Body,
};

use crate::{activity, budgets::meter};

/// The value of an event's `kind`.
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
        Body::Moved(_) => "moved",
        Body::MoveFailed(_) => "move-failed",
        Body::Message(_) => "message",
        Body::Stop(_) => "stop",
        Body::Heard(_) => "heard",
        Body::View(_) => "view",
        Body::SessionName(_) => "session-name",
        Body::ReadyForMerge(_) => "ready-for-merge",
        Body::Conversation(_) => "conversation",
        Body::Observed(_) => "observed",
        Body::SetUp(_) => "set-up",
        Body::Change(_) => "change",
        Body::Review(_) => "review",
        Body::BudgetWarning(_) => "budget-warning",
        Body::BudgetRaise(_) => "budget-raise",
        Body::BudgetPause(_) => "budget-pause",
    }
}

/// The entry that tells a runner of `event`, if it must act on it.
pub fn control_entry(event: &Event) -> Option<ControlEntry> {
    let body = match event.body.as_ref()? {
        Body::Bind(bind) => control_entry::Body::Bind(bind.clone()),
        Body::Message(message) => control_entry::Body::Message(message.clone()),
        Body::Stop(stop) => control_entry::Body::Stop(stop.clone()),
        Body::BudgetPause(pause) => control_entry::Body::BudgetPause(pause.clone()),
        _ => return None,
    };
    Some(ControlEntry { seq: event.seq, at: event.at, kind: event.kind.clone(), body: Some(body) })
}

/// Whether `event` is a gate's bind of a run that has a project. Only a person may rebind.
pub fn is_stale_bind(run: &Run, event: &Event) -> bool {
    matches!(&event.body, Some(Body::Bind(bind)) if !bind.by_hand)
        && !run.bound_project_id.is_empty()
}

/// Folds the next event into `run`.
pub fn apply(run: &mut Run, event: &Event) {
    run.last_seq = event.seq;
    run.updated_at = event.at;
    if let Some(body) = &event.body {
        if let Some(session) =
            run.sessions.iter_mut().find(|session| session.id == event.session_id)
        {
            apply_to_session(session, event, body);
        }
        apply_to_run(run, event, body);
    }
    run.tokens.get_or_insert_default();
    run.set_status(status(run));
    activity::apply(run, event);
}

fn apply_to_session(session: &mut Session, event: &Event, body: &Body) {
    match body {
        Body::SessionEnd(end) => {
            session.status = end.status;
            session.ended_at = event.at;
            session.turn_gate_id.clear();
            session.turn_option_ids.clear();
        }
        Body::TurnStart(_) => {
            session.rounds = 0;
            session.turn_gate_id.clear();
            session.turn_option_ids.clear();
        }
        Body::TurnEnd(end) => end_turn(session, end),
        Body::Heard(_) => session.rounds = 0,
        // A merge that failed asks again between the same two turns.
        Body::GateOpen(open) if [MERGE, MERGE_CONFLICT].contains(&open.kind.as_str()) => {
            session.turn_gate_id.clone_from(&open.gate_id);
        }
        Body::Moved(moved) => session.cwd.clone_from(&moved.path),
        Body::Conversation(named) => {
            session.host_session_id.clone_from(&named.host_session_id);
            session.transcript.clone_from(&named.transcript);
            session.conversation_dir.clone_from(&named.dir);
        }
        Body::Observed(install) => {
            session.observed = Some(install.clone());
            session.account_differs = differ(session.declared.as_ref(), Some(install));
        }
        _ => {}
    }
}

fn apply_to_run(run: &mut Run, event: &Event, body: &Body) {
    match body {
        Body::RunStart(start) => {
            run.owner.clone_from(&start.owner);
            (run.topic, run.scratch) = (start.topic, start.scratch);
            run.bound_project_id.clone_from(&start.bound_project_id);
            run.project_name.clone_from(&start.project_name);
            run.machine.clone_from(&start.machine);
            run.dir.clone_from(&start.dir);
            run.first_dir.clone_from(&start.dir);
            run.title.clone_from(&start.title);
            run.repository.clone_from(&start.repository);
            run.inherited.clone_from(&start.inherited);
            run.worktree_facts.clone_from(&start.worktree_facts);
            run.created_at = event.at;
            if start.wants_worktree {
                run.move_to.clone_from(&start.dir);
            }
        }
        Body::SessionStart(start) => start_session(run, event, start),
        Body::TurnStart(start) => {
            (run.ready_for_merge, run.review) = (false, None);
            if run.title.is_empty() {
                run.title.clone_from(&start.title);
            }
        }
        Body::TurnEnd(_) => {
            let session = run.session(&event.session_id);
            let used =
                session.and_then(|session| Some((session.stage.clone(), session.adapter.clone()?)));
            run.adapters_used.extend(used);
        }
        Body::GateOpen(open) => run.open_gate_ids.push(open.gate_id.clone()),
        Body::GateSettle(settle) => {
            run.open_gate_ids.retain(|id| *id != settle.gate_id);
            run.ready_for_merge &= settle.outcome.as_ref().is_none_or(|outcome| !outcome.reprompt);
        }
        Body::BudgetWarning(warning) => {
            let own = warning.budget.iter().filter(|budget| !meter::is_shared(budget));
            run.warned_budgets.extend(own.map(meter::key_in_run));
        }
        Body::BudgetRaise(raise) => {
            if let Some(shown) = raise.budget.clone().filter(|budget| !meter::is_shared(budget)) {
                let mut budget = meter::in_run(shown, run);
                meter::raise(&mut budget, raise);
                run.budget_raises.insert(meter::key_in_run(&budget), budget.raised_to);
            }
        }
        Body::BudgetPause(_) => {}
        Body::SetUp(step) => run.set_up = Some(step.clone()),
        Body::Change(change) => {
            run.review
                .take_if(|it| it.change.as_ref().is_none_or(|earlier| earlier.id != change.id));
            run.change = Some(change.clone());
        }
        Body::Review(review) => (run.review, run.ready_for_merge) = (Some(review.clone()), false),
        Body::Bind(bind) => {
            let project_id = std::mem::replace(&mut run.bound_project_id, bind.project_id.clone());
            if bind.drops_earlier {
                run.inherited.clear();
            } else if !project_id.is_empty() {
                inherit(run, &[ProjectRoot { project_id, dir: run.dir.clone() }]);
            }
            inherit(run, &bind.inherited);
            run.project_name.clone_from(&bind.project_name);
            run.required_accounts.clone_from(&bind.required_accounts);
            run.dir.clone_from(&bind.path);
            run.move_to =
                if run.rehomes() && !bind.stays { bind.path.clone() } else { String::new() };
            if bind.by_hand {
                run.mail_seq = event.seq;
            }
        }
        Body::Moved(moved) => {
            run.dir.clone_from(&moved.path);
            run.move_to.clear();
            inherit(run, &moved.inherited);
            run.worktrees.retain(|known| known.worktree != moved.worktree);
            run.worktrees.extend(Some(moved.clone()).filter(|moved| !moved.worktree.is_empty()));
        }
        // A run that could not get its worktree must not fall back on the main checkout.
        Body::MoveFailed(_) => {
            run.dir = run
                .session(&event.session_id)
                .map(|session| session.cwd.clone())
                .unwrap_or_default();
        }
        Body::Message(_) => (run.mail_seq, run.ready_for_merge) = (event.seq, false),
        Body::Heard(delivered) => run.heard_seq = run.heard_seq.max(delivered.last_seq),
        Body::SessionName(named) => run.name.clone_from(&named.name),
        Body::ReadyForMerge(_) => run.ready_for_merge = true,
        Body::SessionEnd(_)
        | Body::Stop(_)
        | Body::View(_)
        | Body::Conversation(_)
        | Body::Observed(_) => {}
    }
}

/// Adds projects whose denies hold for the run, each at its newest directory.
fn inherit(run: &mut Run, roots: &[ProjectRoot]) {
    run.inherited.retain(|known| roots.iter().all(|root| root.project_id != known.project_id));
    run.inherited.extend_from_slice(roots);
    run.inherited.retain(|known| known.project_id != run.bound_project_id);
}

fn start_session(run: &mut Run, event: &Event, start: &SessionStart) {
    let resumed = run.sessions.iter().position(|session| session.id == event.session_id);
    let earlier = resumed.map(|index| run.sessions.remove(index)).unwrap_or_default();
    run.adapters.extend(start.adapters.clone());
    inherit(run, &start.inherited);
    run.required_accounts.clone_from(&start.required_accounts);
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
        rehomes: start.rehomes,
        deadline_seconds: start.deadline_seconds,
        declared: start.declared.clone(),
        observed: start.observed.clone(),
        account_differs: differ(start.declared.as_ref(), start.observed.as_ref()),
        tokens: Some(earlier.tokens.unwrap_or_default()),
        cost_micros: earlier.cost_micros,
        unpriced_tokens: earlier.unpriced_tokens,
        priced_tokens: earlier.priced_tokens,
        report_digest: earlier.report_digest,
        started_at: event.at,
        start_seq: event.seq,
        process: start.process.clone(),
        ..Session::default()
    });
}

/// A wrapper script may pick an account where none was declared.
fn differ(declared: Option<&Install>, observed: Option<&Install>) -> bool {
    declared.zip(observed).is_some_and(|(declared, observed)| {
        !declared.account.is_empty() && declared.account != observed.account
    })
}

fn end_turn(session: &mut Session, end: &TurnEnd) {
    let continues = !end.gate_id.is_empty()
        || end
            .outcome
            .as_ref()
            .is_some_and(|outcome| outcome.reprompt && outcome.kind() != OutcomeKind::Message);
    session.rounds = if continues { session.rounds.saturating_add(1) } else { 0 };
    session.turn_gate_id.clone_from(&end.gate_id);
    session.turn_option_ids.clone_from(&end.option_ids);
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
