//! How often each rule has matched a call.
//!
//! Counts are folded out of the decision log when they are asked for. Recent decisions may still
//! be committing out of order, so those are counted afresh each time and folded in later.

use std::collections::{BTreeSet, HashMap};

use byleave_db::{Connection, Db, Key, PAGE_BYTES, sql};
use byleave_domain::{
    Result, ids,
    time::{Micros, SECOND},
};
use byleave_policy::Cause;

use super::row;

const SETTLING: Micros = 60 * SECOND;

/// The use of one rule.
#[derive(Clone, Copy, Default)]
pub struct Count {
    /// The decisions in which it matched.
    pub hits: i64,
    /// When the latest was made.
    pub last_hit_at: Micros,
}

/// By scope and rule.
#[derive(Default)]
pub struct Counts(HashMap<(String, String), Count>);

/// The table of counts.
pub struct Hits(pub Db);

impl Hits {
    /// Brings the stored counts up to date, so that they outlast the decisions.
    pub async fn fold(&self) -> Result<()> {
        let settled = self.0.now().await? - SETTLING;
        while self.fold_some(settled).await? {}
        Ok(())
    }

    /// The counts for the rules of `scope`.
    pub async fn counts(&self, scope: &str) -> Result<Counts> {
        self.fold().await?;

        // One statement, so that a fold elsewhere cannot come between the counts and their mark.
        let folded = sql!(
            "SELECT position, id, rule, hits, last_hit_at FROM permission_hits_folded
             LEFT JOIN permission_rule_hits ON scope = ?",
            scope,
        );
        type Row = (Micros, String, Option<String>, Option<i64>, Option<Micros>);
        let mut db = self.0.read().await?;
        let (mut counts, mut mark) = (Counts::default(), Key::default());
        for (position, id, rule, hits, last_hit_at) in db.rows::<Row>(folded).await? {
            mark = (position, id);
            if let (Some(rule), Some(hits), Some(last_hit_at)) = (rule, hits, last_hit_at) {
                counts.0.insert((scope.to_owned(), rule), Count { hits, last_hit_at });
            }
        }
        while let Some(next) = counts.add_some(&mut db, &mark, Micros::MAX).await? {
            mark = next;
        }
        Ok(counts)
    }

    /// Folds in some of the decisions before `until`. False when none are left.
    async fn fold_some(&self, until: Micros) -> Result<bool> {
        let mut tx = self.0.write().await?;
        let lock = sql!("UPDATE permission_hits_folded SET id = id RETURNING position, id");
        let mark = tx.rows::<Key>(lock).await?.pop().unwrap_or_default();
        let mut counts = Counts::default();
        let Some((position, id)) = counts.add_some(&mut tx, &mark, until).await? else {
            return Ok(false);
        };
        for ((scope, rule), count) in &counts.0 {
            tx.execute(sql!(
                "INSERT INTO permission_rule_hits (scope, rule, hits, last_hit_at) VALUES (?, ?, ?, ?)
                 ON CONFLICT (scope, rule) DO UPDATE
                 SET hits = permission_rule_hits.hits + excluded.hits, last_hit_at = excluded.last_hit_at",
                scope,
                rule,
                count.hits,
                count.last_hit_at,
            ))
            .await?;
        }
        tx.execute(sql!("UPDATE permission_hits_folded SET position = ?, id = ?", position, &id))
            .await?;
        tx.commit().await.map(|()| true)
    }
}

impl Counts {
    /// The count for one rule.
    pub fn of(&self, scope: &str, surface: &str, pattern: &str) -> Count {
        self.0.get(&key(scope, surface, pattern)).copied().unwrap_or_default()
    }

    /// Counts some decisions after `mark` and before `until`, and returns the mark to go on from.
    async fn add_some(
        &mut self,
        db: &mut Connection,
        mark: &Key,
        until: Micros,
    ) -> Result<Option<Key>> {
        let found = db.records(row::after(mark, until, 1000), PAGE_BYTES, row::decode_with_key);
        let mut reached = None;
        for ((position, id), decision) in found.await? {
            let parts = decision.parts;
            let rules = parts
                .iter()
                .filter(|part| part.cause != Cause::Grant.as_str())
                .filter_map(|part| part.rule.as_ref());
            let rules: BTreeSet<_> =
                rules.map(|rule| key(&rule.scope, &rule.surface, &rule.pattern)).collect();
            for rule in rules {
                let count = self.0.entry(rule).or_default();
                *count = Count { hits: count.hits + 1, last_hit_at: position };
            }
            reached = Some((position, id));
        }
        Ok(reached)
    }
}

fn key(scope: &str, surface: &str, pattern: &str) -> (String, String) {
    (scope.to_owned(), ids::derived("rule", &[surface, pattern]))
}
