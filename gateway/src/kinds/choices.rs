//! `await-choices` and `await-multiselect`: someone picks among the agent's own options.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;

use byleave_domain::{Result, limits};
use byleave_proto::v1::{Answer, Gate, GateOption, Outcome, OutcomeKind};

use super::{
    BlockBody, BlockContext, BlockKind, Effects, Plan, Refusal, answerer, document, outcome,
    present, title,
};
use crate::{peers::Peers, quote::quoted};

pub static CHOICES: Choices = Choices { tag: "await-choices", multi: false };
pub static MULTISELECT: Choices = Choices { tag: "await-multiselect", multi: true };

const OPTIONS: usize = 200;

pub struct Choices {
    tag: &'static str,
    multi: bool,
}

#[derive(Deserialize)]
struct Fields {
    title: Option<String>,
    options: Vec<Offered>,
    #[serde(default)]
    recommended: Value,
    multi: Option<bool>,
    file: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an option such as {\"label\": \"…\"}")]
struct Offered {
    #[serde(default)]
    id: Value,
    label: Option<String>,
    detail: Option<String>,
    default: Option<bool>,
    stop: Option<bool>,
}

#[tonic::async_trait]
impl BlockKind for Choices {
    fn tag(&self) -> &'static str {
        self.tag
    }

    async fn plan(&self, context: BlockContext<'_>, body: &BlockBody<'_>) -> Result<Plan, Refusal> {
        let fields: Fields = body.parse()?;
        let mut gate = Gate {
            title: title(fields.title, "Which of these?"),
            multi: self.multi || fields.multi == Some(true),
            ..Gate::default()
        };
        for (index, offered) in fields.options.into_iter().enumerate() {
            let Some(label) = present(offered.label) else { continue };
            let id = word(&offered.id).unwrap_or_else(|| format!("opt:{index}"));
            if offered.default == Some(true) {
                gate.recommended.push(id.clone());
            }
            let detail = present(offered.detail).unwrap_or_default();
            gate.options.push(GateOption { id, label, detail, stop: offered.stop == Some(true) });
        }
        check(&gate.options).map_err(Refusal::Malformed)?;
        gate.recommended = recommended(&gate, &fields.recommended);
        document::attach(context, gate, fields.file).await
    }

    async fn apply(&self, _: &Peers, gate: &Gate, answer: &Answer) -> Result<Effects> {
        let picked = || gate.options.iter().filter(|option| answer.options.contains(&option.id));
        let named: Vec<_> = picked()
            .map(|option| format!("{} (id {})", quoted(&option.label), quoted(&option.id)))
            .collect();
        let named =
            if named.is_empty() { "none of the options".to_owned() } else { named.join(", ") };
        let message = format!(
            "Your question {} was answered by {}: {named}.",
            quoted(&gate.title),
            answerer(answer)
        );
        Ok(Effects::from(match picked().any(|option| option.stop) {
            true => Outcome {
                reprompt: false,
                ..outcome(OutcomeKind::Ended, message + " That ends the work.")
            },
            false => outcome(OutcomeKind::Answered, message),
        }))
    }
}

/// Models write ids as strings or as numbers.
fn word(value: &Value) -> Option<String> {
    present(
        value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string)),
    )
}

pub(super) fn check(options: &[GateOption]) -> Result<(), String> {
    let mut ids = HashSet::new();
    if options.is_empty() || options.len() > OPTIONS {
        Err(format!("it needs between 1 and {OPTIONS} options, each with a `label`"))
    } else if options.iter().any(|option| option.id.len() > limits::NAME_BYTES) {
        Err(format!("an option's id is over the limit of {} bytes", limits::NAME_BYTES))
    } else if let Some(twice) = options.iter().find(|option| !ids.insert(&option.id)) {
        Err(format!("two options have the id {}", quoted(&twice.id)))
    } else {
        Ok(())
    }
}

/// What `named` means by id or else by label, then the defaults, and for one pick else the first.
fn recommended(gate: &Gate, named: &Value) -> Vec<String> {
    let find = |name: String| {
        let by = |field: fn(&GateOption) -> &String| {
            gate.options.iter().find(|option| *field(option) == name)
        };
        Some(by(|option| &option.id).or_else(|| by(|option| &option.label))?.id.clone())
    };
    let names = named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice);
    let advised: Vec<_> =
        names.iter().filter_map(word).filter_map(find).chain(gate.recommended.clone()).collect();
    let ids = gate.options.iter().map(|option| option.id.clone());
    match gate.multi {
        true => ids.filter(|id| advised.contains(id)).collect(),
        false => advised.into_iter().chain(ids).take(1).collect(),
    }
}
