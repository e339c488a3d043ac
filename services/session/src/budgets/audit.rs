//! The audit trail's entries about budgets.

use byleave_db::AuditRecord;
use byleave_domain::Caller;
use byleave_domain::prelude::*;
use byleave_proto::v1::{AuditKind, Budget, BudgetRaise, Run};

/// That `by` has done this to `budget`.
pub fn changed(by: &Caller, kind: AuditKind, budget: &Budget) -> AuditRecord {
    AuditRecord::new(by, kind, &budget.id)
        .with("limit", budget.allowance())
        .with("project_id", &budget.project_id)
        .with("owner", &budget.owner)
        .with("account", &budget.account)
}

/// A raise on a card of this run. An answer names a person, but not their token.
pub fn raised(raise: &BudgetRaise, run: &Run) -> AuditRecord {
    let by = Caller::member(raise.by.clone().unwrap_or_default().name);
    let budget = raise.budget.clone().unwrap_or_default();
    let now = run.budgets.iter().find(|now| now.id == budget.id);
    changed(&by, AuditKind::BudgetRaised, &budget)
        .with("raised_by", budget.unit().amount(raise.more))
        .with("raised_to", now.map(|now| now.unit().amount(now.ceiling())).unwrap_or_default())
        .with("run_id", &run.id)
}
