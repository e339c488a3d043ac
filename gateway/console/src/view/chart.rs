//! A stacked bar chart, in SVG that scales with its column.

use maud::{Markup, html};

use byleave_domain::{prelude::*, records::Spend};

use super::{Text, number};

/// One value for each label.
pub struct Series {
    pub name: String,
    /// The class that colours it.
    pub colour: String,
    pub values: Vec<u64>,
}

pub fn bars(title: &str, labels: &[String], series: &[Series]) -> Markup {
    let value = |series: &Series, index: usize| series.values.get(index).copied().unwrap_or(0);
    let stack = |index: usize| {
        series.iter().map(|series| value(series, index)).fold(0, u64::saturating_add)
    };
    let Some(top) = (0..labels.len()).map(stack).max().filter(|top| *top > 0) else {
        return html! { p.muted { "Nothing in these days yet." } };
    };
    let percent = |value: u64| value as f64 / top as f64 * 100.0;
    let every = labels.len().div_ceil(7);
    html! {
        div.chart {
            span.peak { (number(top)) }
            svg role="img" aria-label=(title) viewBox={ "0 0 " (labels.len() * 10) " 100" } preserveAspectRatio="none" {
                @for (index, label) in labels.iter().enumerate() {
                    @for (height, each) in series.iter().scan(0u64, |sum, each| { *sum = sum.saturating_add(value(each, index)); Some((*sum, each)) }) {
                        rect class=(each.colour) x=(index * 10 + 1) width="8" y=(100.0 - percent(height)) height=(percent(value(each, index))) {
                            title { (label) ", " (Text(&each.name)) ": " (number(value(each, index))) }
                        }
                    }
                }
            }
            div.axis aria-hidden="true" {
                @for (index, label) in labels.iter().enumerate() { span { @if (labels.len() - 1 - index).is_multiple_of(every) { (label) } } }
            }
        }
        ul.legend {
            @for each in series {
                li { i class=(each.colour) {} (Text(&each.name)) b { (number(each.values.iter().copied().fold(0, u64::saturating_add))) } }
            }
        }
    }
}

/// Tokens with their estimated cost, the most first, each with a bar.
pub fn ranking(totals: impl IntoIterator<Item = (String, Spend)>) -> Markup {
    let totals = totals.into_iter().map(|(name, spend)| (name, spend.tokens.total(), spend));
    let mut totals = Vec::from_iter(totals.filter(|(_, total, _)| *total > 0));
    totals.sort_by_key(|(_, total, _)| std::cmp::Reverse(*total));
    let Some((_, top, _)) = totals.first() else {
        return html! { p.muted { "Nothing in these days yet." } };
    };
    html! {
        ul.ranking {
            @for (name, total, spend) in &totals {
                li { span { (Text(name)) } b { (number(*total)) " · " (spend) } progress aria-hidden="true" max=(top) value=(total) {} }
            }
        }
    }
}
