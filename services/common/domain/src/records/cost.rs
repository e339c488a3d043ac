//! What tokens are estimated to have cost.

use std::{fmt, iter::Sum, ops::AddAssign};

use byleave_proto::v1::{Run, Session, Usage, UsageReport, UsageRow};

use super::accessors::UsageExt;
use crate::ids;

/// Tokens with their estimated cost.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spend {
    /// The tokens.
    pub tokens: Usage,
    /// What those with a price cost, in millionths of a US dollar.
    pub cost_micros: u64,
    /// How many of them have no price.
    pub unpriced_tokens: u64,
}

impl Spend {
    /// The cost in dollars for a program to read. Empty if no token has a price.
    pub fn usd(&self) -> String {
        if self.has_no_price() {
            return String::new();
        }
        format!("{}.{:06}", self.cost_micros / 1_000_000, self.cost_micros % 1_000_000)
    }

    fn has_no_price(&self) -> bool {
        self.unpriced_tokens > 0 && self.unpriced_tokens >= self.tokens.total()
    }
}

/// The cost: `~$1.25`, with `+` if some tokens have no price, or `no price` if none has one.
impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_no_price() {
            return f.write_str("no price");
        }
        let more = if self.unpriced_tokens > 0 { "+" } else { "" };
        match self.cost_micros {
            // In cents it would look free.
            micros @ 1..=9_900 => write!(f, "~$0.{:04}{more}", micros.div_ceil(100)),
            micros => {
                let cents = micros.saturating_add(5_000) / 10_000;
                write!(f, "~${}.{:02}{more}", cents / 100, cents % 100)
            }
        }
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, more: Self) {
        self.tokens += more.tokens;
        self.cost_micros = self.cost_micros.saturating_add(more.cost_micros);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(more.unpriced_tokens);
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, more| {
            sum += more;
            sum
        })
    }
}

/// A record that sums tokens and their cost.
pub trait Spending {
    /// Its sums. Tokens that a release without prices counted have no price.
    fn spend(&self) -> Spend;
    /// Replaces them.
    fn set_spend(&mut self, spend: Spend);
}

macro_rules! spending {
    ($($record:ty),*) => {$(
        impl Spending for $record {
            fn spend(&self) -> Spend {
                let tokens = self.tokens.unwrap_or_default();
                let unpriced_tokens = tokens.total().saturating_sub(self.priced_tokens);
                Spend { tokens, cost_micros: self.cost_micros, unpriced_tokens }
            }

            fn set_spend(&mut self, spend: Spend) {
                self.tokens = Some(spend.tokens);
                self.cost_micros = spend.cost_micros;
                self.unpriced_tokens = spend.unpriced_tokens;
                self.priced_tokens = spend.tokens.total().saturating_sub(spend.unpriced_tokens);
            }
        }
    )*};
}

spending!(Run, Session, UsageRow);

/// Methods on [`UsageReport`].
#[easy_ext::ext(UsageReportExt)]
pub impl UsageReport {
    /// The tokens of all its models.
    fn tokens(&self) -> Usage {
        self.models.iter().filter_map(|model| model.tokens).sum()
    }

    /// What tells it from another report of the same session. Totals only grow, so their sums do.
    fn digest(&self) -> String {
        let cost = self.models.iter().map(|model| model.cost_micros).fold(0, u64::saturating_add);
        let sums = format!("{} {cost}", self.tokens().total());
        ids::derived("use", &[&self.counter_id, &sums])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_free_looks_free() {
        let tokens = Usage { input_tokens: 10, ..Usage::default() };
        let shown = |cost_micros, unpriced_tokens| {
            let spend = Spend { tokens, cost_micros, unpriced_tokens };
            format!("{spend} {}", spend.usd())
        };
        assert_eq!(shown(1_995_000, 0), "~$2.00 1.995000");
        assert_eq!(shown(1, 3), "~$0.0001+ 0.000001");
        assert_eq!(shown(0, 0), "~$0.00 0.000000");
        assert_eq!(shown(0, 10), "no price ");
        let stored_by_a_release = Run { tokens: Some(tokens), ..Run::default() };
        assert_eq!(stored_by_a_release.spend().to_string(), "no price");
    }
}
