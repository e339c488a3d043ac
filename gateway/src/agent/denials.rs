//! Records the denials that no rule gave.

use byleave_domain::{Error, Result, limits};
use byleave_proto::v1::{
    Adapter, Call, DecideToolCallResponse, RecordDenialRequest, ReportDenialRequest, Stamp, Verdict,
};

use super::Agent;
use crate::session_context::SessionContext;

impl Agent<'_> {
    /// Denies a call of a session without evaluating it.
    pub async fn deny(
        &self,
        current: &SessionContext,
        request_id: String,
        call: Option<Call>,
        reason: String,
    ) -> Result<DecideToolCallResponse> {
        let stamp = Some(current.stamp());
        let denial = RecordDenialRequest {
            request_id,
            stamp,
            call,
            reason: reason.clone(),
            ..Default::default()
        };
        let decision_id = self.record_denial(denial).await?;
        Ok(DecideToolCallResponse {
            verdict: Verdict::Deny.into(),
            reason,
            decision_id,
            ..Default::default()
        })
    }

    /// Records a denial that a client gave by itself, in its run if the server knows of one.
    pub async fn report_denial(&self, request: ReportDenialRequest) -> Result<String> {
        let ReportDenialRequest {
            request_id, mut session_id, host, call, reason, denied_at, ..
        } = request;
        if request_id.is_empty() {
            return Err(Error::missing("request_id"));
        }
        limits::check("the bytes in a name", &host, limits::NAME_BYTES)?;
        if session_id.is_empty() {
            let machine = self.disk.machine_id(&request.machine_id).unwrap_or_default();
            session_id = self.host_session(&machine, &host, &request.host_session_id);
        }
        let stamp = match self.session(&session_id).await {
            Err(error) if error.is_not_found() => {
                let name = byleave_hosts::by_name(&host)
                    .map_or(host, |known| known.about().profile.into());
                let adapter = Some(Adapter { name, ..Adapter::default() });
                Stamp { owner: self.caller.owner.clone(), adapter, ..Stamp::default() }
            }
            current => current?.stamp(),
        };
        let stamp = Some(stamp);
        self.record_denial(RecordDenialRequest {
            request_id,
            stamp,
            call,
            reason,
            denied_at,
            ..Default::default()
        })
        .await
    }

    async fn record_denial(&self, denial: RecordDenialRequest) -> Result<String> {
        Ok(self.peers.permission.permission().record_denial(denial).await?.into_inner().decision_id)
    }
}
