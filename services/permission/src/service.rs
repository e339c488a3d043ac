//! The gRPC surface of the permission service.

use std::num::NonZeroU64;

use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Response};

use byleave_db::Trail;
use byleave_disk::Disk;
use byleave_domain::prelude::*;
use byleave_domain::{Caller, Error, time};
use byleave_proto::v1::{permission_service_server::PermissionService, *};
use byleave_rpc::{Reply, Transport};

use crate::{
    chain::Chain,
    enforcement::run_rules,
    policy_cache::Cache,
    request::ToCheck,
    scope::Scope,
    store,
    workload::{Cost, Workload},
};

/// The service, and the stores and clients that its handlers share.
pub struct Permissions {
    pub policies: store::Policies,
    pub decisions: store::Decisions,
    pub grants: store::Grants,
    pub hits: store::Hits,
    pub rules: Cache,
    pub chain: Chain,
    pub workload: Workload,
    pub disk: Disk,
    pub gate: Transport,
    pub _numbering: AbortOnDropHandle<()>,
}

#[tonic::async_trait]
impl PermissionService for Permissions {
    async fn set_policy(&self, request: Request<SetPolicyRequest>) -> Reply<SetPolicyResponse> {
        let (caller, request) = Caller::of(request)?;
        let policy = self.policies.set(&caller, request).await?;
        Ok(Response::new(SetPolicyResponse { policy: Some(policy) }))
    }

    async fn get_policy(&self, request: Request<GetPolicyRequest>) -> Reply<GetPolicyResponse> {
        let (caller, request) = Caller::of(request)?;
        let scope = Scope::try_from(request.scope)?.readable_by(&caller)?;
        let policy = self.policies.get(&scope, NonZeroU64::new(request.version)).await?;
        Ok(Response::new(GetPolicyResponse { policy: Some(policy) }))
    }

    async fn list_policies(
        &self,
        request: Request<ListPoliciesRequest>,
    ) -> Reply<ListPoliciesResponse> {
        let (caller, request) = Caller::of(request)?;
        let page = self.policies.list(&caller, request).await?;
        Ok(Response::new(ListPoliciesResponse {
            policies: page.items,
            next_page_token: page.next_token,
        }))
    }

    async fn list_rules(&self, request: Request<ListRulesRequest>) -> Reply<ListRulesResponse> {
        let (caller, request) = Caller::of(request)?;
        let scope = Scope::try_from(request.scope.clone())?.readable_by(&caller)?;
        Ok(Response::new(
            self.workload.run(&caller.owner, Cost::Usual, self.rule_uses(scope, request)).await?,
        ))
    }

    async fn replay_policy(
        &self,
        request: Request<ReplayPolicyRequest>,
    ) -> Reply<ReplayPolicyResponse> {
        let (caller, request) = Caller::of(request)?;
        let (scope, filter) = (request.scope.try_into()?, request.decisions.unwrap_or_default());
        let visibility = caller.replay_visibility(&filter)?;
        let replay = self.replay(&visibility, scope, &request.text, &filter);
        let mut reply = self.workload.run(&caller.owner, Cost::Report, replay).await?;
        if caller.role == Role::Policy {
            for change in &mut reply.changes {
                change.decision = change.decision.take().map(call_and_verdict);
            }
        }
        Ok(Response::new(reply))
    }

    async fn check(&self, request: Request<CheckRequest>) -> Reply<CheckResponse> {
        let (caller, request) = Caller::of(request)?;
        let cost = Cost::of(request.call.as_ref());
        let check = async { self.check_call(ToCheck::authorize(&caller, request)?).await };
        Ok(Response::new(self.workload.run(&caller.owner, cost, check).await?))
    }

    async fn list_grants(&self, request: Request<ListGrantsRequest>) -> Reply<ListGrantsResponse> {
        let (caller, request) = Caller::of(request)?;
        let page = self.grants.list(&caller.visibility("")?, &request).await?;
        Ok(Response::new(ListGrantsResponse {
            grants: page.items,
            next_page_token: page.next_token,
        }))
    }

    async fn revoke_grant(
        &self,
        request: Request<RevokeGrantRequest>,
    ) -> Reply<RevokeGrantResponse> {
        let (caller, request) = Caller::of(request)?;
        let permit = caller.permit(self.grants.get(&request.grant_id).await?)?;
        let grant = self.grants.revoke(&caller, permit).await?;
        Ok(Response::new(RevokeGrantResponse { grant: Some(grant) }))
    }

    async fn list_decisions(
        &self,
        request: Request<ListDecisionsRequest>,
    ) -> Reply<ListDecisionsResponse> {
        let (caller, request) = Caller::of(request)?;
        let page = self.decisions.list(&caller.visibility(&request.owner)?, &request).await?;
        let listed = |decision: Decision| match request.decision_id.is_empty() {
            true => decision.summary(),
            false => Decision { facts: None, ..decision },
        };
        Ok(Response::new(ListDecisionsResponse {
            decisions: page.items.into_iter().map(listed).collect(),
            next_page_token: page.next_token,
        }))
    }

    async fn summarize_decisions(
        &self,
        request: Request<SummarizeDecisionsRequest>,
    ) -> Reply<SummarizeDecisionsResponse> {
        let (caller, request) = Caller::of(request)?;
        let visibility = caller.visibility(&request.owner)?;
        let summary = self.summarize(&visibility, time::micros(request.since));
        Ok(Response::new(self.workload.run(&caller.owner, Cost::Report, summary).await?))
    }

