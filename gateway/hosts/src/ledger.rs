//! What a conversation has used by model, folded from the rows of its transcripts.

use std::collections::BTreeMap;

use byleave_domain::{ids, limits, prelude::*};
use byleave_proto::v1::{ModelUsage, Usage};
use serde::{Deserialize, Serialize};

/// What a row of a transcript says about usage.
#[derive(Debug, PartialEq)]
pub enum Entry {
    /// A model replied. A later row may repeat the reply with higher counts.
    Reply {
        /// What tells it from every other reply.
        id: String,
        /// The model.
        model: String,
        /// Its tokens.
        tokens: Usage,
        /// When, in the form of `Began`, for a host that has that.
        at: Option<String>,
    },
    /// The conversation began at this time. Earlier replies were copied from another.
    Began(String),
    /// A reply that was copied from another conversation.
    Copied,
    /// The host's own totals so far, with requests that left no row, and their cost.
    Totals(Vec<ModelUsage>),
    /// The agent has subagents. Each one's transcript has its id in its name, and is in this
    /// directory, from that of the row's transcript, or beside that one.
    Subagents {
        /// Their ids.
        ids: Vec<String>,
        /// The directory.
        dir: String,
    },
}

/// Running totals. A row that is added again changes nothing.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    totals: BTreeMap<String, Total>,
    /// By a digest of its id.
    replies: BTreeMap<String, Counts>,
    began: Option<String>,
    is_fork: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Total {
    tokens: Counts,
    /// What the host says that exactly these tokens cost, or zero.
    cost_micros: u64,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
struct Counts(u64, u64, u64, u64);

impl Counts {
    fn usage(self) -> Usage {
        let Self(input_tokens, output_tokens, cache_read_tokens, cache_creation_tokens) = self;
        Usage { input_tokens, output_tokens, cache_read_tokens, cache_creation_tokens }
    }

    fn add(&mut self, more: Usage) {
        let mut sum = self.usage();
        sum += more;
        *self = Self(
            sum.input_tokens,
            sum.output_tokens,
            sum.cache_read_tokens,
            sum.cache_creation_tokens,
        );
    }

    /// Raises each count to that of `to`, and returns by how much.
    fn raise(&mut self, to: Usage) -> Usage {
        let more = to.since(self.usage());
        self.add(more);
        more
    }
}

impl Ledger {
    /// Folds a row in.
    pub fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Reply { id, model, tokens, at } => {
                if at.as_ref().zip(self.began.as_ref()).is_some_and(|(at, began)| at < began) {
                    return;
                }
                let more = self.replies.entry(ids::derived("", &[&id])).or_default().raise(tokens);
                if more.total() > 0 {
                    let total = self.total(&model);
                    total.tokens.add(more);
                    total.cost_micros = 0;
                }
            }
            Entry::Began(at) => drop(self.began.get_or_insert(at)),
            Entry::Copied => self.is_fork = true,
            Entry::Totals(own) => self.take_totals(&own),
            Entry::Subagents { .. } => {}
        }
    }

    /// The total of each model.
    pub fn models(&self) -> Vec<ModelUsage> {
        let model = |(model, total): (&String, &Total)| ModelUsage {
            model: model.clone(),
            tokens: Some(total.tokens.usage()),
            cost_micros: total.cost_micros,
        };
        self.totals.iter().map(model).collect()
    }

    /// A fork's totals include its parent's, and those that name a model differently from the rows
    /// would count it twice.
    fn take_totals(&mut self, own: &[ModelUsage]) {
        let is_named = |model: &String| own.iter().any(|total| total.model == *model);
        if self.is_fork || !self.totals.keys().all(is_named) {
            return;
        }
        for own in own {
            let (total, tokens) = (self.total(&own.model), own.tokens.unwrap_or_default());
            total.tokens.raise(tokens);
            if total.tokens.usage() == tokens {
                total.cost_micros = own.cost_micros;
            }
        }
    }

    /// Models past the limit of a report share one total, which has no price.
    fn total(&mut self, model: &str) -> &mut Total {
        let fits = self.totals.contains_key(model) || self.totals.len() + 1 < limits::MODELS;
        let model = if fits { limits::clip(model, limits::NAME_BYTES) } else { "other".into() };
        self.totals.entry(model.into_owned()).or_default()
    }
}

/// Dollars, as a host writes them, in millionths.
pub(crate) fn micros(usd: f64) -> u64 {
    (usd * 1e6).round() as u64
}
