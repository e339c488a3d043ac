//! Limits on spending: setting, listing and removing them, and reading runs with theirs.

mod audit;
pub mod ledger;
pub mod meter;
pub mod rows;

use std::collections::BTreeSet;

use byleave_db::{Db, Order, Page, Trail, Transaction, sql};
use byleave_domain::prelude::*;
use byleave_domain::{
    Caller, Error, Result, ids, limits,
    records::{LARGEST_BUDGET, Spend},
    time,
};
use byleave_proto::v1::{
    AuditKind, Budget, BudgetPeriod, BudgetUnit, ListBudgetsRequest, Role, Run, SetBudgetRequest,
    UsageRow,
};

use crate::prices::{self, Prices};

/// For one person, or for nobody in particular.
const MOST_BUDGETS: usize = 1000;

/// Sets a budget, in place of the one with its id. That ends its raise, and keeps its count.
pub async fn set(db: &Db, caller: &Caller, request: SetBudgetRequest) -> Result<Budget> {
    let now = db.now().await?;
    let wanted = Budget { set_at: Some(time::timestamp(now)), ..checked(caller, request)? };
    let mut tx = db.write().await?;
    // The empty update locks the row and returns it.
    let lock = sql!(
        "INSERT INTO session_budgets (id, owner, project_id, position, body) VALUES (?, ?, ?, ?, ?)
         ON CONFLICT (id) DO UPDATE SET owner = excluded.owner RETURNING body",
        &wanted.id,
        &wanted.owner,
        &wanted.project_id,
        now,
        Vec::new(),
    );
    let earlier = tx.message::<Budget>(lock).await?.filter(|earlier| !earlier.id.is_empty());
    let budget = match earlier.map(|earlier| meter::as_of(earlier, now)) {
        Some(same) if (same.limit, same.raised_to) == (wanted.limit, 0) => return Ok(same),
        Some(Budget { used, unpriced_tokens, period_start, .. }) => {
            Budget { used, unpriced_tokens, period_start, ..wanted }
        }
        None => {
            let count = sql!("SELECT COUNT(*) FROM session_budgets WHERE owner = ?", &wanted.owner);
            if tx.number(count).await? > MOST_BUDGETS as i64 {
                return Err(Error::Limit { name: "the budgets of one owner", limit: MOST_BUDGETS });
            }
            with_use_so_far(&mut tx, meter::as_of(wanted, now)).await?
        }
    };
    rows::save(&mut tx, &budget).await?;
    tx.audit(Trail::Session, audit::changed(caller, AuditKind::BudgetSet, &budget)).await?;
    tx.wake(rows::TOPIC);
    tx.commit().await.map(|()| budget)
}

/// The budget that `request` asks for, if `caller` may set it.
fn checked(caller: &Caller, request: SetBudgetRequest) -> Result<Budget> {
    let (unit, period) = (request.unit(), request.period());
    if unit == BudgetUnit::Unspecified {
        return Err(Error::missing("unit"));
    }
    if BudgetPeriod::try_from(request.period).is_err() {
        return Err(Error::Invalid("`period` must be a run, a day or a month".into()));
    }
    let SetBudgetRequest { request_id, project_id, owner, account, limit, .. } = request;
    if !(1..=LARGEST_BUDGET).contains(&limit) {
        let most = unit.amount(LARGEST_BUDGET);
        return Err(Error::Invalid(format!("`limit` must be above zero and at most {most}")));
    }
    for name in [&request_id, &project_id, &owner, &account] {
        limits::check("the bytes in a name", name, limits::NAME_BYTES)?;
    }
    caller.require(&project_id)?;
    let by_admin = caller.role == Role::Admin;
    let owner = match owner.trim() {
        owner if by_admin => owner,
        owner if owner.is_empty() || owner == caller.owner => &caller.owner,
        _ => return Err(Error::Forbidden("only an admin sets budgets for other people".into())),
    };
    let period = if period == BudgetPeriod::Unspecified { BudgetPeriod::Day } else { period };
    let (account, setter) = (account.trim(), if by_admin { "admin" } else { "owner" });
    let key = [&*project_id, owner, account, period.as_str_name(), unit.as_str_name(), setter];
    Ok(Budget {
        id: ids::derived("bud", &key),
        owner: owner.to_owned(),
        account: account.to_owned(),
        project_id,
        period: period.into(),
        unit: unit.into(),
        limit,
        by_admin,
        set_by: caller.owner.clone(),
        ..Budget::default()
    })
}

