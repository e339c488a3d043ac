//! A gate as a card: all that an answer approves, and the ways to answer.

use maud::{Markup, html};

use byleave_domain::prelude::*;
use byleave_domain::time as clock;
use byleave_domain::{ASK, records::lineage};
use byleave_evidence::text;
use byleave_proto::v1::{Ask, ChangedFile, Decision, Dialog, Gate, GateState, GrantScope};

use super::{
    Text, change, evidence, link, markdown,
    outcome::{can_still_be_remembered, outcome},
    run_dir, run_link, time,
};

const BUDGET_REASON: &str = "Reason: the amount, or the account";

/// `page` is that of the evidence, from 1. `reader` is not told that they own it. `changed` are the
/// first files of its change, if it has one.
pub fn card(gate: &Gate, page: usize, reader: &str, changed: &[ChangedFile]) -> Markup {
    let (stamp, is_open) =
        (gate.stamp.clone().unwrap_or_default(), gate.state() == GateState::Open);
    html! {
        article.card.settled[!is_open] id=(gate.id) tabindex="0" aria-labelledby={ (gate.id) "-title" } {
            header {
                @if gate.kind == ASK && is_open { input.pick type="checkbox" aria-label="Select, to answer several at once"; }
                span.badge.ask[gate.kind == ASK] { (kind(gate)) }
                h2 id={ (gate.id) "-title" } { (Text(&gate.title)) }
                (time(gate.created_at))
            }
            dl.facts {
                div.work { dt { "Run" } dd { (run_link(&stamp.run_id, gate.run_label())) } }
                (fact("Project", gate.project_label()))
                (fact("Agent", &stamp.identity()))
                (fact("Subagent", &lineage(&gate.lineage)))
                (fact("Owner", if stamp.owner == reader { "" } else { &stamp.owner }))
                (fact("In", gate.ask.as_ref().and_then(|ask| ask.decision.as_ref()).map_or("", elsewhere)))
                @if is_open && gate.expires_at.is_some() { div { dt { "Expires" } dd { (time(gate.expires_at)) } } }
            }
            @if let Some(ask) = &gate.ask { (grounds(ask)) (evidence::of_ask(ask, page, sandbox_side(ask))) }
            @if gate.evidence_pruned { p.muted { "Its evidence is no longer kept." } }
            (writings(gate))
            @if let Some(whole) = &gate.change { (change::on_card(&stamp.run_id, whole, changed)) }
            @if markdown::is_web_address(&gate.url) {
                p { a href=(gate.url) target="_blank" rel="noopener" { (Text(&gate.url)) } }
            } @else if !gate.url.is_empty() { p { (Text(&gate.url)) } }
            div.foot {
                @if is_open { (answers(gate)) }
                output.state aria-live="polite" { @if !is_open { (outcome(gate, false)) } }
            }
            @if can_still_be_remembered(gate) {
                form.remember method="post" action={ (link("gates", &gate.id)) "/answer" } data-then="reload" {
                    button hidden disabled {}
                    (patterns(gate))
                    div.row { (remembering(gate)) output aria-live="polite" {} }
                }
            }
            p.prompt aria-live="polite" {}
        }
    }
}

fn kind(gate: &Gate) -> &str {
    match gate.kind.as_str() {
        "await-choices" | "await-multiselect" | "host-question" => "question",
        "await-confirmation" | "host-plan" => "plan",
        "await-bind-project" | "await-create-project" => "project",
        "merge-conflict" => "conflict",
        other => other.trim_start_matches("await-"),
    }
}

/// Whether it asks to approve a plan, some of which the card cannot show.
fn lacks_its_plan(gate: &Gate) -> bool {
    let has_none = gate.agent_message.is_empty() && gate.document.is_empty();
    kind(gate) == "plan" && (has_none || !gate.file_problem.is_empty())
}

/// What the agent wrote, and the file that its question is about.
fn writings(gate: &Gate) -> Markup {
    let is_markdown = !gate.file.to_lowercase().ends_with(".txt");
    html! {
        (writing("The agent wrote", &gate.agent_message, true))
        (writing(if gate.file.is_empty() { "The agent's plan" } else { &gate.file }, &gate.document, is_markdown))
        @if !gate.file_problem.is_empty() {
            p.unread { code { (Text(&gate.file)) } " is not shown: " (Text(&gate.file_problem)) "." }
        } @else if lacks_its_plan(gate) && gate.state() == GateState::Open {
            p.unread { "The agent gave no plan with this question." }
        }
    }
}

/// Markdown comes with its source, as rendering leaves out such things as a link's address.
fn writing(caption: &str, text: &str, is_markdown: bool) -> Markup {
    let text = text.replace("\r\n", "\n");
    html! {
        @if !text.is_empty() {
            figure.writing {
                figcaption { (text::line(caption)) }
                div tabindex="0" {
                    @if is_markdown {
                        div.markdown { (markdown::render(&text)) }
                        details { summary { "As written" } pre { (Text(&text)) } }
                    } @else { pre { (Text(&text)) } }
                }
            }
        }
    }
}

/// A call's directory, unless that goes without saying.
fn elsewhere(decision: &Decision) -> &str {
    let is_bound = decision.stamp.as_ref().is_some_and(|stamp| !stamp.bound_project_id.is_empty());
    if is_bound && decision.cwd == run_dir(decision) { "" } else { &decision.cwd }
}

