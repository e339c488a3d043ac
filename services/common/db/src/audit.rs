//! The audit trail. Each service writes an entry in the transaction of its change.
//!
//! A write is one plain insert, which takes no lock and has no place in the stream yet. `read`
//! numbers the entries once they are committed.

mod read;
#[cfg(test)]
mod tests;

use prost::Message;

use byleave_domain::{Caller, Result, ids, limits, time};
use byleave_proto::v1::{AuditEntry, AuditKind};

use crate::{Param, Sql, Transaction, sql};

/// A longer detail is cut.
const DETAIL_CHARS: usize = 2000;

/// A table that holds a part of the audit trail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named after their services")]
pub enum Trail {
    Gateway,
    Registry,
    Permission,
    Session,
    Gate,
    /// The permission service's decision log, whose rows are entries as they are.
    Decisions,
}

impl Trail {
    fn table(self) -> &'static str {
        match self {
            Self::Gateway => "gateway_audit",
            Self::Registry => "registry_audit",
            Self::Permission => "permission_audit",
            Self::Session => "session_audit",
            Self::Gate => "gate_audit",
            Self::Decisions => "permission_decisions",
        }
    }

    fn counter(self) -> String {
        let owner = if self == Self::Decisions { Self::Permission } else { self };
        format!("{}_revision", owner.table())
    }
}

/// An entry to write. Give it no secret, evidence or purpose.
#[derive(Clone, Debug)]
pub struct AuditRecord(AuditEntry);

impl AuditRecord {
    /// What `by` does now to the thing with the id `target`.
    pub fn new(by: &Caller, kind: AuditKind, target: &str) -> Self {
        Self(AuditEntry {
            id: ids::random("audit"),
            at: Some(time::timestamp(time::now())),
            kind: kind.into(),
            actor: by.owner.clone(),
            token_id: by.token_id.clone(),
            target: target.to_owned(),
            ..AuditEntry::default()
        })
    }

    /// One batch of a kind of data, from before `moment`, that `by` deletes.
    pub fn pruned(by: &Caller, what: &str, moment: time::Micros) -> Self {
        Self::new(by, AuditKind::DataPruned, what).with("before", time::timestamp(moment))
    }

    /// Adds a detail, unless it is empty.
    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        let value = value.to_string();
        if !value.is_empty() {
            self.0.details.insert(key.to_owned(), limits::clip(&value, DETAIL_CHARS).into_owned());
        }
        self
    }

    /// Writes it only once for this kind, target and `key`, however often it is retried.
    pub fn once(mut self, key: &str) -> Self {
        self.0.id = ids::derived("audit", &[self.0.kind().as_str_name(), &self.0.target, key]);
        self
    }

    /// The statement that writes it, for a transaction that is a list of statements.
    pub fn insert_into(self, trail: Trail) -> Sql {
        let entry = self.0;
        let kind = entry.kind().to_string();
        let words = [&kind, &entry.actor, &entry.token_id, &entry.target].into_iter();
        let words = Vec::from_iter(words.chain(entry.details.values()).map(String::as_str));
        let values = [
            Param::from(&entry.id),
            time::micros(entry.at).into(),
            Param::Text(searchable(&words.join(" "))),
            entry.encode_to_vec().into(),
        ];
        sql!("INSERT INTO")
            .name(trail.table())
            .push("(id, position, words, body) VALUES", [])
            .list(values)
            .push("ON CONFLICT DO NOTHING", [])
    }
}

impl Transaction {
    /// Writes an entry of the audit trail, which commits with this transaction or not at all.
    pub async fn audit(&mut self, trail: Trail, record: AuditRecord) -> Result<()> {
        self.execute(record.insert_into(trail)).await.map(drop)
    }
}

fn searchable(text: &str) -> String {
    text.to_lowercase().replace('\0', " ")
}
