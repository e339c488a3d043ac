//! Tokens, verdicts and waits over the last days, and the rules that ask most.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::{Map, Value};

use byleave_domain::prelude::*;
use byleave_domain::time::{self, DAY};
use byleave_proto::v1::*;

use crate::{
    signed_in_user::{Reply, SignedInUser},
    view::{
        self, Text,
        chart::{Series, bars},
    },
};

const DAYS: i64 = 14;
/// As many as the style sheet has colours for.
const IDENTITIES: usize = 6;
const WAITS: [(u32, &str); 6] = [
    (5, "<5 s"),
    (15, "<15 s"),
    (60, "<1 min"),
    (300, "<5 min"),
    (1800, "<30 min"),
    (u32::MAX, "more"),
];

pub async fn page(user: SignedInUser) -> Reply {
    let first = time::start_of_day(time::now()) - (DAYS - 1) * DAY;
    let (days, since): (Vec<_>, _) = (
        (0..DAYS).map(|day| time::date(first + day * DAY)).collect(),
        Some(time::timestamp(first)),
    );
    let labels: Vec<_> = days.iter().map(|day| day.chars().skip("2026-".len()).collect()).collect();
    let summary = user
        .api
        .permission()
        .summarize_decisions(SummarizeDecisionsRequest { since, ..Default::default() })
        .await?
        .into_inner();
    let verdicts = [Verdict::Allow, Verdict::Ask, Verdict::Deny].map(|verdict| {
        let on = |day: &String| {
            summary
                .counts
                .iter()
                .filter(|count| count.day == *day && count.verdict() == verdict)
                .map(|count| count.count)
                .sum()
        };
        let name =
            if verdict == Verdict::Ask { "still asking".into() } else { verdict.to_string() };
        Series { name, colour: verdict.to_string(), values: days.iter().map(on).collect() }
    });
    let bucket = |seconds: &&u32| WAITS.iter().position(|(below, _)| *seconds < below);
    let waited = |index| {
        summary.answer_seconds.iter().filter(|seconds| bucket(seconds) == Some(index)).count()
            as u64
    };
    let waits = Series {
        name: "asks that a person answered".into(),
        colour: "s0".into(),
        values: (0..WAITS.len()).map(waited).collect(),
    };
    let median = summary.answer_seconds.get(summary.answer_seconds.len() / 2);
    let tokens =
        tokens(&user, &days, ListUsageRequest { since, page_size: 1000, ..Default::default() })
            .await?;
    Ok(view::page(
        &user,
        "Charts",
        html! {
            div.heading { h1 { "Charts" } span.muted { "The last " (DAYS) " days, in UTC" } }
            div #charts data-live="30" {
                div.columns.three {
                    section.panel { h2 { "Tokens by identity" } (bars("Tokens by identity and day", &labels, &tokens)) }
                    section.panel { h2 { "Verdicts" } (bars("Verdicts by day", &labels, &verdicts)) }
                    section.panel {
                        h2 { "Time to answer" @if let Some(median) = median { span.muted { " · median " (median) " s" } } }
                        (bars("Asks by time to answer", &WAITS.map(|(_, label)| label.to_owned()), &[waits]))
                    }
                }
                h2 { "The rules that ask most" span.muted { " · the rules to add name calls exactly; remember an approval to cover more" } }
                (asking(&summary.frequent_asks))
            }
        },
    ))
}

async fn tokens(
    user: &SignedInUser,
    days: &[String],
    mut request: ListUsageRequest,
) -> Reply<Vec<Series>> {
    let mut used = BTreeMap::<_, Vec<UsageRow>>::new();
    loop {
        let found = user.api.session().list_usage(request.clone()).await?.into_inner();
        for row in found.rows {
            used.entry(row.adapter.clone().unwrap_or_default().with_account(&row.account))
                .or_default()
                .push(row);
        }
        request.page_token = found.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    let total = |rows: &mut dyn Iterator<Item = &UsageRow>| {
        rows.filter_map(|row| row.tokens).sum::<Usage>().total()
    };
    let mut used: Vec<_> = used.into_iter().collect();
    used.sort_by_key(|(_, rows)| std::cmp::Reverse(total(&mut rows.iter())));
    if used.len() > IDENTITIES {
        let rest = used.split_off(IDENTITIES - 1).into_iter().flat_map(|(_, rows)| rows).collect();
        used.push(("others".into(), rest));
    }
    let series = |(index, (name, rows)): (usize, (String, Vec<UsageRow>))| {
        let values =
            days.iter().map(|day| total(&mut rows.iter().filter(|row| row.day == *day))).collect();
        Series { name, colour: format!("s{index}"), values }
    };
    Ok(used.into_iter().enumerate().map(series).collect())
}

fn asking(asks: &[FrequentAsk]) -> Markup {
    let rows = asks.iter().map(|ask| {
        let rule = ask.rule.clone().unwrap_or_default();
        [
            html! { code.name { (Text(&ask.example)) } small {
                @if rule.surface == "*" { "no rule covers it" } @else { (Text(&rule.surface)) " rule " code { (Text(&rule.pattern)) } }
            } },
            html! { (ask.count) },
            html! { (ask.allowed) },
            html! {
                @if ask.suggested.is_empty() { span.muted { "No rule can settle this safely" } } @else {
                    code.rule { (Text(as_rules(&ask.suggested))) }
                    small {
                        "last in its surface, in the "
                        @if ask.project_id.is_empty() { "default policy" } @else { "policy of project " (Text(&ask.project_id)) }
                    }
                }
            },
        ]
    });
    let none = view::empty(
        "Nothing has asked",
        html! { "When calls keep asking, the rule that would end it appears here." },
    );
    view::table(["Calls like", "Asks", "Allowed", "Rules to add"], rows, none)
}

/// The patterns as they go under `permission` in a policy file.
fn as_rules(patterns: &[GrantPattern]) -> String {
    let mut surfaces = BTreeMap::<_, Map<_, _>>::new();
    for GrantPattern { surface, pattern } in patterns {
        surfaces.entry(surface).or_default().insert(pattern.clone(), "allow".into());
    }
    let lines = surfaces
        .into_iter()
        .map(|(surface, rules)| format!("{}: {}", Value::from(&**surface), Value::from(rules)));
    lines.collect::<Vec<_>>().join(",\n")
}
