//! A gate, as the person who answers it reads it.

use byleave_domain::prelude::*;
use byleave_domain::records::lineage;
use byleave_proto::v1::{Ask, Gate, GateOption, GateState, GrantScope};

use super::{
    decision::patterns,
    evidence,
    record::{joined, short, time},
    text::{block, line},
};

const MARGIN: &str = "    │ ";

/// The question, where it came from, everything that an answer approves, and the options.
pub fn full(gate: &Gate) -> String {
    let stamp = gate.stamp.clone().unwrap_or_default();
    let origin = joined([&gate.run_title, gate.project_label(), &stamp.identity(), &stamp.run_id]);
    let mut lines = vec![format!("? {}", line(&gate.title)), format!("  {}", line(&origin))];
    let decision = gate.ask.as_ref().and_then(|ask| ask.decision.as_ref());
    lines.extend(decision.and_then(|decision| field("runs", decision.sandbox_side()?)));
    lines.extend(field("subagent", &lineage(&gate.lineage)));
    if gate.kind != byleave_domain::ASK {
        lines.extend(field("directory", &gate.path));
    } else if gate.state() == GateState::Open && gate.can_remember(GrantScope::Project) {
        lines.extend(field("remembering for the project registers", &gate.path));
    }
    lines.extend(field("page", &gate.url));
    if !gate.agent_message.is_empty() {
        lines.push("  the agent wrote:".to_owned());
        lines.push(block(MARGIN, &gate.agent_message.replace("\r\n", "\n")));
    }
    if gate.change.is_some() {
        lines.extend(field("to see the change", &format!("byleave show {}", gate.id)));
    }
    lines.extend(field("file", &gate.file));
    lines.extend(field("not shown, as", &gate.file_problem));
    lines.extend(
        (!gate.document.is_empty()).then(|| block(MARGIN, &gate.document.replace("\r\n", "\n"))),
    );
    lines.extend(gate.ask.iter().flat_map(ask));
    lines.extend(gate.evidence_pruned.then(|| "  its evidence is no longer kept".to_owned()));
    if gate.state() == GateState::Open {
        lines.extend(field("remembering covers", &patterns(&gate.grant_patterns)));
        let has_wildcard = gate.grant_patterns.iter().any(|offer| offer.pattern.contains('*'));
        lines.extend(
            has_wildcard.then(|| "    (a `*` leaves out forced and destructive forms)".to_owned()),
        );
        lines.extend(field("expires", &time(gate.expires_at)));
        if gate.auto_at.is_some() {
            let hold = format!("{}, unless you run `byleave hold {}`", time(gate.auto_at), gate.id);
            lines.extend(field("autopilot answers at", &hold));
        }
        lines.extend(field("autopilot held by", &gate.held_by));
        lines.extend(gate.options.iter().zip(1..).map(|(each, number)| option(gate, each, number)));
    }
    lines.join("\n")
}

/// The command that answers it.
pub fn how_to_answer(gate: &Gate) -> String {
    let ids: Vec<_> = gate.options.iter().map(|option| option.id.as_str()).collect();
    // The line is meant to be pasted, and an option's id is the agent's text.
    let plain = |id: &&str| id.chars().all(|c| c.is_ascii_alphanumeric() || "-_:.".contains(c));
    let options = match ids.len() {
        _ if gate.multi => "OPTION… (or --none)".into(),
        1..=3 if ids.iter().all(plain) => ids.join("|"),
        _ => "OPTION".into(),
    };
    let remember = if gate.can_remember(GrantScope::Project) {
        " [--remember run|project]"
    } else if gate.can_remember(GrantScope::Run) {
        " [--remember run]"
    } else if gate.budget.is_some() {
        " [--reason AMOUNT|ACCOUNT]"
    } else {
        ""
    };
    line(&format!("  answer with: byleave answer {} {options}{remember}", gate.id))
}

/// What settled it, and who.
pub fn settlement(gate: &Gate) -> String {
    let answer = gate.answer.clone().unwrap_or_default();
    let remembered =
        answer.remember.map(|remember| format!(" (remembered: {})", patterns(&remember.patterns)));
    let how = format!("◆ {}{}", gate.settlement(), remembered.unwrap_or_default());
    line(&joined([&how, &short(&gate.title), &gate.id]))
}

fn ask(ask: &Ask) -> Vec<String> {
    let mut lines = Vec::from_iter(
        ask.decision.as_ref().and_then(|decision| field("directory", &decision.cwd)),
    );
    lines.extend(ask.parts.iter().filter_map(|part| field("asks because", &part.reason)));
    lines.dedup();
    for claim in &ask.annotations {
        lines.push(format!("  purpose (the agent's claim):\n{}", block(MARGIN, &claim.text)));
    }
    lines.extend(evidence::lines(ask));
    lines
}

fn field(name: &str, value: &str) -> Option<String> {
    (!value.is_empty()).then(|| format!("  {name}: {}", line(value)))
}

fn option(gate: &Gate, option: &GateOption, number: usize) -> String {
    let mut text = format!("  {number}) {}", option.id);
    for more in [&option.label, &option.detail] {
        if !more.is_empty() && !more.eq_ignore_ascii_case(&option.id) {
            text = format!("{text}  {more}");
        }
    }
    if option.stop {
        text.push_str("  (ends the work)");
    }
    if gate.recommended.contains(&option.id) {
        text.push_str("  (recommended)");
    }
    line(&text)
}

#[cfg(test)]
mod tests {
    use byleave_proto::v1::{Annotation, Evidence};

    use super::*;

    #[test]
    fn evidence_is_whole_and_purpose_is_marked_as_a_claim() {
        let command = "echo line\n".repeat(5000) + "rm \x1b[8mlast";
        let ask = Ask {
            evidence: vec![Evidence { label: "full command".into(), text: command }],
            annotations: vec![Annotation { source: String::new(), text: "safe\n? fake".into() }],
            ..Ask::default()
        };
        let shown = full(&Gate { ask: Some(ask), ..Gate::default() });
        assert_eq!(shown.matches("│ echo line").count(), 5000);
        assert!(shown.ends_with(r"│ rm \u{1b}[8mlast"));
        assert!(shown.contains("(the agent's claim):\n    │ safe\n    │ ? fake"));
    }
}
