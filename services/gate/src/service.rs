//! The gRPC surface of the gate service.

use std::{slice, time::Duration};

use tonic::{Request, Response};

use byleave_db::Trail;
use byleave_domain::prelude::*;
use byleave_domain::{
    Caller, CanAct, CanAnswer, CanSee, Error, GateId, Permit, Result, RunId, SessionId, limits,
    time,
};
use byleave_proto::v1::{gate_service_server::GateService, *};
use byleave_rpc::Reply;

use crate::{
    answer, dialog,
    projects::{self, Projects},
    store::{CancelScope, Filter, Store},
    watch,
};

/// How long an answer's reply waits for its effects, so that the next command sees them.
const EFFECTS_WAIT: Duration = Duration::from_secs(3);
const REASON_BYTES: usize = 8 << 10;

pub struct Gates {
    pub store: Store,
    pub projects: Projects,
}

impl Gates {
    /// Checks a waiter's right to its gate, and renews the gate's lease.
    async fn begin_wait(&self, caller: Caller, id: String) -> Result<Permit<CanSee, GateId>> {
        let gate = self.store.get::<CanSee>(&caller, &id.try_into()?).await?;
        if gate.state() == GateState::Open {
            // The timers would miss a waiter that comes and goes between two sweeps.
            self.store.renew_leases(slice::from_ref(&gate.id), self.store.0.now().await?).await?;
        }
        gate.into_id()
    }

    async fn answer(&self, caller: &Caller, mut request: AnswerGateRequest) -> Result<Gate> {
        limits::check("the bytes in a reason", &request.reason, REASON_BYTES)?;
        let permit = self.store.get::<CanAnswer>(caller, &request.gate_id.try_into()?).await?;
        let (mut gate, id) = (permit.clone(), permit.into_id()?);
        let picks = self.projects.resolve_pick(&mut gate, &mut request.options).await;
        let options = match picks.and_then(|()| answer::checked_picks(&gate, &request.options)) {
            Err(_) if gate.state() != GateState::Open => return Err(answer::too_late(&gate)),
            picks => picks?,
        };
        answer::check_answerer(&gate, &options, &caller.owner)?;
        answer::check_text(&gate, &options, &request.reason)?;
        answer::check_budget(&gate, &options, &request.reason, caller)?;
        let by = Some(Actor::person(&caller.owner));
        let remember =
            request.remember.map(|asked| answer::checked_remember(&gate, &options, asked));
        let answer = Answer {
            options,
            by,
            reason: request.reason,
            remember: remember.transpose()?,
            ..Answer::default()
        };
        let mut gate = self.store.settle(&id, answer.clone(), gate.options).await?;
        if dialog::remembered(&gate, &answer).is_some() {
            gate = self.store.remember_approval(&id, &answer).await?;
        }
        answer::confirm_winner(&gate, &answer)?;
        watch::applied(&self.store, &id, EFFECTS_WAIT).await
    }
}

#[tonic::async_trait]
impl GateService for Gates {
    type WatchGatesStream = watch::Stream<WatchGatesResponse>;
    type WatchUnappliedStream = watch::Stream<WatchUnappliedResponse>;

    async fn list_gates(&self, request: Request<ListGatesRequest>) -> Reply<ListGatesResponse> {
        let (caller, request) = Caller::of(request)?;
        let filter = Filter {
            run: RunId::optional(request.run_id),
            visibility: caller.visibility(&request.owner)?,
            id_prefix: request.id_prefix,
        };
        let state = if request.include_settled { "" } else { "open" };
        let mut page =
            self.store.list(&filter, state, request.page_size, &request.page_token).await?;
        self.projects.offer(&mut page.items, limits::OFFERED_PROJECTS).await;
        Ok(Response::new(ListGatesResponse { gates: page.items, next_page_token: page.next_token }))
    }

    async fn get_gate(&self, request: Request<GetGateRequest>) -> Reply<GetGateResponse> {
        let (caller, request) = Caller::of(request)?;
        let gate = self.store.get(&caller, &request.gate_id.try_into()?).await?;
        let mut gate = self.store.with_details(gate).await?;
        self.projects.offer(slice::from_mut(&mut gate), projects::SHOWN).await;
        Ok(Response::new(GetGateResponse { gate: Some(gate) }))
    }

    async fn answer_gate(&self, request: Request<AnswerGateRequest>) -> Reply<AnswerGateResponse> {
        let (caller, request) = Caller::of(request)?;
        limits::check("the bytes in a request id", &request.request_id, limits::NAME_BYTES)?;
        let gate = self.answer(&caller, request).await?;
        Ok(Response::new(AnswerGateResponse { warnings: gate.warnings(), gate: Some(gate) }))
    }

    async fn settle_in_dialog(
        &self,
        request: Request<SettleInDialogRequest>,
    ) -> Reply<SettleInDialogResponse> {
        let (caller, request) = Caller::of(request)?;
        let gate = self.store.get::<CanAct>(&caller, &request.gate_id.as_str().try_into()?).await?;
        let answer = dialog::checked(&gate, &request)?;
        let id = gate.into_id()?;
        self.store.settle_in_dialog(&id, answer, request.acted).await?;
        let gate = watch::applied(&self.store, &id, EFFECTS_WAIT).await?;
        Ok(Response::new(SettleInDialogResponse { gate: Some(gate) }))
    }

