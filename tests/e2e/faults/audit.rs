//! Follows the audit trail through the faults, and compares it with what was acknowledged.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use byleave_proto::v1::*;
use byleave_tests::Client;
use tokio::time::{sleep, timeout};
use tonic::Status;

use super::{
    checker::{Store, Violation},
    workload::Seen,
};

/// A gateway that has sent nothing for this long may be frozen, so the follower tries any again.
const QUIET: Duration = Duration::from_secs(2);

/// What a follower gets that resumes from its cursor, at any gateway, until the work `is_over`.
pub async fn follow(admins: &[Client], is_over: &Cell<bool>) -> Vec<AuditEntry> {
    let (mut entries, mut cursor) = (Vec::new(), String::new());
    loop {
        let (admin, follow) = (&admins[rand::random_range(..admins.len())], !is_over.get());
        let request = WatchAuditRequest { cursor: cursor.clone(), follow, ..Default::default() };
        let read = async {
            let mut stream = admin.gateway().watch_audit(request).await?.into_inner();
            while let Some(response) = stream.message().await? {
                entries.extend(response.entries);
                cursor = response.cursor;
                if response.caught_up && is_over.get() {
                    return Ok(true);
                }
            }
            Ok::<_, Status>(false)
        };
        // Only a read that began after the work can have all of it.
        if matches!(timeout(QUIET, read).await, Ok(Ok(true))) && !follow {
            return entries;
        }
        sleep(Duration::from_millis(40)).await;
    }
}

/// A change as the checker names it: its kind, its target, and its version or verdict if it has one.
fn name(kind: AuditKind, target: &str, which: &str) -> String {
    format!("{kind} {target} {which}")
}

fn name_of(entry: &AuditEntry) -> String {
    let which = entry.details.get("version").or(entry.details.get("verdict"));
    name(entry.kind(), &entry.target, which.map_or("", String::as_str))
}

/// Each acknowledged change, and each stored project, grant and final verdict, has one entry.
pub fn check(history: &[Seen], store: &Store) -> Vec<(Violation, String)> {
    let mut expected = BTreeSet::from_iter(history.iter().filter_map(|seen| match seen {
        Seen::Changed { kind, target, version } => Some(name(*kind, target, version)),
        _ => None,
    }));
    expected.extend(store.projects.keys().map(|id| name(AuditKind::ProjectRegistered, id, "")));
    expected.extend(store.grants.keys().map(|id| name(AuditKind::GrantCreated, id, "")));
    let verdict = |it: &Decision| name(AuditKind::Decision, &it.id, &it.verdict().to_string());
    expected.extend(store.decisions.values().map(verdict));

    let mut counts = BTreeMap::from_iter(expected.iter().map(|name| (name.clone(), 0)));
    let mut found = Vec::new();
    for entry in &store.audit {
        let name = name_of(entry);
        let may_be_unexpected = match entry.kind() {
            // A follower sees an ask unless its answer came first.
            AuditKind::Decision => entry.details["verdict"] == "ask",
            // Each retry whose first reply was lost makes a new secret.
            AuditKind::TokenReissued => continue,
            AuditKind::MachineClaimed => true,
            // The set-up's.
            AuditKind::TokenCreated => entry.details["owner"] != "visitor",
            AuditKind::PolicySet => entry.target == "default",
            _ => false,
        };
        if !expected.contains(&name) && !may_be_unexpected {
            found.push((Violation::BaselessEntry, name.clone()));
        }
        *counts.entry(name).or_default() += 1;
    }
    found.extend(counts.into_iter().filter_map(|(name, count)| match count {
        0 => Some((Violation::MissingEntry, name)),
        1 => None,
        _ => Some((Violation::DoubledEntry, name)),
    }));
    found
}
