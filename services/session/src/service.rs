//! The gRPC surface of the session service.

use tokio::sync::Mutex;
use tonic::{Request, Response};

use byleave_domain::prelude::*;
use byleave_domain::{Caller, Error, LeaseGrace, Result, time};
use byleave_proto::v1::{session_service_server::SessionService, *};
use byleave_rpc::Reply;

use crate::{store::Store, usage};

pub struct Sessions {
    store: Store,
    grace: Mutex<LeaseGrace>,
}

impl Sessions {
    pub fn new(store: Store) -> Self {
        Self { store, grace: Mutex::default() }
    }

    /// Someone else's run reads as missing, so that an id gives nothing away.
    async fn visible_run(&self, caller: &Caller, id: &str) -> Result<Run> {
        let run = self
            .store
            .run(id)
            .await?
            .filter(|run| caller.may_see(&run.owner, &run.bound_project_id));
        run.ok_or_else(|| Error::not_found("run", id))
    }
}

#[tonic::async_trait]
impl SessionService for Sessions {
    async fn get_run(&self, request: Request<GetRunRequest>) -> Reply<GetRunResponse> {
        let (caller, GetRunRequest { run_id, session_id }) = Caller::of(request)?;
        let run = if session_id.is_empty() {
            self.visible_run(&caller, &run_id).await?
        } else {
            let run = self.store.run_of_session(&session_id).await?;
            run.filter(|run| caller.may_see(&run.owner, &run.bound_project_id))
                .ok_or_else(|| Error::not_found("session", &session_id))?
        };
        Ok(Response::new(GetRunResponse { run: Some(run) }))
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        let (caller, request) = Caller::of(request)?;
        let page = self.store.list(&caller.visibility(&request.owner)?, &request).await?;
        Ok(Response::new(ListRunsResponse { runs: page.items, next_page_token: page.next_token }))
    }

    async fn list_events(&self, request: Request<ListEventsRequest>) -> Reply<ListEventsResponse> {
        let (caller, request) = Caller::of(request)?;
        self.visible_run(&caller, &request.run_id).await?;
        Ok(Response::new(ListEventsResponse { events: self.store.events(&request).await? }))
    }

    async fn list_control_entries(
        &self,
        request: Request<ListControlEntriesRequest>,
    ) -> Reply<ListControlEntriesResponse> {
        let (caller, request) = Caller::of(request)?;
        self.visible_run(&caller, &request.run_id).await?;
        let entries = self.store.control_entries(&request).await?;
        Ok(Response::new(ListControlEntriesResponse { entries }))
    }

    async fn list_usage(&self, request: Request<ListUsageRequest>) -> Reply<ListUsageResponse> {
        let (caller, request) = Caller::of(request)?;
        let page =
            usage::list(&self.store.db, &caller.visibility(&request.owner)?, &request).await?;
        Ok(Response::new(ListUsageResponse { rows: page.items, next_page_token: page.next_token }))
    }

    async fn append_events(
        &self,
        request: Request<AppendEventsRequest>,
    ) -> Reply<AppendEventsResponse> {
        let (_, request) = Caller::of(request)?;
        let run = self.store.append(&request.run_id, request.events).await?;
        Ok(Response::new(AppendEventsResponse { run: Some(run) }))
    }

    async fn retire_run(&self, request: Request<RetireRunRequest>) -> Reply<RetireRunResponse> {
        let (_, request) = Caller::of(request)?;
        let retired =
            self.store.retire(&request.run_id, time::micros(request.inactive_since)).await?;
        Ok(Response::new(RetireRunResponse { retired }))
    }

    async fn forget_run(&self, request: Request<ForgetRunRequest>) -> Reply<ForgetRunResponse> {
        let (_, request) = Caller::of(request)?;
        self.store.forget(&request.run_id).await?;
        Ok(Response::new(ForgetRunResponse {}))
    }

    async fn renew_lease(&self, request: Request<RenewLeaseRequest>) -> Reply<RenewLeaseResponse> {
        let (_, request) = Caller::of(request)?;
        self.store.renew_lease(&request.session_id).await?;
        Ok(Response::new(RenewLeaseResponse {}))
    }

    async fn list_lapsed_sessions(
        &self,
        request: Request<ListLapsedSessionsRequest>,
    ) -> Reply<ListLapsedSessionsResponse> {
        Caller::of(request)?;
        // Gateways ask every few seconds, so the vigil also breaks while none of them is up.
        let mut grace = self.grace.lock().await;
        let now = self.store.db.now().await?;
        let session_ids = self.store.lapsed(now, grace.tick(now)).await?;
        Ok(Response::new(ListLapsedSessionsResponse { session_ids }))
    }
}