    async fn decide(&self, request: Request<DecideRequest>) -> Reply<DecideResponse> {
        let (caller, request) = Caller::of(request)?;
        let cost = Cost::of(request.call.as_ref());
        // Parsing a large input is part of the cost.
        let decide = async { self.decide_call(request.try_into()?).await };
        Ok(Response::new(match self.workload.run(&caller.owner, cost, decide).await? {
            Ok((decision, enforcement)) => {
                let decision = Some(Decision { place: None, ..decision.summary() });
                DecideResponse { decision, need_facts: None, enforcement: Some(enforcement) }
            }
            Err(need) => DecideResponse { need_facts: Some(need), ..Default::default() },
        }))
    }

    async fn get_run_rules(
        &self,
        request: Request<GetRunRulesRequest>,
    ) -> Reply<GetRunRulesResponse> {
        let (_, GetRunRulesRequest { stamp, place }) = Caller::of(request)?;
        let (stamp, place) = (stamp.unwrap_or_default().into(), place.unwrap_or_default());
        let snapshot = self.rules.snapshot().await?;
        let inherited = snapshot.inherited(&stamp, None, &place);
        let rules = run_rules(&stamp, place, &snapshot.rules(&stamp, None), &inherited);
        Ok(Response::new(GetRunRulesResponse { rules: Some(rules) }))
    }

    async fn forget_decisions(
        &self,
        request: Request<ForgetDecisionsRequest>,
    ) -> Reply<ForgetDecisionsResponse> {
        let (_, request) = Caller::of(request)?;
        // A full disk has no room for the counts, and pruning must still work there.
        let _ = self.hits.fold().await;
        self.grants.forget(&request.run_id).await?;
        Ok(Response::new(ForgetDecisionsResponse {
            decisions: self.decisions.forget(&request.run_id).await?,
        }))
    }

    async fn record_denial(
        &self,
        request: Request<RecordDenialRequest>,
    ) -> Reply<RecordDenialResponse> {
        let (caller, request) = Caller::of(request)?;
        let cost = Cost::of(request.call.as_ref());
        let decision_id = self.workload.run(&caller.owner, cost, self.deny(request)).await?;
        Ok(Response::new(RecordDenialResponse { decision_id }))
    }

    async fn prune_decisions(
        &self,
        request: Request<PruneDecisionsRequest>,
    ) -> Reply<PruneDecisionsResponse> {
        let (caller, request) = Caller::of(request)?;
        let (evidence, more) =
            self.decisions.prune_commands(&caller, time::micros(request.evidence_before)).await?;
        let decisions =
            self.decisions.prune_runless(&caller, time::micros(request.runs_before)).await?;
        Ok(Response::new(PruneDecisionsResponse {
            evidence,
            decisions,
            more: more || decisions > 0,
        }))
    }

    async fn read_permission_audit(
        &self,
        request: Request<ReadPermissionAuditRequest>,
    ) -> Reply<ReadPermissionAuditResponse> {
        let (_, ReadPermissionAuditRequest { query, decisions }) = Caller::of(request)?;
        let page = match query {
            query if !decisions => self.policies.0.read_audit(Trail::Permission, query).await?,
            Some(AuditQuery { entries: Some(audit_query::Entries::After(number)) }) => {
                self.decisions.audit_after(number).await?
            }
            _ => return Err(Error::missing("query.after").into()),
        };
        Ok(Response::new(ReadPermissionAuditResponse { page: Some(page) }))
    }

    async fn check_patterns(
        &self,
        request: Request<CheckPatternsRequest>,
    ) -> Reply<CheckPatternsResponse> {
        let (caller, request) = Caller::of(request)?;
        let gate = self.find_gate(&request.gate_id).await?;
        // What was allowed in a dialog can be remembered afterwards.
        let gate = gate
            .filter(|gate| gate.state() == GateState::Open || gate.dialog() != Dialog::Unspecified);
        if let Some(gate) = gate.and_then(|gate| caller.see(gate)) {
            self.check_edited(gate, &request.patterns).await?;
        }
        Ok(Response::new(CheckPatternsResponse {}))
    }

    async fn resolve_ask(&self, request: Request<ResolveAskRequest>) -> Reply<ResolveAskResponse> {
        let (_, request) = Caller::of(request)?;
        let mut decision = request.decision.ok_or_else(|| Error::missing("decision"))?;
        self.decisions.resolve(&decision).await?;
        if request.overrules {
            self.decisions.overrule(&decision).await?;
        }
        if !request.remembered_by.is_empty() {
            decision.decided_by = Some(Actor::person(&request.remembered_by));
        }
        if !request.project_id.is_empty() {
            decision.stamp.get_or_insert_default().bound_project_id = request.project_id;
        }
        if let Some(remember) = request.remember.filter(|_| decision.verdict() == Verdict::Allow) {
            self.remember(&decision, remember, &request.offered).await?;
        }
        Ok(Response::new(ResolveAskResponse {}))
    }
}

/// What a replay's table shows of a decision: not whose it was, nor where it was made.
fn call_and_verdict(decision: Decision) -> Decision {
    let Decision { id, created_at, tool, subject, policy_verdict, confined, .. } = decision;
    Decision { id, created_at, tool, subject, policy_verdict, confined, ..Decision::default() }
}