/// A new budget, with what its period has already seen.
async fn with_use_so_far(tx: &mut Transaction, mut budget: Budget) -> Result<Budget> {
    if !meter::is_shared(&budget) {
        return Ok(budget);
    }
    let since = time::micros(budget.period_start);
    let select = sql!("SELECT body FROM session_usage WHERE position >= ?", since)
        .filter("owner = ?", &budget.owner)
        .filter("project_id = ?", &budget.project_id);
    let mut rows = tx.messages::<UsageRow>(select).await?;
    rows.retain(|row| budget.covers_account(&row.account));
    // A row with no model is from a release that had no prices. The guess would far overstate it.
    let is_old = |row: &&UsageRow| row.model.is_empty() && row.priced_tokens == 0;
    let models = rows.iter().filter(is_old).flat_map(|row| &row.adapter).map(|it| &*it.model);
    let prices = Prices::of(tx, Vec::from_iter(BTreeSet::from_iter(models))).await?;
    for row in &rows {
        let spend = match row.adapter.as_ref().filter(|_| is_old(&row)) {
            Some(it) => prices::spend(row.spend().tokens, prices.find(&it.model).as_ref()),
            None => row.spend(),
        };
        meter::count(&mut budget, Spend::default(), spend);
    }
    Ok(budget)
}

/// Removes a budget, and returns it.
pub async fn remove(db: &Db, caller: &Caller, id: &str) -> Result<Budget> {
    let now = db.now().await?;
    let mut tx = db.write().await?;
    let is_seen = |budget: &Budget| {
        (caller.role >= Role::Approver || budget.owner.is_empty() || budget.owner == caller.owner)
            && (budget.project_id.is_empty() || caller.reaches(&budget.project_id))
    };
    let budget = rows::lock(&mut tx, id).await?.filter(is_seen);
    let budget = budget.ok_or_else(|| Error::not_found("budget", id))?;
    caller.require(&budget.project_id)?;
    if caller.role != Role::Admin && (budget.by_admin || budget.owner != caller.owner) {
        let setter = &budget.set_by;
        return Err(Error::Forbidden(format!(
            "{setter} set this budget; ask an admin to remove it"
        )));
    }
    tx.execute(sql!("DELETE FROM session_budgets WHERE id = ?", id)).await?;
    tx.audit(Trail::Session, audit::changed(caller, AuditKind::BudgetRemoved, &budget)).await?;
    tx.wake(rows::TOPIC);
    tx.commit().await.map(|()| meter::as_of(budget, now))
}

/// The budgets that may hold for the work that `caller` sees, oldest first.
pub async fn list(db: &Db, caller: &Caller, request: &ListBudgetsRequest) -> Result<Page<Budget>> {
    let (visibility, now) = (caller.visibility("")?, db.now().await?);
    let mut select = sql!("SELECT position, id, body FROM session_budgets WHERE TRUE")
        .filter_by("owner IN ('', ?)", visibility.owner());
    if let Some(projects) = visibility.projects() {
        let projects = projects.iter().map(|id| id.as_str()).chain([""]);
        select = select.push("AND project_id IN", []).list(projects);
    }
    let (size, token) = (request.page_size, &request.page_token);
    let mut page: Page<Budget> =
        db.read().await?.page(select, Order::Ascending, size, token).await?;
    page.items = page.items.into_iter().map(|budget| meter::as_of(budget, now)).collect();
    Ok(page)
}

/// Gives runs that are being read the budgets that hold for them.
pub async fn fill(db: &Db, runs: &mut [Run]) -> Result<()> {
    let spending = Vec::from_iter(runs.iter().filter(|run| meter::can_spend(run)));
    if spending.is_empty() {
        return Ok(());
    }
    let owners = Vec::from_iter(spending.iter().map(|run| &*run.owner));
    let projects = Vec::from_iter(spending.iter().map(|run| &*run.bound_project_id));
    let budgets = rows::covering(&mut db.read().await?, owners, projects).await?;
    runs.iter_mut().for_each(|run| meter::present(run, &budgets, time::now()));
    Ok(())
}