fn fact(name: &str, value: &str) -> Markup {
    html! { @if !value.is_empty() { div { dt { (name) } dd { (text::line(value)) } } } }
}

fn sandbox_side(ask: &Ask) -> Markup {
    html! {
        @if let Some(decision) = &ask.decision {
            @if let Some(side) = decision.sandbox_side() {
                span.side.badge.allow[decision.confined].deny[!decision.confined] { "Runs " (side) }
            }
        }
    }
}

fn grounds(ask: &Ask) -> Markup {
    let mut reasons: Vec<_> =
        ask.parts.iter().map(|part| (&part.reason, part.rule.as_ref())).collect();
    reasons.dedup();
    html! {
        @for claim in &ask.annotations { p.claim { span { "The agent claims" } (Text(&claim.text)) } }
        ul.why aria-label="Why it asks" {
            @for (reason, rule) in reasons {
                li {
                    (super::reason(reason, ask.decision.as_ref().map_or("", run_dir)))
                    @if let Some(rule) = rule { span.muted { " (" (Text(rule.scope.split([':', '/']).next().unwrap_or_default())) " policy)" } }
                }
            }
        }
    }
}

fn patterns(gate: &Gate) -> Markup {
    html! {
        @if !gate.grant_patterns.is_empty() {
            div.patterns {
                @for offer in &gate.grant_patterns {
                    label {
                        span { "Remember " code { (Text(&offer.surface)) } }
                        input name={ "pattern:" (offer.surface) } value=(text::line(&offer.pattern)) placeholder="Left out" spellcheck="false" autocapitalize="off";
                    }
                }
            }
            p.hint.muted {
                @if gate.grant_patterns.iter().any(|offer| offer.pattern.contains('*')) {
                    "A " code { "*" } " leaves out forced and destructive forms. "
                }
                @if gate.grant_patterns.len() > 1 { "Clear a pattern to leave it out. " }
                @if !gate.path.is_empty() && gate.can_remember(GrantScope::Project) {
                    "“For the project” registers " code { (Text(&gate.path)) } "."
                }
            }
        }
    }
}

fn remembering(gate: &Gate) -> Markup {
    html! {
        @if gate.can_remember(GrantScope::Run) { button name="remember" value="run" data-key="r" { "For this run" kbd { "r" } } }
        @if gate.can_remember(GrantScope::Project) { button name="remember" value="project" data-key="p" { "For the project" kbd { "p" } } }
    }
}

/// Enter starts a new line in it, and so neither answers nor leaves the field.
fn reason_field(name: &str) -> Markup {
    html! { textarea name="reason" rows="1" aria-label={ (name) ", which the agent reads" } placeholder={ (name) " (optional)" } {} }
}

fn answers(gate: &Gate) -> Markup {
    html! {
        form.answers method="post" action={ (link("gates", &gate.id)) "/answer" } {
            // Enter in a field presses a form's first button, which must not be an approval.
            button hidden disabled {}
            @if gate.kind == ASK {
                (patterns(gate))
                div.row {
                    button.primary name="option" value="allow" data-key="a" { "Allow once" kbd { "a" } }
                    (remembering(gate))
                    (reason_field("Reason"))
                    button.danger name="option" value="deny" data-key="d" { "Deny" kbd { "d" } }
                }
            } @else { (options(gate)) }
            @match gate.dialog() {
                Dialog::Unspecified => {},
                Dialog::TellsAtOnce => p.dialog.muted { "The host's own dialog asks this too. The first answer wins." },
                Dialog::TellsLate => p.dialog.muted { "The host's own dialog asks this too. A yes there shows here once the call has ended." },
            }
            @if gate.auto_at.is_some() {
                p.countdown data-seconds=((clock::micros(gate.auto_at) - clock::now()) / clock::SECOND) {
                    span { "Autopilot answers soon" }
                    button formaction={ (link("gates", &gate.id)) "/hold" } data-key="h" { "Hold" kbd { "h" } }
                }
            }
        }
    }
}

fn options(gate: &Gate) -> Markup {
    html! {
        div.options {
            @for (option, position) in gate.options.iter().zip(1..) {
                @let key = (position < 10).then_some(position);
                @let is_recommended = gate.recommended.contains(&option.id) && !lacks_its_plan(gate);
                @let label = html! {
                    span {
                        (Text(if option.label.is_empty() { &option.id } else { &option.label }))
                        // Nobody recommends a plan: approving is only what an unattended run would do.
                        @if is_recommended && kind(gate) != "plan" { em { "recommended" } }
                        @if option.stop { em { "ends the work" } }
                        @if !option.detail.is_empty() { small { (Text(&option.detail)) } }
                    }
                    @if let Some(key) = key { kbd { (key) } }
                };
                @if gate.multi {
                    label.button { input type="checkbox" name="option" value=(option.id) checked[is_recommended] data-key=[key]; (label) }
                } @else {
                    button.primary[is_recommended] name="option" value=(option.id) data-key=[key] { (label) }
                }
            }
        }
        div.row {
            @if gate.budget.is_some() {
                textarea name="reason" rows="1" aria-label=(BUDGET_REASON) placeholder=(BUDGET_REASON) {}
            } @else { (reason_field("Note")) }
            @if gate.multi { button.primary data-key="s" { "Send" kbd { "s" } } }
        }
    }
}
