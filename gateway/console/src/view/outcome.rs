//! What became of a gate, as its card says it.

use maud::{Markup, html};

use byleave_domain::ASK;
use byleave_domain::prelude::*;
use byleave_proto::v1::{ActorKind, Gate, GrantScope};

use super::{Text, link, prose};

/// The picks that refuse what a gate asks for.
const REFUSALS: [&str; 2] = ["deny", "decline"];

/// What settled a gate. `is_late` tells the reader that their own answer came after that.
pub fn outcome(gate: &Gate, is_late: bool) -> Markup {
    let answer = gate.answer.clone().unwrap_or_default();
    let tone = match answer.options.as_slice() {
        [] if !gate.multi => "closed",
        [only] if REFUSALS.contains(&only.as_str()) => "deny",
        _ => "allow",
    };
    html! {
        div class={ "outcome " (tone) } {
            @if is_late { p { "Your answer came too late, and changed nothing." } }
            p { b { (Text(headline(gate))) } @if !answer.reason.is_empty() { ": " (Text(&answer.reason)) } }
            @for late in &gate.overtaken {
                p { "The host had acted on its dialog, so the answer of " (Text(late.by.clone().unwrap_or_default().to_string())) " had no effect." }
            }
            @if let Some(remember) = &answer.remember {
                p {
                    "Remembered for " @if remember.scope() == GrantScope::Project { "the project:" } @else { "this run:" }
                    @for each in &remember.patterns { " " code { (Text(&each.pattern)) } }
                }
            }
            @for warning in gate.warnings() { p.warning { "Warning: " (prose(&warning)) } }
            @if can_still_be_remembered(gate) { p { a href=(link("gates", &gate.id)) { "Remember it, so that it stops asking" } } }
        }
    }
}

/// Whether it was allowed in a host's dialog, which could not remember it.
pub fn can_still_be_remembered(gate: &Gate) -> bool {
    gate.can_remember(GrantScope::Run)
        && gate.answer.as_ref().is_some_and(|answer| {
            answer.options == ["allow"]
                && answer.remember.is_none()
                && answer.by.as_ref().is_some_and(|by| by.kind() == ActorKind::HostDialog)
        })
}

fn headline(gate: &Gate) -> String {
    let by = gate.answer.as_ref().and_then(|answer| answer.by.clone()).unwrap_or_default();
    match (gate.picked_labels().as_slice(), by.kind()) {
        ([], ActorKind::Expiry) => "Expired without an answer".to_owned(),
        ([], ActorKind::Cancellation) => "Withdrawn without an answer".to_owned(),
        ([], ActorKind::System) => format!("Closed by {by}"),
        ([], _) => format!("None picked by {by}"),
        ([only], _) if gate.kind == ASK && only == "allow" => format!("Allowed by {by}"),
        _ if gate.kind == ASK => format!("Denied by {by}"),
        (labels, _) => format!("“{}” picked by {by}", labels.join("”, “")),
    }
}
