//! How use adds up in a budget, and starts again with each period. Pure.

use byleave_domain::prelude::*;
use byleave_domain::records::{Spend, UNPRICED_USD_PER_MILLION};
use byleave_domain::time::{self, Micros};
use byleave_proto::v1::{Budget, BudgetPeriod, BudgetRaise, BudgetUnit, Run, RunStatus};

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

/// Applies a card's raise. The budget may have moved on since the card showed it.
pub fn raise(budget: &mut Budget, raise: &BudgetRaise) {
    let Some(shown) = raise.budget.as_ref().filter(|shown| shown.id == budget.id) else { return };
    if budget.is_spent() {
        budget.raised_to = budget.ceiling_after(raise.more);
    } else if is_same(shown, budget) {
        // Two cards that are raised alike allow that much once, not twice.
        budget.raised_to = budget.raised_to.max(shown.ceiling_after(raise.more));
    }
}

/// Whether both are one budget, as it was set once, in one period.
pub fn is_same(one: &Budget, other: &Budget) -> bool {
    (&one.id, one.set_at, one.period_start) == (&other.id, other.set_at, other.period_start)
}

/// What a run keeps the raise and warning of a budget under. They end when it is set again.
pub fn key_in_run(budget: &Budget) -> String {
    format!("{}:{}", budget.id, time::micros(budget.set_at))
}

/// A budget per run, as it stands for `run`.
pub fn in_run(budget: Budget, run: &Run) -> Budget {
    let key = key_in_run(&budget);
    let raised_to = run.budget_raises.get(&key).copied().unwrap_or_default();
    let warned = run.warned_budgets.contains(&key);
    let mut budget = Budget { used: 0, unpriced_tokens: 0, raised_to, warned, ..budget };
    count(&mut budget, Spend::default(), run.spend());
    budget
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
    let mut holding = Vec::from_iter(holding.cloned().map(|budget| match is_shared(&budget) {
        true => as_of(budget, now),
        false => in_run(budget, run),
    }));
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
    fn a_raise_gives_room_however_the_budget_has_moved_since_its_card() {
        let shown = Budget { limit: 10, used: 11, ..Budget::default() };
        let card = BudgetRaise { budget: Some(shown.clone()), more: 5, by: None };
        let set_again = Some(time::timestamp(7));
        for (mut budget, ceiling) in [
            (shown.clone(), 16),
            (Budget { used: 40, ..shown.clone() }, 45),
            (Budget { raised_to: 16, ..shown.clone() }, 16),
            (Budget { limit: 8, set_at: set_again, ..shown.clone() }, 16),
            (Budget { limit: 12, set_at: set_again, ..shown.clone() }, 12),
            (Budget { id: "another".into(), ..shown }, 10),
        ] {
            raise(&mut budget, &card);
            assert_eq!(budget.ceiling(), ceiling, "{budget:?}");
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
