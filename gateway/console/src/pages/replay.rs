//! What an edit of a policy would have changed in the latest calls.

use std::collections::BTreeMap;

use maud::{Markup, html};

use byleave_domain::prelude::*;
use byleave_domain::time;
use byleave_proto::v1::*;

use crate::{
    failure::Reply,
    signed_in_user::SignedInUser,
    view::{self, Text, badge, counted, link, scope},
};

const CALLS: u32 = 1000;
const LISTED: usize = 50;

/// A verdict, and whether the call then runs in the sandbox.
type Ruling = (Verdict, bool);

/// A past call, under the policy in force and under the edited one.
struct Change {
    decision: Decision,
    before: Ruling,
    after: Ruling,
    reason: String,
}

/// A replay is against what the rules said at the time. Both texts are replayed, so that the
/// changes of earlier edits cancel out.
pub async fn compare(user: &SignedInUser, in_force: &Policy, text: &str) -> Reply<Markup> {
    let scope = scope::parse(&in_force.scope)?;
    let decisions = ListDecisionsRequest {
        project_id: scope.project_id.clone(),
        until: Some(time::timestamp(time::now())),
        page_size: CALLS,
        ..Default::default()
    };
    let request = |text: &str| ReplayPolicyRequest {
        text: text.to_owned(),
        scope: Some(scope.clone()),
        decisions: Some(decisions.clone()),
    };
    let before = user.api.permission().replay_policy(request(&in_force.text)).await?.into_inner();
    let after = user.api.permission().replay_policy(request(text)).await?.into_inner();

    let mut changes = BTreeMap::new();
    for (is_edited, replay) in [(false, before.changes), (true, after.changes)] {
        for replayed in replay {
            let ruling = ruling(replayed.verdict(), replayed.confined);
            let decision = replayed.decision.unwrap_or_default();
            let change = changes.entry(decision.id.clone()).or_insert_with(|| unchanged(decision));
            match is_edited {
                true => (change.after, change.reason) = (ruling, replayed.reason),
                false => change.before = ruling,
            }
        }
    }
    let mut changes = Vec::from_iter(changes.into_values().filter(|it| it.before != it.after));
    // What would newly be allowed needs the closest look.
    changes.sort_by_key(|it| (it.after.0 != Verdict::Allow, -time::micros(it.decision.created_at)));
    Ok(report(&changes, after.examined as usize))
}

fn ruling(verdict: Verdict, confined: bool) -> Ruling {
    (verdict, confined && verdict == Verdict::Allow)
}

fn unchanged(decision: Decision) -> Change {
    let then = ruling(decision.policy_verdict(), decision.confined);
    Change { decision, before: then, after: then, reason: String::new() }
}

fn report(changes: &[Change], examined: usize) -> Markup {
    let shown = |(verdict, confined): Ruling| {
        html! {
            @if verdict == Verdict::Unspecified { span.badge { "unknown" } } @else { (badge(&verdict)) }
            @if confined { small { "in the sandbox" } }
        }
    };
    let rows = changes.iter().take(LISTED).map(|Change { decision, before, after, reason }| {
        let call = html! {
            a.call href=(link("decisions", &decision.id)) target="_blank" { code { (Text(decision.headline())) } }
            small { (view::reason(reason, view::run_dir(decision))) }
        };
        [call, shown(*before), shown(*after)]
    });
    html! {
        div #replay {
            h2 {
                @if examined == 0 { "There are no past calls to replay" }
                @else { "Of the latest " (counted(examined, "call")) ", " (changes.len()) " would change" }
            }
            (view::table(["Call", "Now", "After"], rows, html! {}))
            @if changes.len() > LISTED { p.muted { "These are the first " (LISTED) ". " code { "byleave policy replay" } " lists all." } }
        }
    }
}
