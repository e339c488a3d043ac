//! Limits on spending, and what is used of each.

use axum::{Form, extract::Path};
use maud::{Markup, html};
use serde::Deserialize;

use byleave_domain::Error;
use byleave_domain::prelude::*;
use byleave_domain::records::Names;
use byleave_proto::v1::{
    Budget, BudgetPeriod, BudgetUnit, ListBudgetsRequest, RemoveBudgetRequest, SetBudgetRequest,
};

use crate::{
    failure::Reply,
    names,
    signed_in_user::SignedInUser,
    view::{self, Text, link},
};

const UNITS: [(&str, &str); 2] = [("usd_micros", "dollars"), ("tokens", "tokens")];
const PERIODS: [(&str, &str); 3] = [("run", "run"), ("day", "day"), ("month", "month")];

/// How full a budget is, once that is worth a warning.
pub fn warning(budget: &Budget) -> Markup {
    html! {
        @if budget.is_spent() { span.badge.deny { "budget used up" } }
        @else if budget.is_low() { span.badge.ask { "budget at " (budget.percent()) "%" } }
    }
}

fn used(budget: &Budget) -> Markup {
    html! {
        @if budget.period() == BudgetPeriod::Run { span.muted { "by each run" } } @else {
            div {
                (budget.standing()) " " (warning(budget))
                progress value=(budget.percent().min(100)) max="100" aria-label="Used" {}
            }
        }
    }
}

pub async fn page(user: SignedInUser) -> Reply {
    let page = |request| async { user.api.session().list_budgets(request).await };
    let mut budgets = byleave_rpc::pages::read_all(ListBudgetsRequest::default(), page).await?;
    budgets.sort_by_key(|budget| !budget.is_low());
    let projects = names::projects(&user).await.unwrap_or_default();
    let names = Names::new(&[], &projects);
    let rows = budgets.iter().map(|budget| {
        let coverage = budget.coverage(names.project(&budget.project_id));
        let is_own = user.is_admin() || (!budget.by_admin && budget.owner == user.owner);
        [
            html! { span.name { (Text(&coverage)) } },
            html! { (budget.allowance()) },
            used(budget),
            html! { (Text(&budget.set_by)) @if budget.by_admin { small { "as an admin" } } },
            html! { @if is_own {
                form method="post" action={ (link("budgets", &budget.id)) "/remove" } data-confirm={ "Remove the budget for " (Text(&coverage)) "?" } {
                    button.danger { "Remove" }
                }
            } },
        ]
    });
    let none = view::empty(
        "No budgets",
        html! { "Once a budget is used up, the next tool call waits for you in the inbox." },
    );
    let body = html! {
        h1 { "Budgets" }
        form #budget .row.panel method="post" action="/console/budgets" {
            input type="hidden" name="request_id";
            label { "Limit" input name="limit" size="8" autocomplete="off" required; }
            label { "In" select name="unit" { (view::choices(UNITS, "usd_micros")) } }
            label { "Per" select name="per" { (view::choices(PERIODS, "day")) } }
            label { "Project" select name="project" {
                option value="" { "any" }
                (view::choices(projects.iter().map(|each| (&*each.id, &*each.name)), ""))
            } }
            @if user.is_admin() { label { "Owner" input name="owner" size="10" placeholder="anyone"; } }
            label { "Account" input name="account" size="10" placeholder="any"; }
            button.primary { "Set" }
            output aria-live="polite" {}
        }
        div #budgets data-live { (view::table(["Covers", "Limit", "Used", "Set by", ""], rows, none)) }
        p.muted { "Dollars are estimates. Days and months are in UTC." }
    };
    Ok(view::page(&user, "Runs", body))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    request_id: String,
    limit: String,
    unit: String,
    per: String,
    project: String,
    owner: String,
    account: String,
}

pub async fn set(user: SignedInUser, Form(wanted): Form<Wanted>) -> Reply<&'static str> {
    let Wanted { request_id, limit, unit, per, project: project_id, owner, account } = wanted;
    let unit = BudgetUnit::from_str_name(&format!("BUDGET_UNIT_{}", unit.to_uppercase()));
    let period = BudgetPeriod::from_str_name(&format!("BUDGET_PERIOD_{}", per.to_uppercase()));
    let unit = unit.ok_or_else(|| Error::missing("unit"))?;
    let request = SetBudgetRequest {
        request_id,
        project_id,
        owner,
        account,
        period: period.ok_or_else(|| Error::missing("per"))?.into(),
        unit: unit.into(),
        limit: unit.parse(&limit)?,
    };
    user.api.session().set_budget(request).await?;
    Ok("Set.")
}

pub async fn remove(user: SignedInUser, Path(budget_id): Path<String>) -> Reply<&'static str> {
    user.api.session().remove_budget(RemoveBudgetRequest { budget_id }).await?;
    Ok("Removed.")
}
