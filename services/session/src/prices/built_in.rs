//! List prices of the models that coding agents commonly use, at their makers' own APIs.
//!
//! The figures are from pydantic's genai-prices 0.4.2 (<https://github.com/pydantic/genai-prices>,
//! MIT). Where a price rises with the length of a prompt, this has the lowest.

use byleave_proto::v1::Price;

/// When the figures were taken.
pub const DATE: &str = "2026-12-31";

/// A model, the day on which an announced price begins, and dollars for a million tokens: input,
/// output, cache reads and cache writes.
type Row = (&'static str, &'static str, [f64; 4]);

/// A model's later price comes after its earlier one.
const TABLE: &[Row] = &[
    ("claude-3-5-haiku", "", [0.8, 4.0, 0.08, 1.0]),
    ("claude-3-5-sonnet", "", [3.0, 15.0, 0.3, 3.75]),
    ("claude-3-7-sonnet", "", [3.0, 15.0, 0.3, 3.75]),
    ("claude-fable-5", "", [10.0, 50.0, 1.0, 12.5]),
    ("claude-fable-5-1", "", [10.0, 50.0, 0.25, 12.5]),
    ("claude-fable-5-2", "", [8.0, 40.0, 0.2, 10.0]),
    ("claude-haiku-4-5", "", [1.0, 5.0, 0.1, 1.25]),
    ("claude-haiku-5-5", "", [0.1, 0.5, 0.01, 0.125]),
    ("claude-mythos-5-2", "", [8.0, 40.0, 0.2, 10.0]),
    ("claude-opus-4", "", [15.0, 75.0, 1.5, 18.75]),
    ("claude-opus-4-0", "", [15.0, 75.0, 1.5, 18.75]),
    ("claude-opus-4-1", "", [15.0, 75.0, 1.5, 18.75]),
    ("claude-opus-4-5", "", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-6", "", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-7", "", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-8", "", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-5", "", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-5-5", "", [4.0, 20.0, 0.2, 5.0]),
    ("claude-opus-5-6", "", [4.0, 20.0, 0.2, 5.0]),
    ("claude-sonnet-4", "", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-4-0", "", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-4-5", "", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-4-6", "", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-5", "", [2.0, 10.0, 0.2, 2.5]),
    ("claude-sonnet-5-5", "", [2.0, 10.0, 0.1, 2.5]),
    ("claude-sonnet-5-6", "", [2.0, 10.0, 0.1, 2.5]),
    ("codex-mini", "", [1.5, 6.0, 0.375, 1.5]),
    ("gemini-2.0-flash", "", [0.1, 0.4, 0.025, 0.1]),
    ("gemini-2.0-flash-lite", "", [0.075, 0.3, 0.075, 0.075]),
    ("gemini-2.5-flash", "", [0.3, 2.5, 0.03, 0.3]),
    ("gemini-2.5-flash-lite", "", [0.1, 0.4, 0.01, 0.1]),
    ("gemini-2.5-flash-lite-preview", "", [0.1, 0.4, 0.01, 0.1]),
    ("gemini-2.5-flash-preview", "", [0.15, 0.6, 0.15, 0.15]),
    ("gemini-2.5-pro", "", [0.75, 3.75, 0.075, 0.75]),
    ("gemini-2.5-pro", "2027-01-01", [1.5, 7.5, 0.15, 1.5]),
    ("gemini-3-flash-preview", "", [0.5, 3.0, 0.05, 0.5]),
    ("gemini-3-pro-preview", "", [2.0, 12.0, 0.2, 2.0]),
    ("gemini-3-pro-text-preview", "", [2.0, 12.0, 0.2, 2.0]),
    ("gemini-3.1-flash-lite", "", [0.25, 1.5, 0.025, 0.25]),
    ("gemini-3.1-flash-lite-preview", "", [0.25, 1.5, 0.025, 0.25]),
    ("gemini-3.1-pro-preview", "", [2.0, 12.0, 0.2, 2.0]),
    ("gemini-3.5-flash", "", [1.5, 9.0, 0.15, 1.5]),
    ("gemini-3.5-flash-lite", "", [0.3, 2.5, 0.03, 0.3]),
    ("gemini-3.5-flash-preview", "", [1.5, 9.0, 0.15, 1.5]),
    ("gemini-3.6-flash", "", [0.75, 3.75, 0.075, 0.75]),
    ("gemini-3.6-flash", "2027-01-01", [1.5, 7.5, 0.15, 1.5]),
    ("gemini-3.7-flash", "", [0.75, 3.75, 0.075, 0.75]),
    ("gemini-3.7-flash", "2027-01-01", [1.5, 7.5, 0.15, 1.5]),
    ("gemini-3.8-flash", "", [0.75, 3.75, 0.075, 0.75]),
    ("gemini-3.8-flash", "2027-01-01", [1.5, 7.5, 0.15, 1.5]),
    ("gemini-4-argon", "", [4.0, 20.0, 0.2, 4.0]),
    ("gemini-4-argon-preview", "", [4.0, 20.0, 0.2, 4.0]),
    ("gemini-4-carbon", "", [4.0, 20.0, 0.2, 4.0]),
    ("gemini-4-carbon-preview", "", [4.0, 20.0, 0.2, 4.0]),
    ("gemini-4-hydrogen", "", [1.5, 7.5, 0.075, 1.5]),
    ("gemini-4-hydrogen-preview", "", [1.5, 7.5, 0.075, 1.5]),
    ("gemini-4-neon", "", [3.0, 15.0, 0.15, 3.0]),
    ("gemini-4-neon-preview", "", [3.0, 15.0, 0.15, 3.0]),
    ("gpt-4.1", "", [2.0, 8.0, 0.5, 2.0]),
    ("gpt-4.1-mini", "", [0.4, 1.6, 0.1, 0.4]),
    ("gpt-4.1-nano", "", [0.1, 0.4, 0.025, 0.1]),
    ("gpt-4o", "", [2.5, 10.0, 1.25, 2.5]),
    ("gpt-4o-2024-05-13", "", [5.0, 15.0, 5.0, 5.0]),
    ("gpt-4o-mini", "", [0.15, 0.6, 0.075, 0.15]),
    ("gpt-5", "", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5-codex", "", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5-mini", "", [0.25, 2.0, 0.025, 0.25]),
    ("gpt-5-nano", "", [0.05, 0.4, 0.005, 0.05]),
    ("gpt-5-pro", "", [15.0, 120.0, 15.0, 15.0]),
    ("gpt-5.1", "", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5.1-codex", "", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5.1-codex-max", "", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5.1-codex-mini", "", [0.25, 2.0, 0.025, 0.25]),
    ("gpt-5.2", "", [1.75, 14.0, 0.175, 1.75]),
    ("gpt-5.2-codex", "", [1.75, 14.0, 0.175, 1.75]),
    ("gpt-5.2-pro", "", [21.0, 168.0, 21.0, 21.0]),
    ("gpt-5.3", "", [1.75, 14.0, 0.175, 1.75]),
    ("gpt-5.3-codex", "", [1.75, 14.0, 0.175, 1.75]),
    ("gpt-5.4", "", [2.5, 15.0, 0.25, 2.5]),
    ("gpt-5.4-mini", "", [0.75, 4.5, 0.075, 0.75]),
    ("gpt-5.4-nano", "", [0.2, 1.25, 0.02, 0.2]),
    ("gpt-5.4-pro", "", [30.0, 180.0, 30.0, 30.0]),
    ("gpt-5.5", "", [5.0, 30.0, 0.5, 5.0]),
    ("gpt-5.5-codex", "", [5.0, 30.0, 0.5, 5.0]),
    ("gpt-5.5-cyber", "", [12.5, 75.0, 1.25, 12.5]),
    ("gpt-5.5-cyber-preview", "", [12.5, 75.0, 1.25, 12.5]),
    ("gpt-5.5-pro", "", [30.0, 180.0, 30.0, 30.0]),
    ("gpt-5.6", "", [5.0, 30.0, 0.5, 6.25]),
    ("gpt-5.6-cyber", "", [12.5, 75.0, 1.25, 15.625]),
    ("gpt-5.6-luna", "", [0.2, 1.2, 0.02, 0.25]),
    ("gpt-5.6-sol", "", [5.0, 30.0, 0.5, 6.25]),
    ("gpt-5.6-terra", "", [2.0, 12.0, 0.2, 2.5]),
    ("gpt-6-astra", "", [10.0, 50.0, 1.0, 12.5]),
    ("gpt-6-astra-healthcare", "", [10.0, 50.0, 1.0, 10.0]),
    ("gpt-6-astra-law", "", [10.0, 50.0, 1.0, 10.0]),
    ("gpt-6-cyber", "", [20.0, 100.0, 2.0, 25.0]),
    ("gpt-6-luna", "", [0.1, 0.5, 0.01, 0.125]),
    ("gpt-6-luna-healthcare", "", [0.1, 0.5, 0.01, 0.125]),
    ("gpt-6-rosalind", "", [10.0, 50.0, 1.0, 12.5]),
    ("gpt-6-sol", "", [2.0, 10.0, 0.2, 2.5]),
    ("gpt-6.1-sol", "", [2.0, 10.0, 0.1, 2.5]),
    ("gpt-6.1-sol-healthcare", "", [2.0, 10.0, 0.1, 2.0]),
    ("gpt-6.1-terra", "", [1.0, 5.0, 0.05, 1.25]),
    ("gpt-6.1-terra-healthcare", "", [1.0, 5.0, 0.05, 1.25]),
    ("gpt-6.2-astra", "", [8.0, 40.0, 0.4, 10.0]),
    ("gpt-6.2-astra-healthcare", "", [8.0, 40.0, 0.4, 10.0]),
    ("gpt-6.2-astra-law", "", [8.0, 40.0, 0.4, 10.0]),
    ("gpt-6.2-cyber", "", [40.0, 200.0, 2.0, 50.0]),
    ("gpt-6.2-sol", "", [2.0, 10.0, 0.1, 2.5]),
    ("gpt-6.2-sol-healthcare", "", [2.0, 10.0, 0.1, 2.5]),
    ("gpt-6.3-astra", "", [8.0, 40.0, 0.4, 10.0]),
    ("gpt-6.3-astra-healthcare", "", [8.0, 40.0, 0.4, 10.0]),
    ("gpt-6.3-astra-law", "", [8.0, 40.0, 0.4, 10.0]),
    ("o3", "", [2.0, 8.0, 0.5, 2.0]),
    ("o3-mini", "", [1.1, 4.4, 0.55, 1.1]),
    ("o3-pro", "", [20.0, 80.0, 20.0, 20.0]),
    ("o4-mini", "", [1.1, 4.4, 0.275, 1.1]),
];

/// The price of exactly this model on `day`.
pub fn find(model: &str, day: &str) -> Option<Price> {
    TABLE.iter().rfind(|(name, from, _)| *name == model && *from <= day).map(price)
}

/// The prices that have begun by `day`. Of one model's, the last holds.
pub fn in_force(day: &str) -> impl Iterator<Item = Price> {
    TABLE.iter().filter(move |(_, from, _)| *from <= day).map(price)
}

fn price(&(model, _, [input, output, read, written]): &Row) -> Price {
    let (cache_read, cache_creation) = (Some(read), Some(written));
    Price { model: model.to_owned(), input, output, cache_read, cache_creation, built_in: true }
}
