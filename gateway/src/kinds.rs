//! The kinds of gate. Each module words its question and carries out its answer; a new kind of
//! block is a new module and a line in [`BLOCKS`].

mod ask;
mod bind_project;
mod binding;
mod browser;
pub mod budget;
mod choices;
mod confirmation;
mod create_project;
mod document;
pub mod host_question;
pub mod merge;

use serde::de::DeserializeOwned;

use byleave_disk::Disk;
use byleave_domain::ASK;
use byleave_domain::prelude::*;
use byleave_domain::{Error, Result, limits};
use byleave_proto::v1::{
    ActorKind, Answer, Event, Facts, Gate, GateOption, NeedFacts, Outcome, OutcomeKind, Project,
    Run,
};

use crate::{peers::Peers, quote::quoted, settings::Settings};

pub use binding::{after_a_bind, checkout_on, place_in};

static BLOCKS: &[&dyn BlockKind] = &[
    &choices::CHOICES,
    &choices::MULTISELECT,
    &confirmation::Confirmation,
    &browser::Browser,
    &bind_project::BindProject,
    &create_project::CreateProject,
];

const APPROVE: &str = "approve";
const DECLINE: &str = "decline";
const BODY_BYTES: usize = 256 << 10;

/// A kind of gate that an agent opens by ending its turn on a block.
#[tonic::async_trait]
trait BlockKind: Sync {
    /// The tag of its block, which starts with `await-`. It is also its gate's `kind`.
    fn tag(&self) -> &'static str;

    /// What to do about a block with this body.
    async fn plan(&self, context: BlockContext<'_>, body: &BlockBody<'_>) -> Result<Plan, Refusal>;

    /// Carries out a picked answer. After a crash it runs again, and must then change nothing more.
    async fn apply(&self, peers: &Peers, gate: &Gate, answer: &Answer) -> Result<Effects>;
}

/// What is needed to plan the block that a turn ended on.
pub struct BlockContext<'a> {
    pub peers: &'a Peers,
    pub disk: &'a Disk,
    pub settings: &'a Settings,
    pub run: &'a Run,
    /// What the caller sent in answer to an earlier [`Plan::NeedFacts`].
    pub facts: Option<Facts>,
}

/// What a block leads to.
pub enum Plan {
    Open {
        gate: Box<Gate>,
        unattended: Unattended,
        /// The projects to list among its options in the response. They are not stored.
        projects: Vec<Project>,
    },
    /// No gate: the agent receives this outcome at once.
    Respond(Outcome),
    NeedFacts(NeedFacts),
}

/// What becomes of a gate in a session that nobody attends.
pub enum Unattended {
    /// These options are picked.
    Pick(Vec<String>),
    /// Autopilot waits for a person. A headless session cannot, and picks these.
    NeedsPerson { otherwise: Vec<String> },
}

impl Plan {
    /// A gate whose recommendation is safe to take.
    fn recommending(gate: Gate) -> Self {
        Self::Open {
            unattended: Unattended::Pick(gate.recommended.clone()),
            gate: Box::new(gate),
            projects: Vec::new(),
        }
    }
}

/// Why a block leads to no plan.
enum Refusal {
    /// The block is invalid. The text tells the agent why.
    Malformed(String),
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// An answer's outcome, and the events that record it.
pub struct Effects {
    pub outcome: Outcome,
    pub events: Vec<Event>,
}

impl From<Outcome> for Effects {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, events: Vec::new() }
    }
}

/// The text inside a block.
struct BlockBody<'a>(&'a str);

impl BlockBody<'_> {
    fn parse<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        let text = if self.0.trim().is_empty() { "{}" } else { self.0 };
        let malformed =
            |problem: String| Refusal::Malformed(limits::clip(&problem, 300).into_owned());
        if text.len() > BODY_BYTES {
            return Err(malformed(format!("its body is over the limit of {BODY_BYTES} bytes")));
        }
        if !text.trim_start().starts_with('{') {
            return Err(malformed("its body must be one JSON object".into()));
        }
        serde_json::from_str(text).map_err(|error| {
            // The parser's message repeats the agent's text.
            malformed(format!("its JSON is wrong: {}", error.to_string().replace('@', "")))
        })
    }
}

