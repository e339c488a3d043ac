//! The gRPC surface of the gateway.

use tokio_util::sync::CancellationToken;
use tonic::{Request, Response};

use byleave_domain::{Caller, Error, Result};
use byleave_proto::v1::{gateway_service_server::GatewayService, *};
use byleave_rpc::Reply;

use crate::{
    access::{SignIns, Tokens},
    agent::{Agent, Agents, InHost},
    audit::{self, Audit},
    control::Control,
    retention,
};

pub struct Gateway {
    pub agents: Agents,
    pub tokens: Tokens,
    pub sign_ins: SignIns,
    pub shutdown: CancellationToken,
}

impl Gateway {
    fn agent<T>(&self, request: Request<T>) -> Result<(Agent<'_>, T)> {
        let (caller, request) = Caller::of(request)?;
        Ok((self.agents.of(caller), request))
    }

    fn audit<T>(&self, request: Request<T>) -> Result<(Audit, T)> {
        let (caller, request) = Caller::of(request)?;
        let (db, peers) = (self.tokens.db().clone(), self.agents.peers.acting_for(&caller));
        Ok((Audit { db, peers }, request))
    }

    fn control<T>(&self, request: Request<T>) -> Result<(Control, T)> {
        let (caller, request) = Caller::of(request)?;
        Ok((Control::new(&self.agents.peers, &caller), request))
    }
}

#[tonic::async_trait]
impl GatewayService for Gateway {
    async fn start_session(
        &self,
        request: Request<StartSessionRequest>,
    ) -> Reply<StartSessionResponse> {
        let (agent, request) = self.agent(request)?;
        Ok(Response::new(agent.start_session(request).await?))
    }

    async fn get_context(&self, request: Request<GetContextRequest>) -> Reply<GetContextResponse> {
        let (agent, request) = self.agent(request)?;
        let current = agent.session(&request.session_id).await?;
        Ok(Response::new(GetContextResponse { context: agent.context(&current.run).await? }))
    }

    async fn decide_tool_call(
        &self,
        request: Request<DecideToolCallRequest>,
    ) -> Reply<DecideToolCallResponse> {
        let (agent, request) = self.agent(request)?;
        let current = agent.session(&request.session_id).await?;
        if current.has_ended() {
            let ended = Error::SessionEnded(request.session_id);
            agent.deny(&current, request.request_id, request.call, ended.to_string()).await?;
            return Err(ended.into());
        }
        Ok(Response::new(agent.decide_tool_call(&current, request, InHost::default()).await?))
    }

    async fn report_denial(
        &self,
        request: Request<ReportDenialRequest>,
    ) -> Reply<ReportDenialResponse> {
        let (agent, request) = self.agent(request)?;
        Ok(Response::new(ReportDenialResponse { decision_id: agent.report_denial(request).await? }))
    }

    async fn wait(&self, request: Request<WaitRequest>) -> Reply<WaitResponse> {
        let (agent, request) = self.agent(request)?;
        Ok(Response::new(agent.wait(request).await?))
    }

    async fn withdraw(&self, request: Request<WithdrawRequest>) -> Reply<WithdrawResponse> {
        let (agent, request) = self.agent(request)?;
        agent.withdraw(request).await?;
        Ok(Response::new(WithdrawResponse {}))
    }

    async fn report_dialog(
        &self,
        request: Request<ReportDialogRequest>,
    ) -> Reply<ReportDialogResponse> {
        let (agent, request) = self.agent(request)?;
        Ok(Response::new(agent.report_dialog(request).await?))
    }

    async fn start_turn(&self, request: Request<StartTurnRequest>) -> Reply<StartTurnResponse> {
        let (agent, request) = self.agent(request)?;
        let current = agent.session(&request.session_id).await?.running()?;
        Ok(Response::new(agent.start_turn(&current, request).await?))
    }

