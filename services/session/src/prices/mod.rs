//! What a model's tokens cost: an admin's price, or else the built-in one.

mod built_in;
mod names;

use std::collections::BTreeMap;

use prost::Message;

use byleave_db::{AuditRecord, Db, Trail, Transaction, sql};
use byleave_domain::prelude::*;
use byleave_domain::{Caller, Error, Result, limits, records::Spend, time};
use byleave_proto::v1::{AuditKind, ListPricesResponse, Price, SetPricesRequest, Usage};

const MOST_PRICES: usize = 2000;

/// In dollars for a million tokens. Anything higher is a mistake of units.
const HIGHEST_PRICE: f64 = 100_000.0;

const MILLION: u32 = 1_000_000;

/// An admin's prices for some models.
pub struct Prices(Vec<Price>);

impl Prices {
    pub async fn of(tx: &mut Transaction, models: Vec<&str>) -> Result<Self> {
        let names = Vec::from_iter(models.into_iter().flat_map(names::candidates));
        if names.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let select = sql!("SELECT body FROM session_prices WHERE model IN").list(&names);
        tx.messages(select).await.map(Self)
    }

    pub fn find(&self, model: &str) -> Option<Price> {
        let names = names::candidates(model);
        let own = names.iter().find_map(|name| self.0.iter().find(|price| price.model == *name));
        let today = time::date(time::now());
        own.cloned().or_else(|| names.iter().find_map(|name| built_in::find(name, &today)))
    }
}

/// `tokens` at `price`, rounded up.
pub fn spend(tokens: Usage, price: Option<&Price>) -> Spend {
    let Some(price) = price else {
        return Spend { tokens, cost_micros: 0, unpriced_tokens: tokens.total() };
    };
    let counts = [
        tokens.input_tokens,
        tokens.output_tokens,
        tokens.cache_read_tokens,
        tokens.cache_creation_tokens,
    ];
    // In whole numbers, since 20 times 0.2 must not round up to 5.
    let cost =
        |(count, usd): (u64, f64)| u128::from(count) * (usd * f64::from(MILLION)).round() as u128;
    let micros = counts.into_iter().zip(rates(price)).map(cost).sum::<u128>();
    let cost_micros = micros.div_ceil(MILLION.into()).try_into().unwrap_or(u64::MAX);
    Spend { tokens, cost_micros, unpriced_tokens: 0 }
}

fn rates(price: &Price) -> [f64; 4] {
    let cached = |rate: Option<f64>| rate.unwrap_or(price.input);
    [price.input, price.output, cached(price.cache_read), cached(price.cache_creation)]
}

pub async fn list(db: &Db) -> Result<ListPricesResponse> {
    let own: Vec<Price> =
        db.read().await?.messages(sql!("SELECT body FROM session_prices")).await?;
    let today = time::date(time::now());
    let all = built_in::in_force(&today).chain(own).map(|price| (price.model.clone(), price));
    let mut prices = BTreeMap::new();
    prices.extend(all);
    let built_in_date = built_in::DATE.to_owned();
    Ok(ListPricesResponse { prices: prices.into_values().collect(), built_in_date })
}

/// Changes an admin's prices, and returns how many went.
pub async fn set(db: &Db, by: &Caller, request: SetPricesRequest) -> Result<u32> {
    let too_many = Error::Limit { name: "the prices", limit: MOST_PRICES };
    if request.prices.len().max(request.remove.len()) > MOST_PRICES {
        return Err(too_many);
    }
    let prices = request.prices.into_iter().map(checked);
    let prices = prices.map(|price| price.map(|price| (price.model.clone(), price)));
    let prices: BTreeMap<_, _> = prices.collect::<Result<_>>()?;
    let mut tx = db.write().await?;
    let mut gone = tx.texts(sql!("SELECT model FROM session_prices ORDER BY model")).await?;
    let named = Vec::from_iter(request.remove.iter().map(|model| names::key(model)));
    gone.retain(|model| {
        !prices.contains_key(model) && (request.replace_all || named.contains(model))
    });
    for model in &gone {
        if tx.execute(sql!("DELETE FROM session_prices WHERE model = ?", model)).await? > 0 {
            tx.audit(Trail::Session, AuditRecord::new(by, AuditKind::PriceRemoved, model)).await?;
        }
    }
    for (model, price) in &prices {
        let store = sql!(
            "INSERT INTO session_prices (model, body) VALUES (?, ?) ON CONFLICT (model)
             DO UPDATE SET body = excluded.body WHERE session_prices.body <> excluded.body",
            model,
            price.encode_to_vec(),
        );
        if tx.execute(store).await? > 0 {
            tx.audit(Trail::Session, audit_record(by, price)).await?;
        }
    }
    let count = tx.number(sql!("SELECT COUNT(*) FROM session_prices")).await?;
    if usize::try_from(count).is_ok_and(|count| count > MOST_PRICES) {
        return Err(too_many);
    }
    tx.commit().await?;
    Ok(gone.len().try_into().unwrap_or(u32::MAX))
}

fn audit_record(by: &Caller, price: &Price) -> AuditRecord {
    let record = AuditRecord::new(by, AuditKind::PriceSet, &price.model);
    let rates = ["input", "output", "cache_read", "cache_creation"].into_iter().zip(rates(price));
    rates.fold(record, |record, (name, usd)| record.with(name, usd))
}

fn checked(price: Price) -> Result<Price> {
    limits::check("the bytes in a model's name", &price.model, limits::NAME_BYTES)?;
    let model = names::key(&price.model);
    if model.is_empty() {
        return Err(Error::missing("model"));
    }
    if !rates(&price).iter().all(|rate| (0.0..=HIGHEST_PRICE).contains(rate)) {
        return Err(Error::Invalid(format!(
            "each price of {model} must be from 0 to {HIGHEST_PRICE} dollars for a million tokens"
        )));
    }
    Ok(Price { model, built_in: false, ..price })
}
