//! How use adds up in a budget, and starts again with each period. Pure.

use byleave_domain::prelude::*;
use byleave_domain::records::{Spend, UNPRICED_USD_PER_MILLION};
use byleave_domain::time::{self, Micros};
use byleave_proto::v1::{Budget, BudgetPeriod, BudgetUnit, Run, RunStatus};

/// Counts against `budget` that a total has gone from `before` to `after`. Tokens may have got
/// their price meanwhile, which then takes the place of the guess.
pub fn count(budget: &mut Budget, before: Spend, after: Spend) {
    let moved = |count: u64, from: u64, to: u64| count.saturating_add(to).saturating_sub(from);
    let is_money = budget.unit() == BudgetUnit::UsdMicros;
    let amount = |spend: Spend| {
        // Dollars for a million tokens are millionths of a dollar for one.
        let guessed = spend.unpriced_tokens.saturating_mul(UNPRICED_USD_PER_MILLION);
        if is_money { spend.cost_micros.saturating_add(guessed) } else { spend.tokens.total() }
    };
    if is_money {
        // A price may come for tokens of an earlier period, whose guess this count never had.
        let repriced = before.unpriced_tokens.saturating_sub(after.unpriced_tokens);
        let uncounted = repriced.saturating_sub(budget.unpriced_tokens);
        budget.used =
            budget.used.saturating_add(uncounted.saturating_mul(UNPRICED_USD_PER_MILLION));
        budget.unpriced_tokens =
            moved(budget.unpriced_tokens, before.unpriced_tokens, after.unpriced_tokens);
    }
    budget.used = moved(budget.used, amount(before), amount(after));
}

/// Whether several runs use it up together, so that its row holds the count.
pub fn is_shared(budget: &Budget) -> bool {
    budget.period() != BudgetPeriod::Run
}

/// Whether it covers this owner's work in this project.
pub fn covers(budget: &Budget, owner: &str, project_id: &str) -> bool {
    (budget.owner.is_empty() || budget.owner == owner)
        && (budget.project_id.is_empty() || budget.project_id == project_id)
}

/// The budget in the period of `now`. A clock that is behind takes it back to no earlier one.
pub fn as_of(budget: Budget, now: Micros) -> Budget {
    let start = match budget.period() {
        BudgetPeriod::Run => return budget,
        BudgetPeriod::Month => time::start_of_month(now),
        BudgetPeriod::Day | BudgetPeriod::Unspecified => time::start_of_day(now),
    };
    if start <= time::micros(budget.period_start) {
        return budget;
    }
    let period_start = Some(time::timestamp(start));
    Budget { period_start, used: 0, unpriced_tokens: 0, raised_to: 0, warned: false, ..budget }
}

/// Whether a run is still to be shown with its budgets.
pub fn can_spend(run: &Run) -> bool {
    run.is_live() || run.status() == RunStatus::Paused
}

/// Gives a run that is being read those of `budgets` that hold for it.
pub fn present(run: &mut Run, budgets: &[Budget], now: Micros) {
    let sessions = || run.running_sessions().chain(run.sessions.last());
    let holding = budgets.iter().filter(|budget| {
        can_spend(run)
            && covers(budget, &run.owner, &run.bound_project_id)
            && sessions().any(|session| budget.covers_account(session.account()))
    });
    let mut holding = Vec::from_iter(holding.map(|budget| as_of(budget.clone(), now)));
    for budget in holding.iter_mut().filter(|budget| !is_shared(budget)) {
        count(budget, Spend::default(), run.spend());
        budget.raised_to = run.budget_raises.get(&budget.id).copied().unwrap_or_default();
        budget.warned = run.warned_budget_ids.contains(&budget.id);
    }
    holding.sort_by(|one, other| one.id.cmp(&other.id));
    run.budgets = holding;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(moment: &str) -> Micros {
        time::micros(Some(moment.parse().unwrap()))
    }

    #[test]
    fn use_and_raises_end_with_their_period_and_never_come_back() {
        for (period, last, next) in [
            (BudgetPeriod::Day, "2028-02-01T23:59:59Z", "2028-02-02T00:00:00Z"),
            (BudgetPeriod::Month, "2028-02-29T23:59:59Z", "2028-03-01T00:00:00Z"),
        ] {
            let new = Budget { period: period.into(), limit: 5, ..Budget::default() };
            let begun = as_of(new, at("2028-02-01T00:00:00Z"));
            let spent = Budget { used: 9, raised_to: 8, warned: true, ..begun };
            assert_eq!(as_of(spent.clone(), at(last)), spent);
            let fresh = as_of(spent, at(next));
            assert_eq!((fresh.used, fresh.ceiling(), fresh.warned), (0, 5, false));
            let used = Budget { used: 3, ..fresh };
            assert_eq!(as_of(used.clone(), at(last)), used);
        }
    }

    #[test]
    fn tokens_with_no_price_are_not_free() {
        let mut budget = Budget { unit: BudgetUnit::UsdMicros.into(), ..Budget::default() };
        let spend = |cost_micros, unpriced_tokens| Spend {
            cost_micros,
            unpriced_tokens,
            ..Spend::default()
        };
        count(&mut budget, spend(0, 0), spend(7, 1000));
        assert_eq!((budget.used, budget.unpriced_tokens), (15_007, 1000));
        // The host tells their cost, and that of some from the day before.
        count(&mut budget, spend(7, 1500), spend(907, 0));
        assert_eq!((budget.used, budget.unpriced_tokens), (907, 0));
    }
}
