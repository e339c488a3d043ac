//! The session that an agent's request belongs to.

use byleave_domain::prelude::*;
use byleave_domain::{Caller, CanAct, Error, GateId, Permit, Result};
use byleave_proto::v1::{Run, RunStatus, Session, Stamp};

/// A session with its run, read once for each request.
pub struct SessionContext {
    pub run: Permit<CanAct, Run>,
    pub session: Session,
}

impl SessionContext {
    /// A session of `run`, if `caller` may act as its agent.
    pub fn of(caller: &Caller, run: Run, session_id: &str) -> Result<Self> {
        let run: Permit<CanAct, Run> = caller.permit(run)?;
        let session = run.session(session_id).cloned();
        Ok(Self { session: session.ok_or_else(|| Error::not_found("session", session_id))?, run })
    }

    /// The gate that the session's last turn ended on.
    pub fn turn_gate(&self) -> Option<GateId> {
        GateId::optional(&self.session.turn_gate_id)
    }

    pub fn has_ended(&self) -> bool {
        self.session.status() != RunStatus::Running
    }

    /// Refuses a session that has ended.
    pub fn running(self) -> Result<Self> {
        if self.has_ended() { Err(Error::SessionEnded(self.session.id)) } else { Ok(self) }
    }

    /// What goes on each of the session's decisions and gates.
    pub fn stamp(&self) -> Stamp {
        Stamp {
            run_id: self.run.id.clone(),
            session_id: self.session.id.clone(),
            owner: self.run.owner.clone(),
            bound_project_id: self.run.bound_project_id.clone(),
            adapter: self.session.adapter.clone(),
            stage: self.session.stage.clone(),
            account: self.session.account().to_owned(),
        }
    }
}
