//! What the audit trail says of decisions, grants and policies.

use std::time::Duration;

use tokio::time::sleep;

use byleave_db::{AuditRecord, Db, Trail};
use byleave_domain::prelude::*;
use byleave_domain::{Caller, limits, records::lineage};
use byleave_proto::v1::{
    ActorKind, AuditEntry, AuditKind, Decision, Grant, GrantScope, Policy, Verdict,
};
use byleave_tool_call::{MASK, secret_text};

/// As much of a command as outlasts its evidence.
const KEPT_CHARS: usize = 200;

const NUMBERING_PERIOD: Duration = Duration::from_secs(3600);
/// Leaves SQLite's writer to the decisions most of the time.
const NUMBERING_PAUSE: Duration = Duration::from_millis(50);

/// A decision as an entry. Each verdict that it has had has an id of its own.
pub fn of_decision(decision: Decision) -> AuditEntry {
    let (stamp, by) = (decision.stamp.clone(), decision.decided_by.clone());
    let (stamp, by) = (stamp.unwrap_or_default(), by.unwrap_or_default());
    let source = match by.kind() {
        // Only the rules can leave a call open.
        ActorKind::Unspecified => ActorKind::Rule,
        kind => kind,
    };
    let is_person = matches!(source, ActorKind::Person | ActorKind::HostDialog);
    let deciding = decision.parts.iter().filter(|part| part.verdict == decision.policy_verdict);
    let rule = deciding.filter_map(|part| part.rule.as_ref()).next();
    let (verdict, flag) = (decision.verdict(), |is_set| if is_set { "true" } else { "" });
    let details = [
        ("verdict", verdict.to_string()),
        ("source", source.to_string()),
        ("tool", limits::clip(&decision.tool, limits::NAME_BYTES).into_owned()),
        ("subject", first_line(&decision.subject)),
        ("agent", stamp.identity()),
        ("subagent", first_line(&lineage(&decision.lineage))),
        ("owner", stamp.owner),
        ("run_id", stamp.run_id),
        ("project_id", stamp.bound_project_id),
        ("account", stamp.account),
        ("gate_id", decision.gate_id.clone()),
        ("grant_id", if source == ActorKind::Grant { by.name.clone() } else { String::new() }),
        (
            "rule",
            rule.map(|it| first_line(&format!("{} {}", it.surface, it.pattern)))
                .unwrap_or_default(),
        ),
        ("policy", rule.map(|it| format!("{} {}", it.scope, it.version)).unwrap_or_default()),
        ("confined", flag(decision.confined && verdict == Verdict::Allow).to_owned()),
        ("monitored", flag(decision.monitored).to_owned()),
    ];
    let details = details.into_iter().filter(|(_, value)| !value.is_empty());
    AuditEntry {
        id: format!("{}.{verdict}.{source}", decision.id),
        at: decision.settled_at.or(decision.created_at),
        kind: AuditKind::Decision.into(),
        actor: if is_person && !by.name.is_empty() { by.name } else { source.to_string() },
        target: decision.id,
        details: details.map(|(key, value)| (key.to_owned(), value)).collect(),
        ..AuditEntry::default()
    }
}

/// A pattern is cut from the unmasked call, so it is left out if that held a secret.
pub fn grant_created(grant: &Grant, approved: &Decision) -> AuditRecord {
    let held_secret = approved.subject.contains(MASK) || approved.input_json.contains(MASK);
    let pattern =
        if held_secret { MASK.into() } else { secret_text::replace(&grant.pattern, MASK) };
    let by = Caller::member(&grant.granted_by);
    of_grant(&by, AuditKind::GrantCreated, grant)
        .with("pattern", first_line(&pattern))
        .with("gate_id", &grant.gate_id)
        .with("expires_at", grant.expires_at.map(|at| at.to_string()).unwrap_or_default())
}

/// What is said of a grant whatever happens to it.
pub fn of_grant(by: &Caller, kind: AuditKind, grant: &Grant) -> AuditRecord {
    AuditRecord::new(by, kind, &grant.id)
        .with("owner", &grant.owner)
        .with("surface", &grant.surface)
        .with("reach", if grant.scope() == GrantScope::Project { "project" } else { "run" })
        .with("run_id", &grant.run_id)
        .with("project_id", &grant.project_id)
}

/// Every version is kept, so its number is enough to find the text.
pub fn policy_set(by: &Caller, policy: &Policy) -> AuditRecord {
    AuditRecord::new(by, AuditKind::PolicySet, &policy.scope)
        .with("version", policy.version)
        .with("rules", policy.rule_count)
        .with("monitor", policy.monitor)
}

/// Numbers the decisions every hour, so that a reader of the newest never waits for a year's.
pub async fn keep_numbering(db: Db) {
    loop {
        sleep(NUMBERING_PERIOD).await;
        while db.number_audit(Trail::Decisions).await.is_ok_and(|more| more) {
            sleep(NUMBERING_PAUSE).await;
        }
    }
}

fn first_line(text: &str) -> String {
    let start: String = text.lines().next().unwrap_or_default().chars().take(KEPT_CHARS).collect();
    if start.len() < text.trim_end().len() { start + "…" } else { start }
}
