//! What the audit trail says of a project.

use std::collections::BTreeSet;

use byleave_db::AuditRecord;
use byleave_domain::Caller;
use byleave_proto::v1::{AuditKind, Project};

/// The difference between two states of a project, if there is one. A new project had no id.
pub fn difference(by: &Caller, before: &Project, after: &Project) -> Option<AuditRecord> {
    let kind = match () {
        () if before == after => return None,
        () if before.id.is_empty() => AuditKind::ProjectRegistered,
        () if after.removed_at.is_some() => AuditKind::ProjectRemoved,
        () => AuditKind::ProjectChanged,
    };
    let mut record = AuditRecord::new(by, kind, &after.id).with("name", &after.name);
    for ((name, old), (_, new)) in lists(before).into_iter().zip(lists(after)) {
        let only_in = |one: &BTreeSet<String>, other| {
            Vec::from_iter(one.difference(other).map(String::as_str)).join(", ")
        };
        record = record
            .with(&format!("{name}_added"), only_in(&new, &old))
            .with(&format!("{name}_removed"), only_in(&old, &new));
    }
    Some(record)
}

/// A directory on a machine.
pub fn place(machine: &str, path: &str) -> String {
    format!("{machine}:{path}")
}

fn lists(project: &Project) -> [(&'static str, BTreeSet<String>); 3] {
    [
        ("checkouts", project.checkouts.iter().map(|one| place(&one.machine, &one.path)).collect()),
        ("remotes", project.remotes.iter().cloned().collect()),
        ("accounts", project.required_accounts.iter().cloned().collect()),
    ]
}
