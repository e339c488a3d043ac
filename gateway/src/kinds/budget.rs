//! A budget that is used up, and holds a tool call.

use byleave_domain::budget_card::{self, Choice, RAISE, RAISE_BY, STOP, SWITCH};
use byleave_domain::prelude::*;
use byleave_domain::{Caller, Error, Result};
use byleave_proto::v1::{event::Body, *};

use super::{Effects, answerer, outcome, unanswered};
use crate::{control::Control, events::event, peers::Peers};

/// The gate for `budget`. `can_switch` says whether the session's runner can change its account.
pub fn gate(budget: &Budget, project: &str, can_switch: bool) -> Gate {
    let option =
        |id, label: &str, detail: String| GateOption { detail, ..GateOption::new(id, label) };
    let (unit, usual) = (budget.unit(), budget_card::usual_raise(budget));
    let lasting = match budget.period() {
        BudgetPeriod::Run => "for this run".to_owned(),
        period => format!("for the rest of the {period}"),
    };
    let who = if budget.by_admin { ". Takes an admin" } else { "" };
    let to = unit.amount(budget.ceiling_after(usual));
    let mut options = vec![
        option(
            RAISE,
            &format!("Allow {} more", unit.amount(usual)),
            format!("Raises it to {to} {lasting}{who}"),
        ),
        option(RAISE_BY, "Allow another amount", format!("Say how much more, as the reason{who}")),
    ];
    // Any other budget would follow the run to its next account.
    if can_switch && !budget.account.is_empty() {
        options.push(option(
            SWITCH,
            "Go on under another account",
            "Name it, as the reason".into(),
        ));
    }
    options.push(option(STOP, "Stop the run", String::new()));
    Gate {
        kind: budget_card::KIND.to_owned(),
        title: format!("Held, as {}. Go on?", budget.sentence(project)),
        options,
        budget: Some(budget.clone()),
        ..Gate::default()
    }
}

/// No outcome allows the call. It is made again, and meets the budgets and the policy afresh.
pub async fn apply(peers: &Peers, gate: &Gate, answer: &Answer) -> Result<Effects> {
    let last = |kind, message| Outcome { reprompt: false, ..outcome(kind, message) };
    if let Some(unanswered) = unanswered(answer) {
        let message = format!("The call is denied, as a budget is used up. {}", unanswered.message);
        return Ok(last(unanswered.kind(), message).into());
    }
    let budget = gate.budget.as_ref().ok_or_else(|| Error::missing("gate.budget"))?;
    let (by, reason) = (answerer(answer), budget.sentence(gate.project_label()));
    let recorded = |body| vec![event(format!("budget:{}", gate.id), gate.session_id(), body)];
    let (kind, message, events) = match budget_card::choice(gate, &answer.options, &answer.reason)?
    {
        None => (OutcomeKind::Approved, format!("The budget has room now. {AGAIN}"), Vec::new()),
        Some(Choice::Raise(more)) => {
            let raise = BudgetRaise { budget: Some(budget.clone()), more, by: answer.by.clone() };
            let message =
                format!("{by} raised the budget by {}. {AGAIN}", budget.unit().amount(more));
            (OutcomeKind::Approved, message, recorded(Body::BudgetRaise(raise)))
        }
        Some(Choice::Switch(account)) => {
            let message = format!("{by} has the run go on under the account {account}.");
            let pause = BudgetPause { reason, account };
            (OutcomeKind::Ended, message, recorded(Body::BudgetPause(pause)))
        }
        Some(Choice::Stop) => {
            stop(peers, gate, answer, reason).await?;
            (OutcomeKind::Ended, format!("{by} stopped the run. End your turn."), Vec::new())
        }
    };
    Ok(Effects { outcome: last(kind, message), events })
}

const AGAIN: &str = "The call that was held can be made again.";

async fn stop(peers: &Peers, gate: &Gate, answer: &Answer, reason: String) -> Result<()> {
    let current = peers.find_session(&Caller::system(), &gate.session_id().try_into()?).await?;
    // When this is carried out a second time, the run may have gone on in another session.
    if current.has_ended() {
        return Ok(());
    }
    // Whoever may answer a run's gate may stop the run.
    let person = Caller { owner: answer.by.clone().unwrap_or_default().name, ..Caller::system() };
    let request = StopRunRequest { run_id: current.run.id.clone(), reason };
    Control::new(peers, &person).stop(request).await.map(drop)
}
