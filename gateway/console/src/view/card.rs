//! A gate as a card: all that an answer approves, and the ways to answer.

use maud::{Markup, html};

use byleave_domain::prelude::*;
use byleave_domain::time as clock;
use byleave_domain::{ASK, records::lineage};
use byleave_evidence::{Kind, Line, sections, text};
use byleave_proto::v1::{Ask, Decision, Gate, GateState, GrantScope};

use super::{Text, link, markdown, number, run_dir, time};

const PAGE_LINES: usize = 200;

/// `page` is that of the evidence, from 1.
pub fn card(gate: &Gate, page: usize) -> Markup {
    let (stamp, is_open) =
        (gate.stamp.clone().unwrap_or_default(), gate.state() == GateState::Open);
    let kind = gate.kind.trim_start_matches("await-").replace('-', " ");
    html! {
        article.card.settled[!is_open] id=(gate.id) tabindex="0" aria-labelledby={ (gate.id) "-title" } {
            header {
                @if gate.kind == ASK && is_open { input.pick type="checkbox" aria-label="Select, to answer several at once"; }
                span.badge.ask[gate.kind == ASK] { (kind) }
                h2 id={ (gate.id) "-title" } { (Text(&gate.title)) }
                (time(gate.created_at))
            }
            dl.facts {
                (fact("Project", if stamp.bound_project_id.is_empty() { "none yet" } else { &stamp.bound_project_id }))
                div { dt { "Run" } dd { a href=(link("runs", &stamp.run_id)) { (Text(&stamp.run_id)) } } }
                (fact("Agent", &stamp.identity()))
                (fact("Subagent", &lineage(&gate.lineage)))
                (fact("Owner", &stamp.owner))
                (fact("In", gate.ask.as_ref().and_then(|ask| ask.decision.as_ref()).map_or("", elsewhere)))
                (fact("File", &gate.file))
                @if gate.expires_at.is_some() { div { dt { "Expires" } dd { (time(gate.expires_at)) } } }
            }
            @if let Some(ask) = &gate.ask { (sandbox_side(ask)) (grounds(ask)) (evidence(ask, page)) }
            @if gate.evidence_pruned { p.muted { "Its evidence is no longer kept." } }
            @if markdown::is_web_address(&gate.url) {
                p { a href=(gate.url) target="_blank" rel="noopener" { (Text(&gate.url)) } }
            } @else if !gate.url.is_empty() { p { (Text(&gate.url)) } }
            @if !gate.document.is_empty() { pre.document tabindex="0" { (Text(gate.document.replace("\r\n", "\n"))) } }
            @if is_open { (answers(gate)) }
            output.state aria-live="polite" { @if !is_open { (settlement(gate)) } }
        }
    }
}

/// What settled a gate, and any warning about what was remembered.
pub fn settlement(gate: &Gate) -> String {
    let warnings = gate.warnings().into_iter().map(|warning| format!("Warning: {warning}"));
    text::line(&Vec::from_iter([gate.settlement()].into_iter().chain(warnings)).join(". "))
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
                p.side { span.badge.allow[decision.confined].deny[!decision.confined] { "Runs " (side) } }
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
                    @if let Some(rule) = rule { span.muted { " (" (Text(&rule.scope)) " policy)" } }
                }
            }
        }
    }
}

fn evidence(ask: &Ask, page: usize) -> Markup {
    let sections = sections(ask);
    let label =
        sections.iter().map(|section| section.label.as_str()).collect::<Vec<_>>().join(", then ");
    let lines: Vec<_> = sections.iter().flat_map(|section| &section.lines).collect();
    let last = lines.len().div_ceil(PAGE_LINES).max(1);
    let page = page.clamp(1, last);
    let turns =
        [("First", 1), ("Previous", page.saturating_sub(1)), ("Next", page + 1), ("Last", last)];
    html! {
        figure.evidence {
            figcaption {
                span { (label) }
                @if last > 1 {
                    span.pager {
                        "page " (page) " of " (last) ", " (number(lines.len() as u64)) " lines"
                        @for (name, to) in turns {
                            button.quiet type="button" name=(name) data-page=(to) disabled[to == page || !(1..=last).contains(&to)] { (name) }
                        }
                    }
                }
            }
            pre tabindex="0" { @for each in lines.iter().skip((page - 1) * PAGE_LINES).take(PAGE_LINES) { (line(each)) } }
        }
    }
}

fn line(line: &Line) -> Markup {
    let class = match line.kind {
        Kind::Plain => "line",
        Kind::Heading => "line heading",
        Kind::Added => "line added",
        Kind::Removed => "line removed",
    };
    html! {
        span class=(class) {
            @for (piece, needs_approval) in line.pieces() {
                @if needs_approval { mark { (text::with_tabs(piece)) } } @else { (text::with_tabs(piece)) }
            }
        }
    }
}

fn answers(gate: &Gate) -> Markup {
    html! {
        form.answers method="post" action={ (link("gates", &gate.id)) "/answer" } {
            // Enter in a field presses a form's first button, which must not be an approval.
            button hidden disabled {}
            @if gate.kind == ASK {
                @if !gate.grant_patterns.is_empty() {
                    div.patterns {
                        @for offer in &gate.grant_patterns {
                            label {
                                "Remembering covers " code { (Text(&offer.surface)) }
                                input name={ "pattern:" (offer.surface) } value=(text::line(&offer.pattern)) placeholder="Left out" spellcheck="false" autocapitalize="off";
                            }
                        }
                    }
                    p.hint.muted {
                        @if gate.grant_patterns.iter().any(|offer| offer.pattern.contains('*')) {
                            "A " code { "*" } " leaves out forced and destructive forms. "
                        }
                        @if gate.grant_patterns.len() > 1 { "Clear a pattern to leave it out." }
                    }
                }
                div.row {
                    button.primary name="option" value="allow" data-key="a" { "Allow once" kbd { "a" } }
                    @if !gate.grant_patterns.is_empty() {
                        button name="remember" value="run" data-key="r" { "For this run" kbd { "r" } }
                        @if gate.can_remember(GrantScope::Project) { button name="remember" value="project" data-key="p" { "For the project" kbd { "p" } } }
                    }
                    input name="reason" aria-label="Reason, which the agent reads" placeholder="Reason (optional)" data-key="n";
                    button.danger name="option" value="deny" data-key="d" { "Deny" kbd { "d" } }
                }
            } @else { (options(gate)) }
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
                @let (key, is_recommended) = ((position < 10).then_some(position), gate.recommended.contains(&option.id));
                @let label = html! {
                    span {
                        (Text(if option.label.is_empty() { &option.id } else { &option.label }))
                        @if is_recommended { em { "recommended" } }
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
            input name="reason" aria-label="Note, which the agent reads" placeholder="Note for the agent (optional)" data-key="n";
            @if gate.multi { button.primary data-key="s" { "Send" kbd { "s" } } }
        }
    }
}