    async fn end_turn(&self, request: Request<EndTurnRequest>) -> Reply<EndTurnResponse> {
        let (agent, request) = self.agent(request)?;
        let current = agent.session(&request.session_id).await?.running()?;
        Ok(Response::new(agent.end_turn(&current, request, false).await?))
    }

    async fn report_usage(
        &self,
        request: Request<ReportUsageRequest>,
    ) -> Reply<ReportUsageResponse> {
        let (agent, request) = self.agent(request)?;
        let current = agent.session(&request.session_id).await?;
        agent.report_usage(&current, request.usage_report).await?;
        Ok(Response::new(ReportUsageResponse {}))
    }

    async fn heartbeat(&self, request: Request<HeartbeatRequest>) -> Reply<HeartbeatResponse> {
        let (agent, request) = self.agent(request)?;
        Ok(Response::new(agent.heartbeat(request).await?))
    }

    async fn end_session(&self, request: Request<EndSessionRequest>) -> Reply<EndSessionResponse> {
        let (agent, request) = self.agent(request)?;
        let current = agent.session(&request.session_id).await?;
        agent.outbox.announce_end(&current, request.status()).await;
        let run = agent.peers.end_session(current, request.status(), &request.reason, None).await?;
        self.tokens.end_with(&request.session_id).await?;
        Ok(Response::new(EndSessionResponse { run: Some(run) }))
    }

    async fn report_set_up(
        &self,
        request: Request<ReportSetUpRequest>,
    ) -> Reply<ReportSetUpResponse> {
        let (agent, request) = self.agent(request)?;
        let current = agent.session(&request.session_id).await?.running()?;
        agent.report_set_up(&current, request).await?;
        Ok(Response::new(ReportSetUpResponse {}))
    }

    async fn record_change(
        &self,
        request: Request<RecordChangeRequest>,
    ) -> Reply<RecordChangeResponse> {
        let (agent, request) = self.agent(request)?;
        agent.record_change(request).await?;
        Ok(Response::new(RecordChangeResponse {}))
    }

    async fn report_merge(
        &self,
        request: Request<ReportMergeRequest>,
    ) -> Reply<ReportMergeResponse> {
        let (agent, request) = self.agent(request)?;
        Ok(Response::new(agent.report_merge(request).await?))
    }

    async fn record_review(
        &self,
        request: Request<RecordReviewRequest>,
    ) -> Reply<RecordReviewResponse> {
        let (control, request) = self.control(request)?;
        Ok(Response::new(RecordReviewResponse { run: Some(control.record_review(request).await?) }))
    }

    async fn record_move(&self, request: Request<RecordMoveRequest>) -> Reply<RecordMoveResponse> {
        let (agent, request) = self.agent(request)?;
        let current = agent.session(&request.session_id).await?.running()?;
        Ok(Response::new(agent.record_move(&current, request).await?))
    }

    async fn stop_run(&self, request: Request<StopRunRequest>) -> Reply<StopRunResponse> {
        let (control, request) = self.control(request)?;
        let run = control.stop(request).await?;
        for session in run.sessions.iter().filter(|session| session.driven) {
            self.tokens.end_with(&session.id).await?;
        }
        Ok(Response::new(StopRunResponse { run: Some(run) }))
    }

    async fn send_message(
        &self,
        request: Request<SendMessageRequest>,
    ) -> Reply<SendMessageResponse> {
        let (control, request) = self.control(request)?;
        Ok(Response::new(SendMessageResponse { run: Some(control.send(request).await?) }))
    }

    async fn bind_run(&self, request: Request<BindRunRequest>) -> Reply<BindRunResponse> {
        let (control, request) = self.control(request)?;
        Ok(Response::new(BindRunResponse { run: Some(control.bind(request).await?) }))
    }

    async fn handle_host_event(
        &self,
        request: Request<HandleHostEventRequest>,
    ) -> Reply<HandleHostEventResponse> {
        let (agent, request) = self.agent(request)?;
        Ok(Response::new(agent.handle_host_event(request).await?))
    }

