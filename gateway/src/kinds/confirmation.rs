//! `await-confirmation`: someone approves or declines a plan.

use serde::Deserialize;

use byleave_domain::Result;
use byleave_proto::v1::{Answer, Gate, Outcome, OutcomeKind};

use super::{
    APPROVE, BlockBody, BlockContext, BlockKind, Effects, Plan, Refusal, answerer,
    approve_or_decline, document, outcome, title,
};
use crate::{peers::Peers, quote::quoted};

pub struct Confirmation;

#[derive(Deserialize)]
struct Fields {
    title: Option<String>,
    file: Option<String>,
}

#[tonic::async_trait]
impl BlockKind for Confirmation {
    fn tag(&self) -> &'static str {
        "await-confirmation"
    }

    async fn plan(&self, context: BlockContext<'_>, body: &BlockBody<'_>) -> Result<Plan, Refusal> {
        let fields: Fields = body.parse()?;
        let gate = Gate {
            title: title(fields.title, "Go ahead with this plan?"),
            options: approve_or_decline(),
            recommended: vec![APPROVE.to_owned()],
            ..Gate::default()
        };
        document::attach(context, gate, fields.file).await
    }

    async fn apply(&self, _: &Peers, gate: &Gate, answer: &Answer) -> Result<Effects> {
        let (question, by) = (quoted(&gate.title), answerer(answer));
        if answer.options == [APPROVE] {
            return Ok(outcome(
                OutcomeKind::Approved,
                format!("{question} was approved by {by}. Go ahead."),
            )
            .into());
        }
        let message = format!("{question} was declined by {by}. Do not go ahead with it.");
        // A bare "no" ends the work. One with a note gives the agent something to work on.
        let reprompt = !answer.reason.trim().is_empty();
        Ok(Outcome { reprompt, ..outcome(OutcomeKind::Declined, message) }.into())
    }
}