    async fn hold_gate(&self, request: Request<HoldGateRequest>) -> Reply<HoldGateResponse> {
        let (caller, request) = Caller::of(request)?;
        let id = self.store.get(&caller, &request.gate_id.try_into()?).await?.into_id()?;
        let gate = self.store.hold(&id, &caller.owner).await?;
        if gate.state() != GateState::Open {
            return Err(answer::too_late(&gate).into());
        }
        Ok(Response::new(HoldGateResponse { gate: Some(gate) }))
    }

    async fn watch_gates(
        &self,
        request: Request<WatchGatesRequest>,
    ) -> Reply<Self::WatchGatesStream> {
        let (caller, request) = Caller::of(request)?;
        let filter = Filter {
            run: RunId::optional(request.run_id),
            visibility: caller.visibility(&request.owner)?,
            id_prefix: String::new(),
        };
        let resume_after = (!request.cursor.is_empty())
            .then(|| request.cursor.parse())
            .transpose()
            .map_err(|_| Error::Invalid("`cursor` is not from an earlier watch".into()))?;
        let (store, projects) = (self.store.clone(), self.projects.clone());
        Ok(Response::new(watch::gates(store, projects, filter, resume_after)))
    }

    async fn open_gate(&self, request: Request<OpenGateRequest>) -> Reply<OpenGateResponse> {
        let (_, request) = Caller::of(request)?;
        let gate = self.store.open(request).await?;
        Ok(Response::new(OpenGateResponse { gate: Some(gate) }))
    }

    async fn settle_gate(&self, request: Request<SettleGateRequest>) -> Reply<SettleGateResponse> {
        let (_, mut request) = Caller::of(request)?;
        let all = std::mem::take(&mut request.more).into_iter().chain([request]);
        let answers = all.map(|one| Some((one.gate_id, one.answer?))).collect::<Option<_>>();
        self.store.settle_each(answers.ok_or_else(|| Error::missing("answer"))?).await?;
        Ok(Response::new(SettleGateResponse {}))
    }

    async fn wait_gate(&self, request: Request<WaitGateRequest>) -> Reply<WaitGateResponse> {
        let (caller, WaitGateRequest { gate_id, timeout_seconds }) = Caller::of(request)?;
        // Boxed, so that 10,000 waiters stay small.
        let id = Box::pin(self.begin_wait(caller, gate_id)).await?;
        let gate =
            watch::applied(&self.store, &id, Duration::from_secs(timeout_seconds.into())).await?;
        Ok(Response::new(WaitGateResponse { gate: Some(gate.into()) }))
    }

    async fn cancel_gates(
        &self,
        request: Request<CancelGatesRequest>,
    ) -> Reply<CancelGatesResponse> {
        let (caller, request) = Caller::of(request)?;
        let scope = if let Some(id) = GateId::optional(request.gate_id) {
            CancelScope::Gate(self.store.get(&caller, &id).await?.into_id()?)
        } else if let Some(id) = SessionId::optional(request.session_id) {
            CancelScope::Session(id)
        } else {
            CancelScope::Run(
                RunId::optional(request.run_id).ok_or_else(|| Error::missing("gate_id"))?,
            )
        };
        let gate_ids = self.store.cancel(&scope, &request.reason).await?;
        Ok(Response::new(CancelGatesResponse { gate_ids }))
    }

    async fn watch_unapplied(
        &self,
        request: Request<WatchUnappliedRequest>,
    ) -> Reply<Self::WatchUnappliedStream> {
        let (caller, _) = Caller::of(request)?;
        Ok(Response::new(watch::unapplied(self.store.clone(), caller)))
    }

    async fn read_gate_audit(
        &self,
        request: Request<ReadGateAuditRequest>,
    ) -> Reply<ReadGateAuditResponse> {
        let (_, request) = Caller::of(request)?;
        let page = self.store.0.read_audit(Trail::Gate, request.query).await?;
        Ok(Response::new(ReadGateAuditResponse { page: Some(page) }))
    }

    async fn forget_gates(
        &self,
        request: Request<ForgetGatesRequest>,
    ) -> Reply<ForgetGatesResponse> {
        let (caller, request) = Caller::of(request)?;
        if let Some(run_id) = RunId::optional(request.run_id) {
            self.store.forget_run(&run_id).await?;
        }
        Ok(Response::new(ForgetGatesResponse {
            evidence: self
                .store
                .forget_evidence(&caller, time::micros(request.evidence_before))
                .await?,
        }))
    }

    async fn mark_applied(
        &self,
        request: Request<MarkAppliedRequest>,
    ) -> Reply<MarkAppliedResponse> {
        let (_, request) = Caller::of(request)?;
        let outcome = request.outcome.ok_or_else(|| Error::missing("outcome"))?;
        self.store.mark_applied(&request.gate_id.try_into()?, outcome, request.answer).await?;
        Ok(Response::new(MarkAppliedResponse {}))
    }
}
