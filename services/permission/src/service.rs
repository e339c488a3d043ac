//! The gRPC surface of the permission service.

use tonic::{Request, Response};

use byleave_proto::v1::{permission_service_server::PermissionService, *};
use byleave_runtime::{Caller, Error, Reply, Transport, facts::Disk};

use crate::{decisions::Decisions, policies::Policies};

pub struct Permissions {
    pub policies: Policies,
    pub decisions: Decisions,
    pub disk: Disk,
    pub gate: Transport,
}

#[tonic::async_trait]
impl PermissionService for Permissions {
    async fn set_policy(&self, request: Request<SetPolicyRequest>) -> Reply<SetPolicyResponse> {
        let (caller, request) = Caller::of(request)?;
        let policy = self.policies.set(&caller, request).await?;
        Ok(Response::new(SetPolicyResponse { policy: Some(policy) }))
    }

    async fn get_policy(&self, request: Request<GetPolicyRequest>) -> Reply<GetPolicyResponse> {
        Caller::of(request)?;
        Ok(Response::new(GetPolicyResponse { policy: Some(self.policies.current().await?) }))
    }

    async fn list_decisions(
        &self,
        request: Request<ListDecisionsRequest>,
    ) -> Reply<ListDecisionsResponse> {
        let (caller, request) = Caller::of(request)?;
        let page = self.decisions.list(&caller.owner_filter("")?, &request).await?;
        Ok(Response::new(ListDecisionsResponse {
            decisions: page.items.into_iter().map(summary).collect(),
            next_page_token: page.next_token,
        }))
    }

    async fn decide(&self, request: Request<DecideRequest>) -> Reply<DecideResponse> {
        let (_, request) = Caller::of(request)?;
        Ok(Response::new(match self.decide_call(request).await? {
            Ok(decision) => DecideResponse { decision: Some(summary(decision)), need_facts: None },
            Err(need) => DecideResponse { decision: None, need_facts: Some(need) },
        }))
    }

    async fn resolve_ask(&self, request: Request<ResolveAskRequest>) -> Reply<ResolveAskResponse> {
        let (_, request) = Caller::of(request)?;
        self.decisions
            .resolve(&request.decision.ok_or_else(|| Error::missing("decision"))?)
            .await?;
        Ok(Response::new(ResolveAskResponse {}))
    }
}

fn summary(decision: Decision) -> Decision {
    Decision { facts: None, ..decision }
}
