//! A decision in a row of a list.

use maud::{Markup, html};

use byleave_domain::prelude::*;
use byleave_domain::records::lineage;
use byleave_proto::v1::{Decision, Part, Verdict};

use super::{Text, badge, link, reason, run_dir};

/// The call, as a link to all of it, and why it got its verdict.
pub fn call(decision: &Decision) -> Markup {
    let (headline, here) = (decision.headline(), link("decisions", &decision.id));
    html! {
        a.call href=(here) { code { (Text(&headline)) } @if headline.ends_with('…') { " " span.more { "Show all" } } }
        small { (reason(&decision.reason, run_dir(decision))) }
        @if !decision.lineage.is_empty() { small { "Subagent " b { (Text(lineage(&decision.lineage))) } } }
    }
}

/// Its verdict. One that monitor mode did not enforce must not look like one that was.
pub fn verdict(decision: &Decision) -> Markup {
    html! {
        @if decision.monitored { span.badge.monitored { "would " (decision.verdict().to_string()) } small { "ran in monitor mode" } }
        @else { (badge(&decision.verdict())) }
        @if decision.confined && decision.verdict() == Verdict::Allow { small { "in the sandbox" } }
    }
}

/// Who or what decided it.
pub fn decider(decision: &Decision) -> Markup {
    let by = decision.decided_by.as_ref().map(ToString::to_string);
    let by = Text(by.unwrap_or_else(|| "nobody yet".to_owned()));
    html! { @if decision.gate_id.is_empty() { (by) } @else { a href=(link("gates", &decision.gate_id)) { (by) } } }
}

/// Each part of a call, with its verdict and the rule that gave it.
pub fn parts(parts: &[Part], scope_label: impl Fn(&str) -> String) -> Markup {
    html! {
        ul.parts {
            @for part in parts {
                li {
                    (badge(&part.verdict())) " " code { (Text(&part.value)) }
                    small { @match part.rule.as_ref().filter(|_| part.cause != "grant") {
                        Some(rule) => {
                            (Text(&rule.surface)) " rule " code { (Text(&rule.pattern)) } " · " (Text(scope_label(&rule.scope)))
                            @if rule.version > 0 { ", version " (rule.version) }
                        },
                        None => (super::prose(&part.reason)),
                    } }
                }
            }
        }
    }
}