/// Decides what the block `tag` leads to.
pub async fn plan(context: BlockContext<'_>, tag: &str, body: &str) -> Result<Plan> {
    let planned = match BLOCKS.iter().find(|kind| kind.tag() == tag) {
        Some(kind) => kind.plan(context, &BlockBody(body)).await,
        None => {
            let tags: Vec<_> = BLOCKS.iter().map(|kind| kind.tag()).collect();
            Err(Refusal::Malformed(format!("the only such blocks are {}", tags.join(", "))))
        }
    };
    match planned {
        Ok(Plan::Open { mut gate, unattended, projects }) => {
            tag.clone_into(&mut gate.kind);
            Ok(Plan::Open { gate, unattended, projects })
        }
        Ok(plan) => Ok(plan),
        Err(Refusal::Failed(error)) => Err(error),
        Err(Refusal::Malformed(problem)) => {
            let tag = quoted(&limits::clip(tag, 60));
            let message = format!(
                "byleave could not read your {tag} block: {problem}. Nobody was asked. Correct it \
                 and end your turn on it again, or go on without it."
            );
            Ok(Plan::Respond(outcome(OutcomeKind::Malformed, message)))
        }
    }
}

/// Carries out the answer that settled `gate`.
pub async fn apply(peers: &Peers, gate: &Gate) -> Result<Effects> {
    let answer = gate.answer.as_ref().ok_or_else(|| Error::missing("gate.answer"))?;
    if gate.kind == ASK {
        return ask::apply(peers, gate, answer).await;
    }
    if gate.budget.is_some() {
        return budget::apply(peers, gate, answer).await;
    }
    if merge::is_one(gate) {
        return Ok(merge::apply(gate, answer));
    }
    if let Some(outcome) = unanswered(answer) {
        return Ok(outcome.into());
    }
    if host_question::is_one(gate) {
        return Ok(host_question::apply(gate, answer).into());
    }
    let kind = BLOCKS.iter().find(|kind| kind.tag() == gate.kind);
    let kind = kind.ok_or_else(|| Error::not_found("kind of gate", &gate.kind))?;
    let mut effects = kind.apply(peers, gate, answer).await?;
    effects.outcome.message += &note(answer);
    Ok(effects)
}

/// An outcome that gives the agent another turn.
pub fn outcome(kind: OutcomeKind, message: String) -> Outcome {
    Outcome { kind: kind.into(), message, reprompt: true, project_id: String::new() }
}

/// The outcome of a gate that nobody answered.
fn unanswered(answer: &Answer) -> Option<Outcome> {
    match answer.by.as_ref()?.kind() {
        ActorKind::Expiry => Some(outcome(
            OutcomeKind::Expired,
            "Nobody answered before the deadline. That is not an approval, and nothing was chosen."
                .to_owned(),
        )),
        ActorKind::Cancellation => {
            let message =
                format!("The question was cancelled without an answer: {}.", answer.reason);
            Some(Outcome { reprompt: false, ..outcome(OutcomeKind::Cancelled, message) })
        }
        _ => None,
    }
}

/// Who gave `answer`, to follow "approved by".
fn answerer(answer: &Answer) -> String {
    let by = answer.by.clone().unwrap_or_default();
    match by.kind() {
        ActorKind::Person | ActorKind::HostDialog => by.to_string(),
        _ => format!("{by} (no person)"),
    }
}

/// What the person added to their answer, to follow a sentence.
fn note(answer: &Answer) -> String {
    match answer.reason.trim() {
        "" => String::new(),
        reason => format!(" They added: {reason}"),
    }
}

/// The agent's title for its question, or else `default`.
fn title(given: Option<String>, default: &str) -> String {
    limits::clip(&present(given).unwrap_or_else(|| default.to_owned()), 2000).into_owned()
}

/// A field's text without the space around it, unless it is blank.
fn present(given: Option<String>) -> Option<String> {
    given.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn approve_or_decline() -> Vec<GateOption> {
    vec![GateOption::new(APPROVE, "Approve"), GateOption::new(DECLINE, "Decline")]
}