    async fn get_server_info(
        &self,
        request: Request<GetServerInfoRequest>,
    ) -> Reply<GetServerInfoResponse> {
        let (Caller { owner, role, token_id, .. }, _) = Caller::of(request)?;
        let version = env!("CARGO_PKG_VERSION").to_owned();
        Ok(Response::new(GetServerInfoResponse { version, owner, role: role.into(), token_id }))
    }

    async fn create_token(
        &self,
        request: Request<CreateTokenRequest>,
    ) -> Reply<CreateTokenResponse> {
        let (caller, mut request) = Caller::of(request)?;
        for project in &mut request.projects {
            *project = self.agents.peers.acting_for(&caller).project(project).await?.id;
        }
        if !request.session_id.is_empty() {
            self.agents.of(caller.clone()).session(&request.session_id).await?.running()?;
        }
        let (token, secret) = self.tokens.create(&caller, request).await?;
        Ok(Response::new(CreateTokenResponse { token: Some(token), secret }))
    }

    async fn list_tokens(&self, request: Request<ListTokensRequest>) -> Reply<ListTokensResponse> {
        let (caller, request) = Caller::of(request)?;
        let page = self.tokens.list(&caller, request).await?;
        Ok(Response::new(ListTokensResponse {
            tokens: page.items,
            next_page_token: page.next_token,
        }))
    }

    async fn revoke_token(
        &self,
        request: Request<RevokeTokenRequest>,
    ) -> Reply<RevokeTokenResponse> {
        let (caller, request) = Caller::of(request)?;
        let token_ids = match (request.token_id.as_str(), request.owner.trim()) {
            (id, "") => self.tokens.revoke(&caller, id).await?,
            ("", owner) => {
                let ended = self.tokens.revoke_all_of(&caller, owner).await?;
                if caller.role == Role::Admin {
                    let release =
                        ReleaseMachinesRequest { owner: owner.into(), ..Default::default() };
                    let mut registry = self.agents.peers.registry.acting_for(&caller).registry();
                    // The tokens have ended, which is what matters; `project release` can follow.
                    if let Err(status) = registry.release_machines(release).await {
                        tracing::warn!(
                            error = status.message(),
                            "a person's machines were not freed"
                        );
                    }
                }
                ended
            }
            _ => {
                return Err(Error::Invalid("give only one of `token_id` and `owner`".into()).into());
            }
        };
        Ok(Response::new(RevokeTokenResponse { token_ids }))
    }

    async fn create_sign_in(
        &self,
        request: Request<CreateSignInRequest>,
    ) -> Reply<CreateSignInResponse> {
        let (caller, _) = Caller::of(request)?;
        let path =
            format!("{}#{}", byleave_console::SIGN_IN_PATH, self.sign_ins.link_for(&caller).await?);
        Ok(Response::new(CreateSignInResponse {
            url: format!("{}{path}", self.agents.settings.public_url),
            path,
        }))
    }

    async fn prune(&self, request: Request<PruneRequest>) -> Reply<PruneResponse> {
        let (caller, request) = Caller::of(request)?;
        Ok(Response::new(retention::prune(&self.agents.peers.acting_for(&caller), request).await?))
    }

    type WatchAuditStream = audit::Stream;

    async fn watch_audit(&self, request: Request<WatchAuditRequest>) -> Reply<audit::Stream> {
        let (audit, request) = self.audit(request)?;
        Ok(Response::new(audit.watch(request)?))
    }

    async fn list_audit(&self, request: Request<ListAuditRequest>) -> Reply<ListAuditResponse> {
        let (audit, request) = self.audit(request)?;
        Ok(Response::new(audit.list(request).await?))
    }

    async fn shutdown(&self, request: Request<ShutdownRequest>) -> Reply<ShutdownResponse> {
        let (caller, _) = Caller::of(request)?;
        tracing::info!(by = caller.owner, "shutting down");
        self.shutdown.cancel();
        Ok(Response::new(ShutdownResponse {}))
    }
}
