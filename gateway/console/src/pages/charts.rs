//! Tokens, cost, verdicts and waits over the last days, and the rules that ask most.

use std::collections::BTreeMap;

use maud::html;

use byleave_domain::prelude::*;
use byleave_domain::records::Spend;
use byleave_domain::time::{self, DAY};
use byleave_proto::v1::*;

use super::suggestions::{self, DAYS};
use crate::{
    failure::Reply,
    names,
    signed_in_user::SignedInUser,
    view::{
        self,
        chart::{Series, bars, ranking},
        number,
    },
};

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
    let first = suggestions::first_day();
    let (days, since): (Vec<_>, _) = (
        (0..DAYS).map(|day| time::date(first + day * DAY)).collect(),
        Some(time::timestamp(first)),
    );
    let labels: Vec<_> = days.iter().map(|day| day.chars().skip("2026-".len()).collect()).collect();
    let summary = suggestions::summary(&user).await?;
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
    let used = usage(&user, ListUsageRequest { since, ..Default::default() }).await?;
    let names = names::of(&user, Vec::new()).await?;
    let named = |name: &str, none: &str| if name.is_empty() { none } else { name }.to_owned();
    let by_project = totals(&used, |row| row.project_id.clone())
        .into_iter()
        .map(|(id, total)| (named(names.project(&id), "no project"), total));
    // Two hosts' accounts of one name are two accounts.
    let by_account = totals(&used, |row| {
        let host = row.adapter.as_ref().map_or("", |adapter| &adapter.name);
        format!("{} ({})", named(&row.account, "default"), named(host, "unknown host"))
    });
    let by_model = totals(&used, |row| named(&row.model, "unknown model"));
    let by_person = totals(&used, |row| row.owner.clone());
    let all = spend(used.iter());
    let body = html! {
        div.heading { h1 { "Charts" } span.muted { "The last " (DAYS) " days, in UTC. Dollars are estimates" @if all.unpriced_tokens > 0 { ", and leave out " (number(all.unpriced_tokens)) " tokens with no price" } "." } }
        div #charts data-live="30" {
            div.columns.three {
                section.panel {
                    h2 { "Tokens" span.muted { " · " (number(all.tokens.total())) " · " (all) } }
                    (bars("Tokens by agent and day", &labels, &by_identity(&used, &days)))
                }
                section #by-project .panel { h2 { "Tokens by project" } (ranking(by_project)) }
                section #by-account .panel { h2 { "Tokens by account" } (ranking(by_account)) }
            }
            div.columns {
                section #by-model .panel { h2 { "Tokens by model" } (ranking(by_model)) }
                section #by-person .panel { h2 { "Tokens by person" } (ranking(by_person)) }
            }
            div.columns {
                section.panel { h2 { "Verdicts" } (bars("Verdicts by day", &labels, &verdicts)) }
                section.panel {
                    h2 { "Time to answer" @if let Some(median) = median { span.muted { " · median " (median) " s" } } }
                    (bars("Asks by time to answer", &WAITS.map(|(_, label)| label.to_owned()), &[waits]))
                }
            }
            (suggestions::tables(&user, &summary, &names))
        }
    };
    Ok(view::page(&user, "Charts", body))
}

async fn usage(user: &SignedInUser, request: ListUsageRequest) -> Reply<Vec<UsageRow>> {
    let page = |request| async { user.api.session().list_usage(request).await };
    Ok(byleave_rpc::pages::read_all(request, page).await?)
}

fn total<'a>(rows: impl Iterator<Item = &'a UsageRow>) -> u64 {
    spend(rows).tokens.total()
}

fn spend<'a>(rows: impl Iterator<Item = &'a UsageRow>) -> Spend {
    rows.map(UsageRow::spend).sum()
}

fn grouped(rows: &[UsageRow], key: impl Fn(&UsageRow) -> String) -> Vec<(String, Vec<&UsageRow>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        groups.entry(key(row)).or_default().push(row);
    }
    groups.into_iter().collect()
}

fn totals(rows: &[UsageRow], key: impl Fn(&UsageRow) -> String) -> Vec<(String, Spend)> {
    grouped(rows, key).into_iter().map(|(name, rows)| (name, spend(rows.into_iter()))).collect()
}

fn by_identity(rows: &[UsageRow], days: &[String]) -> Vec<Series> {
    let mut used =
        grouped(rows, |row| row.adapter.clone().unwrap_or_default().with_account(&row.account));
    used.sort_by_key(|(_, rows)| std::cmp::Reverse(total(rows.iter().copied())));
    if used.len() > IDENTITIES {
        let rest = used.split_off(IDENTITIES - 1).into_iter().flat_map(|(_, rows)| rows).collect();
        used.push(("others".into(), rest));
    }
    let series = |(index, (name, rows)): (usize, (String, Vec<&UsageRow>))| {
        let on = |day: &String| total(rows.iter().copied().filter(|row| row.day == *day));
        Series { name, colour: format!("s{index}"), values: days.iter().map(on).collect() }
    };
    used.into_iter().enumerate().map(series).collect()
}
