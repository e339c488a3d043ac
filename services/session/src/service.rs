//! The gRPC surface of the session service.

use tokio::sync::Mutex;
use tonic::{Request, Response};

use byleave_db::Trail;
use byleave_domain::{Caller, LeaseGrace, SessionId, time};
use byleave_proto::v1::{session_service_server::SessionService, *};
use byleave_rpc::Reply;

use crate::{activity, budgets, changes, prices, store::Store, texts, usage};

pub struct Sessions {
    store: Store,
    grace: Mutex<LeaseGrace>,
    silent_seconds: u32,
}

impl Sessions {
    pub fn new(store: Store, silent_seconds: u32) -> Self {
        Self { store, grace: Mutex::default(), silent_seconds }
    }

    fn present(&self, mut run: Run) -> Run {
        activity::present(&mut run, self.silent_seconds, time::now());
        usage::present(&mut run);
        run
    }
}

#[tonic::async_trait]
impl SessionService for Sessions {
    async fn get_run(&self, request: Request<GetRunRequest>) -> Reply<GetRunResponse> {
        let (caller, GetRunRequest { run_id, session_id }) = Caller::of(request)?;
        let run = match SessionId::optional(session_id) {
            Some(session_id) => self.store.run_of_session(&caller, &session_id).await?.into_inner(),
            None => {
                let mut run = self.store.run(&caller, &run_id.try_into()?).await?.into_inner();
                budgets::fill(&self.store.db, std::slice::from_mut(&mut run)).await?;
                run
            }
        };
        Ok(Response::new(GetRunResponse { run: Some(self.present(run)) }))
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        let (caller, request) = Caller::of(request)?;
        let mut page = self.store.list(&caller.visibility(&request.owner)?, &request).await?;
        budgets::fill(&self.store.db, &mut page.items).await?;
        let runs = page.items.into_iter().map(|run| self.present(run)).collect();
        Ok(Response::new(ListRunsResponse { runs, next_page_token: page.next_token }))
    }

    async fn list_events(&self, request: Request<ListEventsRequest>) -> Reply<ListEventsResponse> {
        let (caller, request) = Caller::of(request)?;
        let run = self.store.run(&caller, &request.run_id.as_str().try_into()?).await?;
        let mut events = self.store.events(&run, &request).await?;
        if request.with_text {
            texts::fill(&self.store.db, &run, &mut events).await?;
        }
        Ok(Response::new(ListEventsResponse { events }))
    }

    async fn list_control_entries(
        &self,
        request: Request<ListControlEntriesRequest>,
    ) -> Reply<ListControlEntriesResponse> {
        let (caller, request) = Caller::of(request)?;
        let run = self.store.run(&caller, &request.run_id.as_str().try_into()?).await?;
        let entries = self.store.control_entries(&run, &request).await?;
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
        let run = self.store.append(&request.run_id.try_into()?, request.events).await?;
        Ok(Response::new(AppendEventsResponse { run: Some(run) }))
    }

    async fn read_session_audit(
        &self,
        request: Request<ReadSessionAuditRequest>,
    ) -> Reply<ReadSessionAuditResponse> {
        let (_, request) = Caller::of(request)?;
        let page = self.store.db.read_audit(Trail::Session, request.query).await?;
        Ok(Response::new(ReadSessionAuditResponse { page: Some(page) }))
    }

    async fn set_budget(&self, request: Request<SetBudgetRequest>) -> Reply<SetBudgetResponse> {
        let (caller, request) = Caller::of(request)?;
        let budget = budgets::set(&self.store.db, &caller, request).await?;
        Ok(Response::new(SetBudgetResponse { budget: Some(budget) }))
    }

    async fn list_budgets(
        &self,
        request: Request<ListBudgetsRequest>,
    ) -> Reply<ListBudgetsResponse> {
        let (caller, request) = Caller::of(request)?;
        let page = budgets::list(&self.store.db, &caller, &request).await?;
        Ok(Response::new(ListBudgetsResponse {
            budgets: page.items,
            next_page_token: page.next_token,
        }))
    }

