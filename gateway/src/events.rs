//! Builds the events that the gateway appends to a run's journal.

use byleave_domain::limits;
use byleave_proto::v1::{event::Body, *};

/// An event that a journal takes once, however often it is appended under `key`.
pub fn event(key: String, session_id: &str, body: Body) -> Event {
    Event { key, session_id: session_id.to_owned(), body: Some(body), ..Event::default() }
}

/// The event of a gate's opening.
pub fn gate_opened(session_id: &str, gate_id: &str, kind: &str, title: &str) -> Event {
    let open =
        GateOpen { gate_id: gate_id.to_owned(), kind: kind.to_owned(), title: title.to_owned() };
    event(format!("gate-open:{gate_id}"), session_id, Body::GateOpen(open))
}

/// The event of a session's end. Only the first is recorded.
pub fn session_ended(
    session: &Session,
    status: RunStatus,
    reason: &str,
    usage: Option<Usage>,
) -> Event {
    let end = SessionEnd {
        status: status.into(),
        reason: limits::clip(reason, 1000).into_owned(),
        usage,
    };
    event(session_end_key(session), &session.id, Body::SessionEnd(end))
}

/// The key of that event.
pub fn session_end_key(session: &Session) -> String {
    format!("session-end:{}:{}", session.id, session.start_seq)
}
