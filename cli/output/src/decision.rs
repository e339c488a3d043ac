//! Verdicts: listed, exported and explained.

use anyhow::Result;
use byleave_domain::limits::clip;
use byleave_domain::prelude::*;
use byleave_domain::records::Names;
use byleave_proto::v1::{CheckResponse, Decision, GrantPattern, RuleRef};

use super::{csv, record::time, table, text::line};

/// Decisions as a table.
pub fn list(decisions: &[Decision], names: &Names) -> String {
    let rows = decisions.iter().map(|decision| {
        let (verdict, stamp) = (decision.verdict(), decision.stamp.clone().unwrap_or_default());
        [
            time(decision.created_at),
            clip(names.run(&stamp.run_id), 30).into_owned(),
            names.project(&stamp.bound_project_id).to_owned(),
            match (decision.unenforced_by(), decision.confined) {
                (Some(mode), _) => format!("{verdict} ({mode})"),
                (_, true) => format!("{verdict} (sandbox)"),
                _ => verdict.to_string(),
            },
            decision.decided_by.as_ref().map(ToString::to_string).unwrap_or_default(),
            clip(&deciding_rule(decision).map(rule).unwrap_or_default(), 50).into_owned(),
            decision.tool.clone(),
            clip(&decision.subject, 80).into_owned(),
        ]
    });
    table(
        ["TIME", "RUN", "PROJECT", "VERDICT", "BY", "RULE", "TOOL", "SUBJECT"],
        rows,
        "No decisions.",
    )
}

/// Decisions as CSV.
pub fn export(decisions: &[Decision], with_header: bool) -> Result<String> {
    let rows = decisions.iter().map(|decision| {
        let (stamp, by) = (
            decision.stamp.clone().unwrap_or_default(),
            decision.decided_by.clone().unwrap_or_default(),
        );
        let rule = deciding_rule(decision).cloned().unwrap_or_default();
        [
            decision.id.clone(),
            time(decision.created_at),
            stamp.run_id.clone(),
            stamp.bound_project_id.clone(),
            stamp.owner.clone(),
            stamp.identity(),
            decision.tool.clone(),
            decision.subject.clone(),
            decision.verdict().to_string(),
            decision.monitored.to_string(),
            by.kind().to_string(),
            by.name,
            rule.scope,
            rule.version.to_string(),
            rule.surface,
            rule.pattern,
            decision.reason.clone(),
            decision.confined.to_string(),
        ]
    });
    let header = "id time run project owner adapter tool subject verdict monitored source by scope version surface pattern reason confined";
    let mut names = header.split(' ');
    let header = std::array::from_fn(|_| names.next().unwrap_or_default().to_owned());
    csv::rows(with_header.then_some(header).into_iter().chain(rows))
}

/// The verdict, then each part with its rule and the rules that did not decide it.
pub fn explanation(checked: &CheckResponse) -> String {
    let mut lines = vec![line(&format!("{}: {}", checked.verdict(), checked.reason))];
    if checked.monitored {
        lines.push("Monitor mode would record this and let the call through.".into());
    }
    if checked.confined {
        lines.push("It would run in the sandbox.".into());
    }
    for part in &checked.parts {
        lines.push(line(&format!("  {:<5}  {}  {}", part.verdict(), part.surface, part.value)));
        let by = part
            .rule
            .as_ref()
            .map_or_else(|| part.reason.clone(), |source| format!("by {}", rule(source)));
        let others = part.considered.iter().map(|other| format!("not {}", rule(other)));
        lines.extend([by].into_iter().chain(others).map(|text| line(&format!("         {text}"))));
    }
    if !checked.grant_patterns.is_empty() {
        lines.push(line(&format!(
            "Remembering it would cover {}.",
            patterns(&checked.grant_patterns)
        )));
    }
    lines.join("\n")
}

/// The patterns of a grant, on one line.
pub fn patterns(patterns: &[GrantPattern]) -> String {
    let each = patterns.iter().map(|offer| format!("{} `{}`", offer.surface, offer.pattern));
    each.collect::<Vec<_>>().join(", ")
}

/// Parts come strictest first.
fn deciding_rule(decision: &Decision) -> Option<&RuleRef> {
    decision.parts.first()?.rule.as_ref()
}

fn rule(RuleRef { surface, pattern, scope, version }: &RuleRef) -> String {
    let version = if *version == 0 { String::new() } else { format!(" v{version}") };
    format!("{surface} `{pattern}` ({scope}{version})")
}