    async fn remove_budget(
        &self,
        request: Request<RemoveBudgetRequest>,
    ) -> Reply<RemoveBudgetResponse> {
        let (caller, request) = Caller::of(request)?;
        let budget = budgets::remove(&self.store.db, &caller, &request.budget_id).await?;
        Ok(Response::new(RemoveBudgetResponse { budget: Some(budget) }))
    }

    async fn retire_run(&self, request: Request<RetireRunRequest>) -> Reply<RetireRunResponse> {
        let (caller, request) = Caller::of(request)?;
        let retired = self
            .store
            .retire(&caller, &request.run_id.try_into()?, time::micros(request.inactive_since))
            .await?;
        Ok(Response::new(RetireRunResponse { retired }))
    }

    async fn forget_run(&self, request: Request<ForgetRunRequest>) -> Reply<ForgetRunResponse> {
        let (caller, request) = Caller::of(request)?;
        self.store.forget(&caller, &request.run_id.try_into()?).await?;
        Ok(Response::new(ForgetRunResponse {}))
    }

    async fn forget_texts(
        &self,
        request: Request<ForgetTextsRequest>,
    ) -> Reply<ForgetTextsResponse> {
        let (caller, request) = Caller::of(request)?;
        let (db, before) = (&self.store.db, time::micros(request.before));
        let texts = texts::forget(db, &caller, before).await?
            + changes::forget(db, &caller, before).await?;
        Ok(Response::new(ForgetTextsResponse { texts }))
    }

    async fn list_changed_files(
        &self,
        request: Request<ListChangedFilesRequest>,
    ) -> Reply<ListChangedFilesResponse> {
        let (caller, request) = Caller::of(request)?;
        let run = self.store.run(&caller, &request.run_id.as_str().try_into()?).await?;
        let files = changes::list(&self.store.db, &run, &request).await?;
        Ok(Response::new(ListChangedFilesResponse { files }))
    }

    async fn store_changed_files(
        &self,
        request: Request<StoreChangedFilesRequest>,
    ) -> Reply<StoreChangedFilesResponse> {
        let (caller, request) = Caller::of(request)?;
        let run = self.store.run(&caller, &request.run_id.as_str().try_into()?).await?;
        changes::store(&self.store.db, &caller.permit(run.into_inner())?, request).await?;
        Ok(Response::new(StoreChangedFilesResponse {}))
    }

    async fn note_activity(
        &self,
        request: Request<NoteActivityRequest>,
    ) -> Reply<NoteActivityResponse> {
        let (_, request) = Caller::of(request)?;
        let run = self.present(self.store.note_activity(request).await?);
        Ok(Response::new(NoteActivityResponse { run: Some(run) }))
    }

    async fn list_prices(&self, request: Request<ListPricesRequest>) -> Reply<ListPricesResponse> {
        Caller::of(request)?;
        Ok(Response::new(prices::list(&self.store.db).await?))
    }

    async fn set_prices(&self, request: Request<SetPricesRequest>) -> Reply<SetPricesResponse> {
        let (caller, request) = Caller::of(request)?;
        let removed = prices::set(&self.store.db, &caller, request).await?;
        Ok(Response::new(SetPricesResponse { removed }))
    }

    async fn renew_lease(&self, request: Request<RenewLeaseRequest>) -> Reply<RenewLeaseResponse> {
        let (_, request) = Caller::of(request)?;
        self.store.renew_lease(&request.session_id.try_into()?).await?;
        Ok(Response::new(RenewLeaseResponse {}))
    }

    async fn list_lapsed_sessions(
        &self,
        request: Request<ListLapsedSessionsRequest>,
    ) -> Reply<ListLapsedSessionsResponse> {
        Caller::of(request)?;
        // Gateways ask every few seconds, so the grace period also restarts after all were down.
        let mut grace = self.grace.lock().await;
        let now = self.store.db.now().await?;
        let session_ids = self.store.lapsed(now, grace.tick(now)).await?;
        Ok(Response::new(ListLapsedSessionsResponse { session_ids }))
    }
}
