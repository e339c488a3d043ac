//! Where a budget stands, and how its amounts are read and written. Nothing here is escaped.

use byleave_proto::v1::{Budget, BudgetUnit, Run, Session};

use super::accessors::SessionExt;
use crate::{Error, Result};

/// The largest limit, in either unit.
pub const LARGEST_BUDGET: u64 = 1_000_000_000_000_000;

/// What a budget in dollars counts for a million tokens that have no price.
pub const UNPRICED_USD_PER_MILLION: u64 = 15;

const WARNING_PERCENT: u64 = 80;
const DOLLAR: u64 = 1_000_000;

/// `12,345`
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A decimal number times ten to the `places`, if that is whole.
fn scaled(text: &str, places: usize) -> Option<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    // In "1,5" the comma is someone's decimal mark, and must not make it 15.
    let is_grouped = whole.split([',', '_']).skip(1).all(|group| group.len() == 3);
    let digits = format!("{}{fraction:0<places$}", whole.replace([',', '_'], ""));
    let is_plain = digits.bytes().all(|byte| byte.is_ascii_digit()) && fraction.len() <= places;
    digits.parse().ok().filter(|_| is_grouped && is_plain)
}

/// Methods on [`BudgetUnit`].
#[easy_ext::ext(BudgetAmounts)]
pub impl BudgetUnit {
    /// `$12.50` or `40,000 tokens`. Less than a dollar keeps all its digits.
    fn amount(self, amount: u64) -> String {
        if self != Self::UsdMicros {
            return format!("{} tokens", grouped(amount));
        }
        let fraction = match amount {
            ..DOLLAR => format!("{amount:06}").trim_end_matches('0').to_owned(),
            _ => format!("{:02}", amount % DOLLAR / 10_000),
        };
        format!("${}.{fraction:0<2}", grouped(amount / DOLLAR))
    }

    /// Reads an amount such as `12.50`, `$5`, `40,000`, `500k` or `1.5M`.
    fn parse(self, typed: &str) -> Result<u64> {
        let text = typed.trim().to_lowercase();
        let (amount, examples) = if self == Self::UsdMicros {
            (scaled(text.strip_prefix('$').unwrap_or(&text), 6), "dollars such as 5 or 12.50")
        } else {
            let text = text.strip_suffix("tokens").unwrap_or(&text).trim_end();
            let suffixed = |(suffix, places)| Some((text.strip_suffix(suffix)?, places));
            let found = [('k', 3), ('m', 6), ('b', 9)].into_iter().find_map(suffixed);
            let (number, places) = found.unwrap_or((text, 0));
            (scaled(number, places), "tokens such as 40000, 500k or 1.5M")
        };
        amount.filter(|amount| (1..=LARGEST_BUDGET).contains(amount)).ok_or_else(|| {
            let most = self.amount(LARGEST_BUDGET);
            Error::Invalid(format!("write a number of {examples}, above zero and at most {most}"))
        })
    }
}

/// Methods on [`Budget`].
#[easy_ext::ext(BudgetExt)]
pub impl Budget {
    /// The limit that holds now, with any raise.
    fn ceiling(&self) -> u64 {
        self.limit.max(self.raised_to)
    }

    /// How much of that is used, rounded down.
    fn percent(&self) -> u64 {
        self.used.saturating_mul(100) / self.ceiling().max(1)
    }

    /// Whether it is at the level of its warning, or beyond.
    fn is_low(&self) -> bool {
        self.percent() >= WARNING_PERCENT
    }

    /// Whether it holds tool calls.
    fn is_spent(&self) -> bool {
        self.used >= self.ceiling()
    }

    /// Whether it covers work under this account.
    fn covers_account(&self, account: &str) -> bool {
        self.account.is_empty() || self.account == account
    }

    /// The limit that leaves `more` to spend, however far it has been overshot.
    fn ceiling_after(&self, more: u64) -> u64 {
        self.ceiling().max(self.used).saturating_add(more)
    }

    /// Such as `$20.00 a day`.
    fn allowance(&self) -> String {
        format!("{} a {}", self.unit().amount(self.limit), self.period())
    }

    /// Such as `project shop, ada`, where `project` is what to call its project.
    fn coverage(&self, project: &str) -> String {
        let parts = [
            (!self.project_id.is_empty()).then(|| format!("project {project}")),
            (!self.owner.is_empty()).then(|| self.owner.clone()),
            (!self.account.is_empty()).then(|| format!("account {}", self.account)),
        ];
        let named = Vec::from_iter(parts.into_iter().flatten()).join(", ");
        if named.is_empty() { "all work".to_owned() } else { named }
    }

    /// Such as `$16.40 of $20.00`, and what of that is a guess.
    fn standing(&self) -> String {
        let unit = self.unit();
        let standing = format!("{} of {}", unit.amount(self.used), unit.amount(self.ceiling()));
        match self.unpriced_tokens {
            0 => standing,
            tokens => format!(
                "{standing}, counting {} tokens with no price at ${UNPRICED_USD_PER_MILLION} a million",
                grouped(tokens)
            ),
        }
    }

    /// All of that in a sentence with no full stop, which starts in lower case.
    fn sentence(&self, project: &str) -> String {
        let state =
            if self.is_spent() { "used up".to_owned() } else { format!("at {}%", self.percent()) };
        let (allowance, coverage) = (self.allowance(), self.coverage(project));
        format!("the budget of {allowance} for {coverage} is {state} ({})", self.standing())
    }
}

/// Methods on [`Run`].
#[easy_ext::ext(RunBudgets)]
pub impl Run {
    /// The budgets that hold for one of its sessions.
    fn budgets_of(&self, session: &Session) -> impl Iterator<Item = &Budget> {
        self.budgets.iter().filter(|budget| budget.covers_account(session.account()))
    }

    /// A budget that holds that session's calls. One that only an admin can raise comes first.
    fn spent_budget(&self, session: &Session) -> Option<&Budget> {
        let spent = self.budgets_of(session).filter(|budget| budget.is_spent());
        spent.max_by_key(|budget| (budget.by_admin, &budget.id))
    }

    /// The fullest of its budgets, if that is at 80% or more.
    fn low_budget(&self) -> Option<&Budget> {
        self.budgets.iter().filter(|budget| budget.is_low()).max_by_key(|budget| budget.percent())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_read_exactly_or_refused() {
        let (usd, tokens) = (BudgetUnit::UsdMicros, BudgetUnit::Tokens);
        for (unit, typed, shown) in [
            (usd, "5", "$5.00"),
            (usd, " $1,200.5 ", "$1,200.50"),
            (usd, ".0025", "$0.0025"),
            (usd, "0.1", "$0.10"),
            (tokens, "1.5M", "1,500,000 tokens"),
            (tokens, "500k tokens", "500,000 tokens"),
            (tokens, "40_000", "40,000 tokens"),
        ] {
            assert_eq!(unit.amount(unit.parse(typed).unwrap()), shown);
        }
        for typed in ["", ".", "0", "-1", "+1", "1,5", "1e3", "NaN", "0.0000001", "1.2.3", "٣"] {
            assert!(usd.parse(typed).is_err() && tokens.parse(typed).is_err(), "{typed}");
        }
        assert!(tokens.parse("1.5").is_err() && tokens.parse("$5").is_err());
        assert!(usd.parse("5k").is_err() && usd.parse("99999999999999999999").is_err());
    }
}
