//! The running sums of tokens, by day, owner, project and identity.

use prost::Message;

use byleave_db::{Db, Order, Page, Transaction, sql};
use byleave_domain::prelude::*;
use byleave_domain::{
    Result, Visibility, ids,
    time::{self, Micros},
};
use byleave_proto::v1::{Event, ListUsageRequest, Run, UsageRow, event::Body};

/// Adds what `event` used, which has just been folded into `run`.
pub async fn add(tx: &mut Transaction, run: &Run, event: &Event) -> Result<()> {
    let used = match &event.body {
        Some(Body::TurnEnd(end)) => end.usage,
        Some(Body::SessionEnd(end)) => end.usage,
        _ => None,
    };
    let Some((used, session)) =
        used.filter(|used| used.total() > 0).zip(run.session(&event.session_id))
    else {
        return Ok(());
    };
    let mut adapter = session.adapter.clone().unwrap_or_default();
    if adapter.model.is_empty() {
        adapter.model.clone_from(&session.observed_model);
    }
    let start = time::start_of_day(time::micros(event.at));
    let day = time::date(start);
    let (owner, project_id, account) = (&run.owner, &run.bound_project_id, session.account());
    let id = ids::digest(&[
        &day,
        owner,
        project_id,
        &adapter.name,
        &adapter.binary,
        &adapter.model,
        account,
    ]);
    // The empty update locks the row and returns it.
    let lock =
        sql!(
        "INSERT INTO session_usage (id, position, owner, project_id, body) VALUES (?, ?, ?, ?, ?)
         ON CONFLICT (id) DO UPDATE SET owner = excluded.owner RETURNING body",
        &id, start, owner, project_id, Vec::new(),
    );
    let mut tokens =
        tx.message::<UsageRow>(lock).await?.and_then(|row| row.tokens).unwrap_or_default();
    tokens += used;
    let row = UsageRow {
        day,
        project_id: project_id.clone(),
        adapter: Some(adapter),
        account: account.to_owned(),
        owner: owner.clone(),
        tokens: Some(tokens),
    };
    tx.execute(sql!("UPDATE session_usage SET body = ? WHERE id = ?", row.encode_to_vec(), &id))
        .await
        .map(drop)
}

pub async fn list(
    db: &Db,
    visibility: &Visibility,
    request: &ListUsageRequest,
) -> Result<Page<UsageRow>> {
    let until =
        request.until.map_or(Micros::MAX, |until| time::start_of_day(time::micros(Some(until))));
    let select = sql!(
        "SELECT position, id, body FROM session_usage WHERE position >= ? AND position < ?",
        time::start_of_day(time::micros(request.since)),
        until,
    );
    let select = select.seen_by(visibility).filter("project_id = ?", &request.project_id);
    db.read().await?.page(select, Order::Descending, request.page_size, &request.page_token).await
}
