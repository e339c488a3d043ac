//! The notice that puts a question at a host's terminal, and the prompt that answers it. Pure.

use byleave_domain::limits;
use byleave_domain::prelude::*;
use byleave_proto::v1::{AnswerGateRequest, Gate, GateOption, GateState};

use crate::quote::quoted;

const SHOWN_OPTIONS: usize = 20;

pub fn notice(gate: &Gate) -> String {
    let label = |(option, number): (&GateOption, u32)| {
        format!("{number}) {}", quoted(&limits::clip(&option.label, 60)))
    };
    let options: Vec<_> = gate.options.iter().take(SHOWN_OPTIONS).zip(1..).map(label).collect();
    format!(
        "byleave: {} {}. Type a number as your next prompt, or answer with `byleave answer {}` \
         and then send any prompt.",
        quoted(&gate.title),
        options.join(" "),
        gate.id,
    )
}

/// What the notice's numbers stand for, if the gate's options can change after it.
pub fn shown_ids(gate: &Gate) -> Vec<String> {
    let shown = gate.options.iter().take(SHOWN_OPTIONS).filter(|_| gate.offers_projects);
    shown.map(|option| option.id.clone()).collect()
}

/// `gate` with the options that its notice showed. One that has gone keeps its number.
fn as_shown(gate: Gate, shown_ids: &[String]) -> Gate {
    if !gate.offers_projects {
        return gate;
    }
    let option = |id: &String| {
        let listed = gate.options.iter().find(|option| option.id == *id);
        listed.cloned().unwrap_or_else(|| GateOption::new(id, id))
    };
    Gate { options: shown_ids.iter().map(option).collect(), ..gate }
}

/// The same, with its other options after them, for a turn's end that is reported again.
pub fn with_shown_options_first(gate: Gate, shown_ids: &[String]) -> Gate {
    let others = gate.options.iter().filter(|option| !shown_ids.contains(&option.id));
    let others = Vec::from_iter(others.filter(|_| gate.offers_projects).cloned());
    let mut gate = as_shown(gate, shown_ids);
    gate.options.extend(others);
    gate
}

/// A prompt that is nothing but an option of the open gate, or one with a note after a colon.
pub fn typed_answer(gate: &Gate, shown_ids: &[String], prompt: &str) -> Option<AnswerGateRequest> {
    let shown = as_shown(gate.clone(), shown_ids);
    let picks = |typed: &str| match typed.trim().parse::<usize>() {
        Ok(_) => shown.picks(typed),
        Err(_) => gate.picks(typed),
    };
    let mut readings = [(prompt, "")].into_iter().chain(prompt.split_once(':'));
    let (options, note) = readings.find_map(|(typed, note)| Some((picks(typed)?, note.trim())))?;
    (gate.state() == GateState::Open).then(|| AnswerGateRequest {
        gate_id: gate.id.clone(),
        options,
        reason: note.to_owned(),
        ..Default::default()
    })
}
