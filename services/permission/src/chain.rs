//! The authorizer chain: authorizers that may answer an ask before a person has to.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::{Instant, timeout_at};

use byleave_domain::limits;
use byleave_policy::{Action, Verdict as PolicyVerdict};
use byleave_proto::{
    authorizer::v1::{AuthorizeRequest, Ruling},
    v1::{Ask, Verdict},
};
use byleave_rpc::Transport;

/// For all authorizers together. A hook gives up on a server that takes much longer.
const BUDGET: Duration = Duration::from_secs(5);

/// The configured authorizers, by name.
pub struct Chain(pub BTreeMap<String, Transport>);

/// An authorizer's allow or deny.
pub struct AuthorizerAnswer {
    /// Its name.
    pub authorizer: String,
    /// Allow or deny.
    pub verdict: Verdict,
    /// Its explanation.
    pub reason: String,
}

impl Chain {
    /// The first answer of the named authorizers, or none if they all defer.
    pub async fn consult(
        &self,
        names: &[String],
        ask: &Ask,
        verdict: &PolicyVerdict,
    ) -> Option<AuthorizerAnswer> {
        let deadline = Instant::now() + BUDGET;
        for name in names {
            let Some(transport) = self.0.get(name) else {
                tracing::warn!(link = name, "`authorizerChain` names a link that is not set up");
                continue;
            };
            let question = request(ask, verdict)?;
            let may_allow = question.may_allow;
            let mut question = tonic::Request::new(question);
            question.set_timeout(deadline.saturating_duration_since(Instant::now()));
            let reply = match timeout_at(deadline, transport.authorizer().authorize(question)).await
            {
                Ok(Ok(reply)) => reply.into_inner(),
                failed => {
                    // Its message could quote the evidence.
                    let code = failed.ok().and_then(Result::err).map(|status| status.code());
                    tracing::warn!(
                        link = name,
                        ?code,
                        "an authorizer failed or was late, and so defers"
                    );
                    continue;
                }
            };
            let verdict = match reply.ruling() {
                Ruling::Allow if may_allow => Verdict::Allow,
                Ruling::Deny => Verdict::Deny,
                _ => continue,
            };
            let reason = limits::clip(reply.reason.trim(), 500).into_owned();
            return Some(AuthorizerAnswer { authorizer: name.clone(), verdict, reason });
        }
        None
    }
}

/// Built from the facts and the evidence; an ask's annotations are never included.
fn request(ask: &Ask, verdict: &PolicyVerdict) -> Option<AuthorizeRequest> {
    let decision = ask.decision.clone()?;
    let mut asking = verdict.parts.iter().filter(|part| part.action == Action::Ask);
    let about_a_path = |surface: &str| {
        let family = surface.trim_end_matches("_read").trim_end_matches("_write");
        matches!(family, "path" | "external_directory")
    };
    Some(AuthorizeRequest {
        may_allow: asking.all(|part| part.cause.is_overridable() && !about_a_path(&part.surface)),
        decision_id: decision.id,
        stamp: decision.stamp,
        tool: decision.tool,
        cwd: decision.cwd,
        run_dir: decision.place.unwrap_or_default().run_dir,
        lineage: decision.lineage,
        parts: ask.parts.clone(),
        evidence: ask.evidence.clone(),
    })
}
