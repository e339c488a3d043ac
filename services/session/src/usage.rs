//! The running sums of tokens and cost: of a run, of a session, and by day, owner, project, identity
//! and model. Every increase goes through [`add`].

use prost::Message;

use byleave_db::{Db, Order, Page, Transaction, sql};
use byleave_domain::prelude::*;
use byleave_domain::{
    Error, Result, Visibility, ids,
    records::Spend,
    time::{self, Micros},
};
use byleave_proto::v1::{
    Event, ListUsageRequest, Run, Session, Usage, UsageReport, UsageRow, event::Body,
};

use crate::{
    meters,
    prices::{self, Prices},
};

/// A reported count is cut to this, which keeps sums far from overflow.
pub const LARGEST_COUNT: u64 = 1_000_000_000_000;

/// What one model has used since it was last counted.
pub struct Increase {
    pub model: String,
    pub spend: Spend,
    /// Earlier tokens without a price, whose cost the host has now told. `spend` includes that cost.
    pub repriced_tokens: u64,
}

impl Increase {
    pub fn new(model: &str, spend: Spend) -> Self {
        Self { model: model.to_owned(), spend, repriced_tokens: 0 }
    }

    fn add_to(&self, record: &mut impl Spending) {
        let mut sum = record.spend();
        sum.unpriced_tokens = sum.unpriced_tokens.saturating_sub(self.repriced_tokens);
        sum += self.spend;
        record.set_spend(sum);
    }
}

/// Adds `increases` to a session, to its run and to the day's sums. The caller has locked the run,
/// and stores it in `tx`.
pub async fn add(
    tx: &mut Transaction,
    run: &mut Run,
    session_id: &str,
    mut increases: Vec<Increase>,
    now: Micros,
) -> Result<()> {
    increases.retain(|it| it.spend != Spend::default() || it.repriced_tokens > 0);
    // One order of locks, so that two runs cannot deadlock.
    increases.sort_by(|a, b| a.model.cmp(&b.model));
    for increase in &increases {
        increase.add_to(run);
        increase.add_to(session_mut(run, session_id)?);
        add_to_day(tx, run, session_id, increase, now).await?;
    }
    Ok(())
}

/// Counts what `report` has that is new.
pub async fn add_report(
    tx: &mut Transaction,
    run: &mut Run,
    session_id: &str,
    report: &UsageReport,
    now: Micros,
) -> Result<()> {
    let increases = meters::advance(tx, run, session(run, session_id)?, report, now).await?;
    let session = session_mut(run, session_id)?;
    session.report_digest = report.digest();
    *session.turn_tokens.get_or_insert_default() +=
        increases.iter().map(|increase| increase.spend.tokens).sum::<Usage>();
    add(tx, run, session_id, increases, now).await
}

/// Makes the end of a turn or session cover what was reported during it.
pub fn complete(run: &Run, event: &mut Event) {
    let reported = run.session(&event.session_id).and_then(|session| session.turn_tokens);
    let used = match &mut event.body {
        Some(Body::TurnEnd(end)) => &mut end.usage,
        Some(Body::SessionEnd(end)) => &mut end.usage,
        _ => return,
    };
    *used = used.map(capped);
    if let Some(reported) = reported {
        let used = used.get_or_insert_default();
        *used += reported.since(*used);
    }
}

/// Counts what no report brought of the turn or session that `event` ends.
pub async fn add_rest(tx: &mut Transaction, run: &mut Run, event: &Event) -> Result<()> {
    let used = match &event.body {
        Some(Body::TurnEnd(end)) => end.usage,
        Some(Body::SessionEnd(end)) => end.usage,
        _ => return Ok(()),
    };
    let Ok(session) = session_mut(run, &event.session_id) else { return Ok(()) };
    let rest = used.unwrap_or_default().since(session.turn_tokens.take().unwrap_or_default());
    if rest.total() == 0 {
        return Ok(());
    }
    let model = model_or_own("", session).to_owned();
    let price = Prices::of(tx, vec![&model]).await?.find(&model);
    let increase = Increase::new(&model, prices::spend(rest, price.as_ref()));
    add(tx, run, &event.session_id, vec![increase], time::micros(event.at)).await
}

/// Completes a run that is being read. One that an earlier release stored has no prices.
pub fn present(run: &mut Run) {
    run.unpriced_tokens = run.spend().unpriced_tokens;
    for session in &mut run.sessions {
        session.unpriced_tokens = session.spend().unpriced_tokens;
    }
}

/// `model`, or if that is empty the session's.
pub fn model_or_own<'a>(model: &'a str, session: &'a Session) -> &'a str {
    let declared = session.adapter.as_ref().map_or("", |adapter| &adapter.model);
    [model, &session.observed_model].into_iter().find(|name| !name.is_empty()).unwrap_or(declared)
}

pub fn capped(used: Usage) -> Usage {
    Usage {
        input_tokens: used.input_tokens.min(LARGEST_COUNT),
        output_tokens: used.output_tokens.min(LARGEST_COUNT),
        cache_read_tokens: used.cache_read_tokens.min(LARGEST_COUNT),
        cache_creation_tokens: used.cache_creation_tokens.min(LARGEST_COUNT),
    }
}

fn session<'a>(run: &'a Run, id: &str) -> Result<&'a Session> {
    run.session(id).ok_or_else(|| Error::not_found("session", id))
}

fn session_mut<'a>(run: &'a mut Run, id: &str) -> Result<&'a mut Session> {
    let session = run.sessions.iter_mut().find(|session| session.id == id);
    session.ok_or_else(|| Error::not_found("session", id))
}

async fn add_to_day(
    tx: &mut Transaction,
    run: &Run,
    session_id: &str,
    increase: &Increase,
    now: Micros,
) -> Result<()> {
    let session = session(run, session_id)?;
    let mut adapter = session.adapter.clone().unwrap_or_default();
    // In a session that a person started, the model is whichever is at work.
    if adapter.model.is_empty() || !session.driven {
        adapter.model.clone_from(&increase.model);
    }
    let start = time::start_of_day(now);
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
        &increase.model,
    ]);
    // The empty update locks the row and returns it.
    let lock =
        sql!(
        "INSERT INTO session_usage (id, position, owner, project_id, body) VALUES (?, ?, ?, ?, ?)
         ON CONFLICT (id) DO UPDATE SET owner = excluded.owner RETURNING body",
        &id, start, owner, project_id, Vec::new(),
    );
    let mut row = UsageRow {
        day,
        project_id: project_id.clone(),
        adapter: Some(adapter),
        account: account.to_owned(),
        owner: owner.clone(),
        model: increase.model.clone(),
        ..tx.message::<UsageRow>(lock).await?.unwrap_or_default()
    };
    increase.add_to(&mut row);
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
    let mut db = db.read().await?;
    let mut page: Page<UsageRow> =
        db.page(select, Order::Descending, request.page_size, &request.page_token).await?;
    // An earlier release stored neither prices nor a model apart from the identity's.
    for row in &mut page.items {
        row.unpriced_tokens = row.spend().unpriced_tokens;
        if let Some(adapter) = row.adapter.as_ref().filter(|_| row.model.is_empty()) {
            row.model.clone_from(&adapter.model);
        }
    }
    Ok(page)
}
