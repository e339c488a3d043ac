//! Turns running totals into increases, so that no token is counted twice.

use std::collections::BTreeMap;

use prost::Message;

use byleave_db::{Transaction, sql};
use byleave_domain::prelude::*;
use byleave_domain::{
    Error, Result, ids, limits,
    records::Spend,
    time::{self, Micros},
};
use byleave_proto::v1::{ModelUsage, Price, Run, Session, Usage, UsageReport};

use crate::{
    prices::{self, Prices},
    usage::{self, Increase},
};

/// How far a counter has been counted.
#[derive(Message)]
struct Meter {
    #[prost(btree_map = "string, message", tag = "1")]
    marks: BTreeMap<String, Mark>,
}

/// The same for one model.
#[derive(Clone, PartialEq, Message)]
struct Mark {
    /// The highest total.
    #[prost(message, required, tag = "1")]
    tokens: Usage,
    /// The tokens that a host's cost applies to: all but a baseline, and those at an admin's price.
    #[prost(uint64, tag = "2")]
    open_tokens: u64,
    /// What has been counted as their cost.
    #[prost(uint64, tag = "3")]
    cost_micros: u64,
    /// How many of them have been counted with no price.
    #[prost(uint64, tag = "4")]
    unpriced_tokens: u64,
    /// Tells the day, project and account that those were counted under.
    #[prost(string, tag = "5")]
    counted_under: String,
}

impl Mark {
    /// Leaves unpriced tokens in the sums that have them: a later cost would go to other sums.
    fn move_to(&mut self, sums: &str) {
        if self.counted_under != sums {
            let left = std::mem::take(&mut self.unpriced_tokens);
            self.open_tokens = self.open_tokens.saturating_sub(left);
            sums.clone_into(&mut self.counted_under);
        }
    }

    /// Moves up to `total`, and returns what that adds.
    fn advance(&mut self, total: &ModelUsage, price: Option<&Price>) -> Increase {
        let reported = total.tokens.unwrap_or_default();
        let tokens = reported.since(self.tokens);
        self.tokens += tokens;
        let mut increase = Increase::new(&total.model, prices::spend(tokens, price));
        if price.is_some_and(|price| !price.built_in) {
            return increase;
        }
        self.open_tokens = self.open_tokens.saturating_add(tokens.total());
        // The cost of a total that is behind leaves tokens out.
        if total.cost_micros > 0 && reported == self.tokens {
            let share = (u128::from(total.cost_micros) * u128::from(self.open_tokens))
                .div_ceil(reported.total().max(1).into());
            let share = u64::try_from(share).unwrap_or(u64::MAX);
            let cost_micros = share.saturating_sub(self.cost_micros);
            increase.spend = Spend { tokens, cost_micros, unpriced_tokens: 0 };
            increase.repriced_tokens = std::mem::take(&mut self.unpriced_tokens);
        }
        self.cost_micros = self.cost_micros.saturating_add(increase.spend.cost_micros);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(increase.spend.unpriced_tokens);
        increase
    }
}

/// Records `report`, and returns what it adds to the session.
pub async fn advance(
    tx: &mut Transaction,
    run: &Run,
    session: &Session,
    report: &UsageReport,
    now: Micros,
) -> Result<Vec<Increase>> {
    limits::check("the bytes in a counter's id", &report.counter_id, limits::NAME_BYTES)?;
    if report.models.len() > limits::MODELS {
        return Err(Error::Limit { name: "the models in a usage report", limit: limits::MODELS });
    }
    let counter = if report.counter_id.is_empty() { &session.id } else { &report.counter_id };
    let id = ids::digest(&[&run.owner, counter]);
    let lock = sql!(
        "INSERT INTO session_meters (id, run_id, body) VALUES (?, ?, ?)
         ON CONFLICT (id) DO UPDATE SET run_id = excluded.run_id RETURNING body",
        &id,
        &run.id,
        Vec::new(),
    );
    let mut meter: Meter = tx.message(lock).await?.unwrap_or_default();
    let is_baseline =
        meter.marks.is_empty() && (report.is_baseline || was_counted_by_turn(run, counter));
    let totals = by_model(&report.models);
    let names = totals.iter().map(|total| usage::model_or_own(&total.model, session));
    let prices = Prices::of(tx, names.collect()).await?;
    let sums = ids::digest(&[&time::date(now), &run.bound_project_id, session.account()]);
    let mut increases = Vec::new();
    for total in totals {
        let mark = meter.marks.entry(total.model.clone()).or_default();
        if is_baseline {
            mark.tokens = total.tokens.unwrap_or_default();
        } else {
            let model = usage::model_or_own(&total.model, session).to_owned();
            let price = prices.find(&model);
            mark.move_to(&sums);
            increases.push(mark.advance(&ModelUsage { model, ..total }, price.as_ref()));
        }
    }
    if meter.marks.len() > limits::MODELS {
        return Err(Error::Limit { name: "the models of a usage counter", limit: limits::MODELS });
    }
    tx.execute(sql!("UPDATE session_meters SET body = ? WHERE id = ?", meter.encode_to_vec(), &id))
        .await?;
    Ok(increases)
}

/// Whether this conversation's tokens came only with the ends of turns so far, as from an earlier
/// release. Its first report then repeats them.
fn was_counted_by_turn(run: &Run, counter: &str) -> bool {
    run.sessions.iter().any(|session| {
        (session.host_session_id == counter || session.id == counter)
            && session.report_digest.is_empty()
            && session.tokens.unwrap_or_default().total() > 0
    })
}

/// One total for each model, within the limits.
fn by_model(models: &[ModelUsage]) -> Vec<ModelUsage> {
    let mut totals = BTreeMap::<_, ModelUsage>::new();
    for given in models {
        let model = limits::clip(&given.model, limits::NAME_BYTES).into_owned();
        let empty = ModelUsage { model: model.clone(), ..ModelUsage::default() };
        let total = totals.entry(model).or_insert(empty);
        *total.tokens.get_or_insert_default() += usage::capped(given.tokens.unwrap_or_default());
        total.cost_micros += given.cost_micros.min(usage::LARGEST_COUNT);
    }
    totals.into_values().collect()
}
