//! The files that `price load` reads.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use byleave_proto::v1::Price;
use serde::Deserialize;
use serde_json::Value;

const COLUMNS: &str = "model,input,output,cache_read,cache_creation";

/// The prices in `text`. From genai-prices, those of `providers` as of `today`.
pub fn parse(text: &str, providers: &[String], today: &str) -> Result<Vec<Price>> {
    let text = text.trim_start_matches('\u{feff}');
    let prices = match text.trim_start().starts_with(['[', '{']) {
        true => genai_prices(text, providers, today)?,
        false => sheet(text)?,
    };
    ensure!(!prices.is_empty(), "it has no prices");
    Ok(prices)
}

fn sheet(text: &str) -> Result<Vec<Price>> {
    /// A misspelt column must not leave cached tokens at the price of input.
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Row {
        model: String,
        input: f64,
        output: f64,
        cache_read: Option<f64>,
        cache_creation: Option<f64>,
        #[serde(rename = "source")]
        _source: Option<String>,
    }
    let mut reader = csv::ReaderBuilder::new();
    reader.trim(csv::Trim::All).comment(Some(b'#')).flexible(true);
    let lines = text.lines().map(|line| format!("{}\n", line.trim()));
    let text = String::from_iter(lines);
    let mut reader = reader.from_reader(text.as_bytes());
    let price = |row: csv::Result<Row>| {
        let Row { model, input, output, cache_read, cache_creation, .. } =
            row.with_context(|| format!("it must be CSV with the columns {COLUMNS}"))?;
        Ok(Price { model, input, output, cache_read, cache_creation, built_in: false })
    };
    reader.deserialize().map(price).collect()
}

/// The format of <https://github.com/pydantic/genai-prices>.
fn genai_prices(text: &str, providers: &[String], today: &str) -> Result<Vec<Price>> {
    #[derive(Deserialize)]
    struct Provider {
        id: String,
        models: Vec<Value>,
    }
    let all: Vec<Provider> =
        serde_json::from_str(text).context("it is not the data.json of genai-prices")?;
    let mut prices = BTreeMap::new();
    for id in providers {
        let provider = all.iter().find(|provider| provider.id == *id);
        let provider =
            provider.with_context(|| format!("it has no provider {id}; use --provider"))?;
        for model in &provider.models {
            let Some(price) = in_force(model, today) else { continue };
            // An entry stands for its id and the names that it matches exactly.
            let clauses = model.pointer("/match/or").and_then(Value::as_array);
            let clauses = clauses.into_iter().flatten().chain(model.get("match"));
            let names = clauses.filter_map(|clause| clause.get("equals")).chain(model.get("id"));
            for name in names.filter_map(Value::as_str).map(str::to_lowercase) {
                prices.entry(name.clone()).or_insert(Price { model: name, ..price.clone() });
            }
        }
    }
    Ok(prices.into_values().collect())
}

/// Of several prices, the last that has begun. One for a time of day or a long prompt is passed over.
fn in_force(model: &Value, today: &str) -> Option<Price> {
    let has_begun = |dated: &&Value| match dated.get("constraint").filter(|it| !it.is_null()) {
        Some(when) => {
            when.get("start_date").and_then(Value::as_str).is_some_and(|day| day <= today)
        }
        None => true,
    };
    let rates = match model.get("prices")? {
        Value::Array(dated) => dated.iter().rfind(has_begun)?.get("prices")?,
        rates => rates,
    };
    let rate =
        |name: &str| rates.get(name).and_then(|rate| rate.get("base").unwrap_or(rate).as_f64());
    Some(Price {
        input: rate("input_mtok")?,
        output: rate("output_mtok")?,
        cache_read: rate("cache_read_mtok"),
        cache_creation: rate("cache_write_mtok"),
        ..Price::default()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Vec<String>> {
        let prices = parse(text, &["acme".to_owned()], "2026-06-01")?;
        let show =
            |it: Price| format!("{} {} {} {:?}", it.model, it.input, it.output, it.cache_read);
        Ok(prices.into_iter().map(show).collect())
    }

    #[test]
    fn a_saved_sheet_loads_and_a_wrong_one_says_why() {
        let sheet =
            "\u{feff}# Ours\r\nmodel, input, output, cache_read\r\n \r\na,1,2,0.5\r\nb,3,4\r\n";
        assert_eq!(read(sheet).unwrap(), ["a 1 2 Some(0.5)", "b 3 4 None"]);
        for (wrong, cause) in [
            ("model,input,output,cache_red\na,1,2,3", "cache_red"),
            ("model,input,output\na,$1,2", "line: 2"),
            ("model,input,output\na,,2", "line: 2"),
            ("", "no prices"),
        ] {
            let error = format!("{:#}", read(wrong).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn genai_prices_give_todays_price_and_none_where_they_have_none() {
        let rates = |input: Value| json!({"input_mtok": input, "output_mtok": 9});
        let from =
            |day: &str, input| json!({"constraint": {"start_date": day}, "prices": rates(input)});
        let tiered = json!({"base": 2, "tiers": [{"start": 200_000, "price": 4}]});
        let dated = [
            json!({"prices": rates(1.into())}),
            from("2026-01-01", tiered),
            from("2027-01-01", 3.into()),
        ];
        let models = json!([
            {"id": "a", "match": {"or": [{"equals": "a-codex"}, {"starts_with": "a"}]}, "prices": dated},
            {"id": "unknown", "prices": {}},
        ]);
        let file = json!([{"id": "acme", "models": models}]).to_string();
        assert_eq!(read(&file).unwrap(), ["a 2 9 None", "a-codex 2 9 None"]);
    }
}
