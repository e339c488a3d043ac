//! The table of budgets.

use std::collections::BTreeSet;

use prost::Message;

use byleave_db::{Connection, Transaction, sql};
use byleave_domain::Result;
use byleave_proto::v1::Budget;

/// Woken when a budget changes in a way that may change a decision.
pub const TOPIC: &str = "budgets";

/// The budgets that may hold for these owners in these projects, in the order of their ids.
pub async fn covering<'a>(
    db: &mut Connection,
    owners: impl IntoIterator<Item = &'a str>,
    projects: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<Budget>> {
    let select = sql!("SELECT body FROM session_budgets WHERE owner IN")
        .list(BTreeSet::from_iter(owners.into_iter().chain([""])))
        .push("AND project_id IN", [])
        .list(BTreeSet::from_iter(projects.into_iter().chain([""])))
        .push("ORDER BY id", []);
    db.messages(select).await
}

/// Reads a budget, and keeps other writers out until `tx` ends.
pub async fn lock(tx: &mut Transaction, id: &str) -> Result<Option<Budget>> {
    tx.message(sql!(
        "UPDATE session_budgets SET position = position WHERE id = ? RETURNING body",
        id
    ))
    .await
}

/// Stores a budget whose row is locked.
pub async fn save(tx: &mut Transaction, budget: &Budget) -> Result<()> {
    let update = sql!(
        "UPDATE session_budgets SET body = ? WHERE id = ?",
        budget.encode_to_vec(),
        &budget.id
    );
    tx.execute(update).await.map(drop)
}
