//! The audit trail's entries about budgets.

use byleave_db::AuditRecord;
use byleave_domain::Caller;
use byleave_domain::prelude::*;
use byleave_proto::v1::{AuditKind, Budget, BudgetRaise};

/// That `by` has done this to `budget`.
pub fn changed(by: &Caller, kind: AuditKind, budget: &Budget) -> AuditRecord {
    AuditRecord::new(by, kind, &budget.id)
        .with("limit", budget.allowance())
        .with("project_id", &budget.project_id)
        .with("owner", &budget.owner)
        .with("account", &budget.account)
}

/// A raise on a card of this run. An answer names a person, but not their token.
pub fn raised(raise: &BudgetRaise, run_id: &str) -> AuditRecord {
    let by = Caller { owner: raise.by.clone().unwrap_or_default().name, ..Caller::default() };
    let budget = raise.budget.clone().unwrap_or_default();
    changed(&by, AuditKind::BudgetRaised, &budget)
        .with("raised_to", budget.unit().amount(raise.to))
        .with("run_id", run_id)
}
