//! `await-browser`: someone does something on a web page, and says whether they did.

use serde::Deserialize;

use byleave_domain::Result;
use byleave_domain::prelude::*;
use byleave_proto::v1::{Answer, Gate, GateOption, OutcomeKind};

use super::{
    BlockBody, BlockContext, BlockKind, Effects, Plan, Refusal, answerer, outcome, present, title,
};
use crate::{peers::Peers, quote::quoted};

const HANDLED: &str = "handled";
const NOT_HANDLED: &str = "not-handled";

pub struct Browser;

#[derive(Deserialize)]
struct Fields {
    title: Option<String>,
    url: Option<String>,
}

#[tonic::async_trait]
impl BlockKind for Browser {
    fn tag(&self) -> &'static str {
        "await-browser"
    }

    async fn plan(&self, _: BlockContext<'_>, body: &BlockBody<'_>) -> Result<Plan, Refusal> {
        let fields: Fields = body.parse()?;
        let url = present(fields.url).unwrap_or_default();
        // Front ends make it a link, so it must be one that only opens a page.
        if !(url.is_empty() || url.starts_with("https://") || url.starts_with("http://")) {
            return Err(Refusal::Malformed("its `url` must start with https:// or http://".into()));
        }
        Ok(Plan::recommending(Gate {
            title: title(fields.title, "Please do this in your browser"),
            options: vec![
                GateOption::new(HANDLED, "Done"),
                GateOption::new(NOT_HANDLED, "Not done"),
            ],
            recommended: vec![NOT_HANDLED.to_owned()],
            url,
            ..Gate::default()
        }))
    }

    async fn apply(&self, _: &Peers, gate: &Gate, answer: &Answer) -> Result<Effects> {
        let (kind, state) = match answer.options == [HANDLED] {
            true => (OutcomeKind::Answered, "handled"),
            false => (OutcomeKind::Declined, "not handled"),
        };
        let message = format!(
            "The step in the browser, {}, was {state}, says {}.",
            quoted(&gate.title),
            answerer(answer)
        );
        Ok(outcome(kind, message).into())
    }
}
