//! What a person does to a run from outside: stop it, write to its agent, bind it, or settle its change.

use byleave_domain::prelude::*;
use byleave_domain::{Caller, CanSteer, CanStop, Error, Permit, Result, ids, limits};
use byleave_proto::v1::{event::Body, *};

use crate::{
    accounts,
    events::{event, session_ended},
    kinds,
    peers::Peers,
};

const MESSAGE_BYTES: usize = 64 << 10;

/// The context of one request, in which the services act for the person.
pub struct Control {
    peers: Peers,
    caller: Caller,
    by: Actor,
}

impl Control {
    pub fn new(peers: &Peers, caller: &Caller) -> Self {
        Self {
            peers: peers.acting_for(caller),
            caller: caller.clone(),
            by: Actor::person(&caller.owner),
        }
    }

    pub async fn stop(&self, request: StopRunRequest) -> Result<Run> {
        let run = self.peers.run::<CanStop>(&self.caller, &request.run_id.try_into()?).await?;
        let mut stopped = None;
        let reason = limits::clip(request.reason.trim(), 500).into_owned();
        let why =
            format!("stopped by {}{}{reason}", self.by, if reason.is_empty() { "" } else { ": " });
        // Sessions end first, so that no agent takes its cancelled gate as permission to continue.
        if let Some(latest) = run.running_sessions().last() {
            let stop = Body::Stop(Stop { by: Some(self.by.clone()), reason });
            let mut events = vec![event(format!("stop:{}", latest.start_seq), "", stop)];
            events.extend(
                run.running_sessions()
                    .map(|session| session_ended(session, RunStatus::Stopped, &why, None)),
            );
            stopped = Some(self.peers.append(&run, events).await?);
        }
        self.peers.cancel_gates_of(&run, &format!("the run was {why}")).await?;
        Ok(stopped.unwrap_or_else(|| run.into_inner()))
    }

    pub async fn send(&self, request: SendMessageRequest) -> Result<Run> {
        limits::check("the bytes in a message to an agent", &request.text, MESSAGE_BYTES)?;
        if request.text.trim().is_empty() {
            return Err(Error::missing("text"));
        }
        let run = self.peers.run::<CanSteer>(&self.caller, &request.run_id.try_into()?).await?;
        let message = Body::Message(UserMessage { text: request.text, by: Some(self.by.clone()) });
        let run = self.record(&run, "message", &request.request_id, message).await?;
        self.peers.supersede_questions(&run).await?;
        Ok(run)
    }

    pub async fn record_review(&self, request: RecordReviewRequest) -> Result<Run> {
        let run_id = request.run_id.try_into()?;
        let run = self.peers.run::<CanSteer>(&self.caller, &run_id).await?;
        let review = request.review.ok_or_else(|| Error::missing("review"))?;
        let change = run.change.clone().filter(|_| run.change == review.change);
        let change =
            change.ok_or_else(|| Error::Conflict("that is not the run's change".into()))?;
        if !review.commit.is_empty() {
            crate::agent::check_commit(&review.commit)?;
        }
        let (by, word) = (Some(self.by.clone()), review.word());
        let key = ids::derived("review", &[&change.id, &review.commit, &run.heard_seq.to_string()]);
        let mut events = vec![event(key, "", Body::Review(Review { by: by.clone(), ..review }))];
        let why = format!("its change was {word}");
        if let Some(latest) = run.running_sessions().last() {
            let stop = Body::Stop(Stop { by, reason: why.clone() });
            events.push(event(format!("stop:{}", latest.start_seq), "", stop));
        }
        events.extend(
            run.running_sessions().map(|it| session_ended(it, RunStatus::Finished, "", None)),
        );
        let finished = self.peers.append(&run, events).await?;
        self.peers.cancel_gates_of(&self.caller.permit(run.into_inner())?, &why).await?;
        Ok(finished)
    }

    pub async fn bind(&self, request: BindRunRequest) -> Result<Run> {
        let run = self.peers.run::<CanSteer>(&self.caller, &request.run_id.try_into()?).await?;
        let project = self.peers.project(&request.project).await?;
        let checkout = kinds::checkout_on(&project, run.machine_id())?;
        let (path, inherited) = kinds::place_in(&self.peers, &run, &project, checkout).await?;
        if run.bound_project_id == project.id && run.move_to.is_empty() {
            return Ok(run.into_inner());
        }
        self.check_budgets_allow_move(&run, &project)?;
        accounts::check_run(&project.id, &project.required_accounts, &run)?;
        self.peers.touch_project(&project).await?;
        let Project { id: project_id, name: project_name, required_accounts, .. } = project;
        let bind = Bind {
            project_id,
            project_name,
            path,
            by: Some(self.by.clone()),
            by_hand: true,
            stays: false,
            required_accounts,
            inherited,
            drops_earlier: self.caller.role == Role::Admin,
        };
        let run = self.record(&run, "bind", &request.request_id, Body::Bind(bind)).await?;
        self.peers.supersede_questions(&run).await?;
        Ok(run)
    }

    /// Only an admin takes a run out from under an admin's budget that is nearly used up.
    fn check_budgets_allow_move(&self, run: &Run, to: &Project) -> Result<()> {
        let is_left = |budget: &&Budget| ![to.id.as_str(), ""].contains(&&*budget.project_id);
        match run.budgets.iter().filter(is_left).find(|it| it.by_admin && it.is_low()) {
            Some(budget) if self.caller.role != Role::Admin => Err(Error::Forbidden(format!(
                "{}; ask an admin to raise it, or to move the run",
                budget.sentence(run.project_label())
            ))),
            _ => Ok(()),
        }
    }

    async fn record(
        &self,
        run: &Permit<CanSteer, Run>,
        what: &str,
        request_id: &str,
        body: Body,
    ) -> Result<Run> {
        let key = ids::derived(what, &[&self.by.name, &ids::request_id_or_new(request_id)?]);
        self.peers.append(run, vec![event(key, "", body)]).await
    }
}
