//! The gRPC surface of the gate service.

use std::{slice, time::Duration};

use tonic::{Request, Response};

use byleave_domain::prelude::*;
use byleave_domain::{Caller, Error, Result, limits, time};
use byleave_proto::v1::{gate_service_server::GateService, *};
use byleave_rpc::Reply;

use crate::{
    answer,
    projects::{self, Projects},
    store::{Filter, Store},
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
    /// Renews a waiter's lease, and gives it its gate unless it has to wait for that.
    async fn without_waiting(
        &self,
        caller: Caller,
        request: &WaitGateRequest,
    ) -> Result<Option<Gate>> {
        let mut gate = self.visible(&caller, &request.gate_id).await?;
        if gate.state() == GateState::Open {
            // The timers would miss a waiter that comes and goes between two sweeps.
            self.store.renew_leases(slice::from_ref(&gate.id), self.store.0.now().await?).await?;
        }
        if request.timeout_seconds == 0 {
            self.projects.offer(slice::from_mut(&mut gate), projects::LISTED).await;
        }
        Ok((request.timeout_seconds == 0 || gate.state() == GateState::Applied).then_some(gate))
    }

    /// Someone else's gate reads as missing, so that an id gives nothing away.
    async fn visible(&self, caller: &Caller, id: &str) -> Result<Gate> {
        let gate = self.store.get(id).await?;
        if caller
            .may_see(gate.owner(), gate.stamp.as_ref().map_or("", |stamp| &stamp.bound_project_id))
        {
            Ok(gate)
        } else {
            Err(Error::not_found("gate", id))
        }
    }

    async fn answer(&self, caller: &Caller, mut request: AnswerGateRequest) -> Result<Gate> {
        limits::check("the bytes in a reason", &request.reason, REASON_BYTES)?;
        let mut gate = self.visible(caller, &request.gate_id).await?;
        let picks = self.projects.admit(&mut gate, &mut request.options).await;
        let options = match picks.and_then(|()| answer::checked_picks(&gate, &request.options)) {
            Err(_) if gate.state() != GateState::Open => return Err(answer::too_late(&gate)),
            picks => picks?,
        };
        answer::check_answerer(&gate, &options, &caller.owner)?;
        let by = Some(Actor::person(&caller.owner));
        let remember = request.remember.map(|wish| answer::checked_remember(&gate, &options, wish));
        let answer = Answer {
            options,
            by,
            reason: request.reason,
            remember: remember.transpose()?,
            at: None,
        };
        let gate = self.store.settle(&gate.id, answer.clone(), gate.options).await?;
        answer::confirm_winner(&gate, &answer)?;
        watch::applied(&self.store, &gate.id, EFFECTS_WAIT).await
    }
}

#[tonic::async_trait]
impl GateService for Gates {
    type WatchGatesStream = watch::Stream<WatchGatesResponse>;
    type WatchUnappliedStream = watch::Stream<WatchUnappliedResponse>;

    async fn list_gates(&self, request: Request<ListGatesRequest>) -> Reply<ListGatesResponse> {
        let (caller, request) = Caller::of(request)?;
        let filter = Filter {
            run_id: request.run_id,
            visibility: caller.visibility(&request.owner)?,
            id_prefix: request.id_prefix,
        };
        let state = if request.include_settled { "" } else { "open" };
        let mut page =
            self.store.list(&filter, state, request.page_size, &request.page_token).await?;
        self.projects.offer(&mut page.items, projects::LISTED).await;
        Ok(Response::new(ListGatesResponse { gates: page.items, next_page_token: page.next_token }))
    }

    async fn get_gate(&self, request: Request<GetGateRequest>) -> Reply<GetGateResponse> {
        let (caller, request) = Caller::of(request)?;
        let mut gate =
            self.store.with_details(self.visible(&caller, &request.gate_id).await?).await?;
        self.projects.offer(slice::from_mut(&mut gate), projects::SHOWN).await;
        Ok(Response::new(GetGateResponse { gate: Some(gate) }))
    }

    async fn answer_gate(&self, request: Request<AnswerGateRequest>) -> Reply<AnswerGateResponse> {
        let (caller, request) = Caller::of(request)?;
        limits::check("the bytes in a request id", &request.request_id, limits::NAME_BYTES)?;
        let gate = self.answer(&caller, request).await?;
        Ok(Response::new(AnswerGateResponse { warnings: gate.warnings(), gate: Some(gate) }))
    }

    async fn hold_gate(&self, request: Request<HoldGateRequest>) -> Reply<HoldGateResponse> {
        let (caller, request) = Caller::of(request)?;
        self.visible(&caller, &request.gate_id).await?;
        let gate = self.store.hold(&request.gate_id, &caller.owner).await?;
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
            run_id: request.run_id,
            visibility: caller.visibility(&request.owner)?,
            ..Filter::all()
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
        let mut gate = self.store.open(request).await?;
        self.projects.offer(slice::from_mut(&mut gate), projects::LISTED).await;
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
        let (caller, request) = Caller::of(request)?;
        // Boxed, so that thousands of waiters do not each hold room for it.
        if let Some(gate) = Box::pin(self.without_waiting(caller, &request)).await? {
            return Ok(Response::new(WaitGateResponse { gate: Some(gate.into()) }));
        }
        let timeout = Duration::from_secs(request.timeout_seconds.into());
        let gate = watch::applied(&self.store, &request.gate_id, timeout).await?;
        Ok(Response::new(WaitGateResponse { gate: Some(gate.into()) }))
    }

    async fn cancel_gates(
        &self,
        request: Request<CancelGatesRequest>,
    ) -> Reply<CancelGatesResponse> {
        let (caller, request) = Caller::of(request)?;
        if !request.gate_id.is_empty() {
            self.visible(&caller, &request.gate_id).await?;
        }
        Ok(Response::new(CancelGatesResponse { gate_ids: self.store.cancel(&request).await? }))
    }

    async fn watch_unapplied(
        &self,
        request: Request<WatchUnappliedRequest>,
    ) -> Reply<Self::WatchUnappliedStream> {
        Caller::of(request)?;
        Ok(Response::new(watch::unapplied(self.store.clone())))
    }

    async fn forget_gates(
        &self,
        request: Request<ForgetGatesRequest>,
    ) -> Reply<ForgetGatesResponse> {
        let (_, request) = Caller::of(request)?;
        if !request.run_id.is_empty() {
            self.store.forget_run(&request.run_id).await?;
        }
        Ok(Response::new(ForgetGatesResponse {
            evidence: self.store.forget_evidence(time::micros(request.evidence_before)).await?,
        }))
    }

    async fn mark_applied(
        &self,
        request: Request<MarkAppliedRequest>,
    ) -> Reply<MarkAppliedResponse> {
        let (_, request) = Caller::of(request)?;
        let outcome = request.outcome.ok_or_else(|| Error::missing("outcome"))?;
        self.store.mark_applied(&request.gate_id, outcome).await?;
        Ok(Response::new(MarkAppliedResponse {}))
    }
}
