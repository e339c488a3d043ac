//! The page of budgets, and a budget's card.

use byleave_tests::{Sandbox, Server};
use serde_json::json;

use super::{open, photograph, ready, signed_in, working_on};
use crate::budgets::call_after;

#[tokio::test]
#[ignore = "needs Chromium: run tests/full.sh"]
async fn a_budget_is_set_and_then_raised_on_its_card() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    let shop = admin.register(&sandbox.dir("shop")).await;
    let agent = working_on(&admin, &shop, "Count the stock").await;
    let browser = signed_in(&sandbox).await;
    open(&browser, "budgets").await;
    browser.fill("#budget [name=limit]", "1.20").await;
    browser.click("#budget button").await;
    browser.shows("#budgets", "$1.20 a day").await;

    let held = call_after(&agent, 100_000).await;
    open(&browser, "inbox").await;
    let card = ready(&browser, &held.gate_id).await;
    browser.fill(&format!("{card} textarea"), "0.25").await;
    photograph(&browser, "budget-card").await;
    browser.click(&format!("{card} button[value=raise-by]")).await;
    assert!(agent.outcome(&held.gate_id).await.message.contains("raised the budget by $0.25"));

    open(&browser, "runs").await;
    browser.shows("#runs", "budget at 85%").await;
    browser.click("a[href='/console/budgets']").await;
    browser.shows("#budgets", "$1.50 of $1.75").await;
    photograph(&browser, "budgets").await;
    assert_eq!(browser.errors().await, json!([]));
}
