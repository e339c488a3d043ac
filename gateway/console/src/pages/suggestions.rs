//! The rules that ask most, and the exact rules that would end the commonest asks.

use axum::Form;
use maud::{Markup, html};
use serde::Deserialize;

use byleave_domain::time::{self, DAY, Micros};
use byleave_domain::{Error, ids, records::Names};
use byleave_policy::Action;
use byleave_proto::v1::*;

use super::policies;
use crate::{
    failure::Reply,
    signed_in_user::SignedInUser,
    view::{self, Text, scope},
};

/// How far back a summary goes.
pub const DAYS: i64 = 14;

pub fn first_day() -> Micros {
    time::start_of_day(time::now()) - (DAYS - 1) * DAY
}

pub async fn summary(user: &SignedInUser) -> Reply<SummarizeDecisionsResponse> {
    let since = Some(time::timestamp(first_day()));
    let request = SummarizeDecisionsRequest { since, ..Default::default() };
    Ok(user.api.permission().summarize_decisions(request).await?.into_inner())
}

pub fn tables(user: &SignedInUser, summary: &SummarizeDecisionsResponse, names: &Names) -> Markup {
    let rules = summary.asking_rules.iter().map(|AskingRule { rule, count, allowed }| {
        let rule = rule.clone().unwrap_or_default();
        [
            html! { span.name { (cause(&rule)) } @if !rule.scope.is_empty() { small { (Text(scope::label(&rule.scope, names))) } } },
            html! { (count) },
            html! { (allowed) },
        ]
    });
    let calls = summary.frequent_asks.iter().map(|ask| {
        [
            html! { code.name { (Text(&ask.example)) } small { (cause(&ask.rule.clone().unwrap_or_default())) } },
            html! { (ask.count) },
            html! { (ask.allowed) },
            suggestion(user, ask, names),
        ]
    });
    let none = view::empty(
        "Nothing has asked",
        html! { "When calls keep asking, the rule that would end it appears here." },
    );
    html! {
        h2 { "The rules that ask most" }
        div #asking-rules { (view::table(["Rule", "Asks", "Allowed"], rules, none)) }
        @if !summary.frequent_asks.is_empty() {
            h2 { "The calls that ask most" span.muted { " · a rule from here names a call exactly; remember an approval to cover more" } }
            div #frequent-asks { (view::table(["Calls like", "Asks", "Allowed", "Rules to add"], calls, html! {})) }
        }
    }
}

/// The rule that asks, or what asks where no rule does.
fn cause(rule: &RuleRef) -> Markup {
    let without_a_rule = match rule.pattern.as_str() {
        "built_in" => "a built-in rule",
        "wrapper" => "what it runs cannot be known",
        "unreadable" => "it could not be read",
        "secret" => "it could reach a secret",
        "private_address" => "it connects to a private address",
        "sandbox" => "it reaches beyond the sandbox",
        _ => "no rule covers it",
    };
    html! {
        @if rule.scope.is_empty() { (Text(&rule.surface)) ": " (without_a_rule) }
        @else if rule.surface == "*" { "the fallback " code { "*" } ", as no rule covers it" }
        @else { (Text(&rule.surface)) " rule " code { (Text(&rule.pattern)) } }
    }
}

fn suggestion(user: &SignedInUser, ask: &FrequentAsk, names: &Names) -> Markup {
    if ask.suggested.is_empty() {
        let why = if ask.allowed == 0 { "nobody has allowed it" } else { "no rule is safe" };
        return html! { span.muted { "None: " (why) } };
    }
    html! {
        @for rule in &ask.suggested { code.rule { span.muted { "allow " (Text(&rule.surface)) " " } (Text(&rule.pattern)) } }
        @let policy = Text(scope::label(&scope::of_project(&ask.project_id), names));
        @if user.is_admin() {
            form.add method="post" action="/console/charts/allow" {
                button name="suggestion" value=(digest(ask)) { "Add to the " (policy) }
            }
        } @else { small { "An admin can add this to the " (policy) "." } }
    }
}

/// Stands for just these rules in just this project.
fn digest(ask: &FrequentAsk) -> String {
    let rules = ask.suggested.iter().flat_map(|rule| [&*rule.surface, &*rule.pattern]);
    ids::digest(&Vec::from_iter(rules.chain([&*ask.project_id])))
}

#[derive(Deserialize)]
pub struct Picked {
    suggestion: String,
}

/// Adds a suggestion, if it still is one: since the page was shown, its call may have been denied.
pub async fn add(user: SignedInUser, Form(picked): Form<Picked>) -> Reply {
    let mut asks = summary(&user).await?.frequent_asks.into_iter();
    let ask = asks.find(|ask| !ask.suggested.is_empty() && digest(ask) == picked.suggestion);
    let ask = ask.ok_or_else(|| {
        Error::Conflict("that rule is no longer suggested, so nothing was added".into())
    })?;
    let name = scope::of_project(&ask.project_id);
    let Policy { mut text, version, .. } = policies::fetch(&user, &name, 0).await?;
    for GrantPattern { surface, pattern } in &ask.suggested {
        text = byleave_policy::with_rule(&text, surface, pattern, Action::Allow)
            .map_err(|error| Error::InvalidPolicy(error.to_string()))?;
    }
    let (scope, replaces_version) = (Some(scope::parse(&name)?), Some(version));
    let request = SetPolicyRequest { text, scope, replaces_version, ..Default::default() };
    user.api.permission().set_policy(request).await?;
    Ok(view::fragment(
        html! { "Added, in " a href=(scope::path(&name)) { "version " (version + 1) } "." },
    ))
}
