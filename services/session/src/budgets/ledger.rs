//! What a write to a run does to the budgets that hold for the run.
//!
//! Their rows are locked last and in the order of their ids, so two runs never deadlock over them.

use byleave_db::{Trail, Transaction};
use byleave_domain::prelude::*;
use byleave_domain::{Result, records::Spend, time::Micros};
use byleave_proto::v1::{Budget, BudgetRaise, Event, Run, event::Body};

use super::{audit, meter, rows};

/// The changes of one transaction.
#[derive(Default)]
pub struct Ledger {
    charges: Vec<Charge>,
    raises: Vec<BudgetRaise>,
    warned: Vec<Budget>,
}

/// How a run's total has moved, in one project and under one account.
struct Charge {
    project_id: String,
    account: String,
    before: Spend,
    after: Spend,
}

impl Ledger {
    /// Notes what `run` has used in one of its sessions since its total was `before`.
    pub fn charge(&mut self, run: &Run, session_id: &str, before: Spend) {
        let after = run.spend();
        if after != before {
            let account = run.session(session_id).map_or("", |session| session.account());
            let (project_id, account) = (run.bound_project_id.clone(), account.to_owned());
            self.charges.push(Charge { project_id, account, before, after });
        }
    }

    /// Notes an event that is new to the journal.
    pub fn note(&mut self, event: &Event) {
        match &event.body {
            Some(Body::BudgetRaise(raise)) => self.raises.push(raise.clone()),
            Some(Body::BudgetWarning(warning)) => self.warned.extend(warning.budget.clone()),
            _ => {}
        }
    }

    /// Writes it all, and gives `run`, which has been stored, its budgets as they then stand.
    pub async fn post(self, tx: &mut Transaction, run: &mut Run, now: Micros) -> Result<()> {
        let mut projects = Vec::from_iter(self.charges.iter().map(|charge| &*charge.project_id));
        projects.push(&run.bound_project_id);
        projects.extend(self.raises.iter().flat_map(|it| &it.budget).map(|it| &*it.project_id));
        let mut budgets = rows::covering(tx, [&*run.owner], projects).await?;
        for budget in budgets.iter_mut().filter(|budget| meter::is_shared(budget)) {
            let current = meter::as_of(budget.clone(), now);
            if self.applied_to(current.clone(), &run.owner) == current {
                continue;
            }
            if let Some(locked) = rows::lock(tx, &budget.id).await? {
                *budget = self.applied_to(meter::as_of(locked, now), &run.owner);
                rows::save(tx, budget).await?;
                // Short of its warning, a cached count changes no decision.
                if budget.is_low() || current.is_low() || !self.raises.is_empty() {
                    tx.wake(rows::TOPIC);
                }
            }
        }
        meter::present(run, &budgets, now);
        for raise in &self.raises {
            tx.audit(Trail::Session, audit::raised(raise, run)).await?;
        }
        Ok(())
    }

    fn applied_to(&self, mut budget: Budget, owner: &str) -> Budget {
        for Charge { project_id, account, before, after } in &self.charges {
            if meter::covers(&budget, owner, project_id) && budget.covers_account(account) {
                meter::count(&mut budget, *before, *after);
            }
        }
        self.raises.iter().for_each(|raise| meter::raise(&mut budget, raise));
        budget.warned |= self.warned.iter().any(|shown| meter::is_same(shown, &budget));
        budget
    }
}

/// Marks a warning that another run has given first, so that it is sent once.
pub async fn mark_repeat(tx: &mut Transaction, event: &mut Event) -> Result<()> {
    if let Some(Body::BudgetWarning(warning)) = &mut event.body
        && let Some(shown) = warning.budget.as_ref().filter(|budget| meter::is_shared(budget))
    {
        // A warning is appended alone, so this is the only budget that its transaction locks.
        warning.repeated = rows::lock(tx, &shown.id).await?.is_none_or(|budget| budget.warned);
    }
    Ok(())
}
