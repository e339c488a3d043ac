//! A question or a plan that a host's own tool puts to the person. Its hook passes the answer on.

use byleave_domain::{Error, HOST_PLAN, HOST_QUESTION, OTHER, Result};
use byleave_proto::v1::{Answer, Gate, HostQuestion, Outcome, OutcomeKind};

use super::{APPROVE, answerer, approve_or_decline, choices, note, outcome, title};

/// Whether `gate` is of this kind.
pub fn is_one(gate: &Gate) -> bool {
    [HOST_QUESTION, HOST_PLAN].contains(&gate.kind.as_str())
}

/// The gate for a question, with its first option recommended.
pub fn gate(question: HostQuestion) -> Result<Gate> {
    let HostQuestion { title: whole, options, multi, plan } = question;
    let title = title(Some(whole.clone()), "Which of these?");
    let gate = match plan {
        Some(document) => {
            let (kind, options) = (HOST_PLAN.to_owned(), approve_or_decline());
            Gate { kind, title, options, document, ..Gate::default() }
        }
        None => {
            choices::check(&options)
                .map_err(|problem| Error::Invalid(format!("a question is wrong: {problem}")))?;
            // A title is cut to length.
            let document = if title == whole.trim() { String::new() } else { whole };
            let kind = HOST_QUESTION.to_owned();
            Gate { kind, title, options, multi, document, ..Gate::default() }
        }
    };
    let first = gate.options.iter().take(1).filter(|option| option.id != OTHER);
    Ok(Gate { recommended: first.map(|option| option.id.clone()).collect(), ..gate })
}

pub fn apply(gate: &Gate, answer: &Answer) -> Outcome {
    let (by, note) = (answerer(answer), note(answer));
    let (kind, message) = if gate.kind == HOST_QUESTION {
        (OutcomeKind::Answered, format!("Answered by {by}.{note}"))
    } else if answer.options == [APPROVE] {
        (OutcomeKind::Approved, format!("The plan was approved by {by}.{note}"))
    } else {
        let message = format!("The plan was declined by {by}. Do not go ahead with it.{note}");
        (OutcomeKind::Declined, message)
    };
    Outcome { reprompt: false, ..outcome(kind, message) }
}
