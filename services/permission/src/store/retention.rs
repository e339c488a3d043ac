//! Takes the text of old commands out of the decision log, as evidence is pruned.

use byleave_db::{AuditRecord, Key, PAGE_BYTES, Param, Trail, sql};
use byleave_domain::{Caller, Result, time::Micros};
use byleave_proto::v1::Decision;

use super::{Decisions, row};

/// How many decisions one step looks at.
const AT_ONCE: u32 = 500;
/// The same length as an ask's title.
const KEPT_CHARS: usize = 200;

impl Decisions {
    /// Cuts some commands from before `moment` to their first line. Says how many, and whether
    /// there may be more.
    pub async fn prune_commands(&self, by: &Caller, moment: Micros) -> Result<(u64, bool)> {
        let mut db = self.db.read().await?;
        let mark = db.rows::<Key>(sql!("SELECT position, id FROM permission_pruned")).await?.pop();
        let select = row::after(&mark.unwrap_or_default(), moment, AT_ONCE);
        let found = db.records(select, PAGE_BYTES, row::decode).await?;
        drop(db);
        let Some((position, id)) = &found.last().map(|(stored, _)| stored.key.clone()) else {
            return Ok((0, false));
        };
        let mut updates = Vec::new();
        for (stored, decision) in found {
            let Some(cut) = cut(decision) else { continue };
            // One that has changed since it was read keeps its newer verdict.
            updates.push(sql!(
                "UPDATE permission_decisions SET subject = ?, body = ? WHERE id = ? AND body = ?",
                Param::Text(row::searchable(&cut.subject)),
                row::body(&cut, stored.context_id),
                &cut.id,
                stored.body,
            ));
        }
        let count = updates.len() as u64;
        if count > 0 {
            let record = AuditRecord::pruned(by, "commands", moment).once(id);
            updates.push(record.insert_into(Trail::Permission));
        }
        let mark = sql!("UPDATE permission_pruned SET position = ?, id = ?", *position, id);
        self.db.purge(updates.into_iter().chain([mark])).await?;
        Ok((count, true))
    }

    /// Deletes some decisions from before `moment` that belong to no run, and says how many.
    pub async fn prune_runless(&self, by: &Caller, moment: Micros) -> Result<u64> {
        let old = sql!(
            "SELECT id FROM permission_decisions WHERE run_id = '' AND position < ? LIMIT ?",
            moment,
            AT_ONCE
        );
        match self.db.read().await?.texts(old).await? {
            none if none.is_empty() => Ok(0),
            ids => {
                let record = AuditRecord::pruned(by, "decisions", moment).once(&ids.concat());
                let delete = sql!("DELETE FROM permission_decisions WHERE id IN").list(&ids);
                self.db.purge([record.insert_into(Trail::Permission), delete]).await
            }
        }
    }
}

/// A decision without what follows the start of its subject, if anything does.
fn cut(mut decision: Decision) -> Option<Decision> {
    let whole = std::mem::take(&mut decision.subject);
    let start: String = whole.lines().next()?.chars().take(KEPT_CHARS).collect();
    if decision.input_pruned || start.len() >= whole.trim_end().len() {
        return None;
    }
    // A reason quotes the part that it is about.
    for part in decision.parts.iter_mut().filter(|part| !start.contains(&part.value)) {
        if decision.reason.contains(&part.reason) {
            decision.reason = "Its reason went with its evidence.".to_owned();
        }
        (part.value, part.reason) = Default::default();
    }
    let subject = start + "…";
    Some(Decision {
        subject,
        input_json: String::new(),
        facts: None,
        input_pruned: true,
        ..decision
    })
}
