//! Validates answers, and words the error for a late one. Pure.

use byleave_domain::prelude::*;
use byleave_domain::{
    Caller, Error, HOST_QUESTION, MERGE, OTHER, Result,
    budget_card::{self, Choice},
    limits,
    time::{self, Micros},
};
use byleave_proto::v1::{Actor, ActorKind, Answer, Gate, GrantScope, Remember, Role};

/// The answer of something that picks no option, such as expiry.
pub fn without_pick(kind: ActorKind, reason: &str) -> Answer {
    let reason = limits::clip(reason, 500).into_owned();
    Answer { by: Some(Actor::unnamed(kind)), reason, ..Answer::default() }
}

/// The answer of whichever of a gate's timers is due.
pub fn of_timer(gate: &Gate, now: Micros) -> Answer {
    if gate.auto_at.is_some() && time::micros(gate.auto_at) <= now {
        Answer { options: gate.auto_options.clone(), ..without_pick(ActorKind::Autopilot, "") }
    } else {
        without_pick(ActorKind::Expiry, "")
    }
}

/// The picked options of `gate`, each once and in the gate's order.
pub fn checked_picks(gate: &Gate, picks: &[String]) -> Result<Vec<String>> {
    let offered: Vec<_> = gate.options.iter().map(|option| option.id.as_str()).collect();
    let refusal = |problem: String| {
        Error::UnknownOption(format!("{problem}; its options are {}", offered.join(", ")))
    };
    if let Some(unknown) = picks.iter().find(|pick| !offered.contains(&pick.as_str())) {
        let unknown = limits::clip(unknown, 100);
        return Err(refusal(format!("gate {} has no option {unknown:?}", gate.id)));
    }
    let picked = offered.iter().filter(|id| picks.iter().any(|pick| pick == *id));
    let picked: Vec<_> = picked.map(|id| (*id).to_owned()).collect();
    if picked.len() != 1 && !gate.multi {
        return Err(refusal(format!("gate {} takes exactly one option", gate.id)));
    }
    Ok(picked)
}

/// Refuses a pick that stands for the person's own words, if there are none.
pub fn check_text(gate: &Gate, picks: &[String], reason: &str) -> Result<()> {
    let worded = match gate.kind.as_str() {
        HOST_QUESTION => OTHER,
        MERGE => "changes",
        _ => return Ok(()),
    };
    match picks.iter().any(|pick| pick == worded) && reason.trim().is_empty() {
        true => {
            Err(Error::Invalid(format!("`{worded}` needs your words with it, as a note or reason")))
        }
        false => Ok(()),
    }
}

/// Refuses the run's owner an allow that a managed rule keeps for someone else.
pub fn check_answerer(gate: &Gate, picks: &[String], answerer: &str) -> Result<()> {
    match gate.needs_second_person && gate.owner() == answerer && picks == ["allow"] {
        true => Err(Error::Forbidden(
            "the managed policy needs someone other than the run's owner to allow this; ask an \
             approver, or deny it"
                .into(),
        )),
        false => Ok(()),
    }
}

/// Refuses an answer to a budget's card that lacks its amount or account, or is not the caller's to give.
pub fn check_budget(gate: &Gate, picks: &[String], reason: &str, caller: &Caller) -> Result<()> {
    let is_admins = gate.budget.as_ref().is_some_and(|budget| budget.by_admin);
    let refusal = match budget_card::choice(gate, picks, reason)? {
        _ if caller.role == Role::Admin => return Ok(()),
        Some(Choice::Raise(_)) if is_admins => {
            "an admin set this budget, so only an admin can raise it"
        }
        Some(Choice::Switch(_)) if gate.owner() != caller.owner => {
            "only the run's owner or an admin can have it go on under another account"
        }
        _ => return Ok(()),
    };
    Err(Error::Forbidden(refusal.into()))
}

/// Passes if `answer` is the one that settled `gate`, and otherwise says what did.
pub fn confirm_winner(gate: &Gate, answer: &Answer) -> Result<()> {
    match &gate.answer {
        Some(winner)
            if (&winner.by, &winner.options, &winner.remember)
                == (&answer.by, &answer.options, &answer.remember) =>
        {
            Ok(())
        }
        Some(winner)
            if answer.by.as_ref().is_some_and(|by| by.name == winner.remembered_by)
                && answer.remember.is_some()
                && answer.remember == winner.remember =>
        {
            Ok(())
        }
        _ => Err(too_late(gate)),
    }
}

/// What to tell someone whose answer came after another.
pub fn too_late(gate: &Gate) -> Error {
    let winner = gate.answer.clone().unwrap_or_default();
    let by = winner.by.unwrap_or_default();
    let at = winner.at.unwrap_or_default();
    let what = match by.kind() {
        ActorKind::Expiry => format!("expired at {}", gate.expires_at.unwrap_or(at)),
        ActorKind::Cancellation => format!("was cancelled at {at}: {}", winner.reason),
        _ if winner.options.is_empty() => format!("was already answered by {by} at {at}"),
        _ => {
            format!("was already answered with {} by {by} at {at}", gate.picked_labels().join(", "))
        }
    };
    Error::GateSettled(format!("gate {} {what}", gate.id))
}

/// Validates a request to remember an approval, with the patterns that the gate showed unless it edits them.
pub fn checked_remember(gate: &Gate, picks: &[String], mut remember: Remember) -> Result<Remember> {
    if remember.patterns.is_empty() {
        remember.patterns.clone_from(&gate.grant_patterns);
    } else {
        for edited in &remember.patterns {
            limits::check("the bytes in a pattern", &edited.pattern, limits::PATH_BYTES)?;
        }
    }
    if remember.patterns.len() > Remember::MOST_PATTERNS {
        return Err(Error::Limit {
            name: "the patterns in an answer",
            limit: Remember::MOST_PATTERNS,
        });
    }
    remember.patterns.retain(|edited| !edited.pattern.trim().is_empty());
    let offered = |surface| gate.grant_patterns.iter().any(|shown| shown.surface == surface);
    let limits = gate.grant_limits;
    let is_custom = remember.patterns.iter().any(|edited| !gate.grant_patterns.contains(edited));
    if limits.is_some_and(|limits| remember.scope() > limits.scope())
        && !gate.grant_patterns.is_empty()
    {
        return Err(Error::Forbidden("the managed policy lets a grant reach only its run".into()));
    }
    if limits.is_some_and(|limits| is_custom && !limits.custom_patterns) {
        return Err(Error::Forbidden(
            "the managed policy lets you remember only the patterns that are offered".into(),
        ));
    }
    remember.ttl_seconds =
        time::shortest([remember.ttl_seconds, limits.map_or(0, |limits| limits.max_seconds)]);
    let problem = if gate.grant_patterns.is_empty() {
        "this gate can only be answered once; leave out `remember`"
    } else if picks != ["allow"] {
        "only an allow can be remembered; to deny for good, add a rule to the policy"
    } else if remember.scope() == GrantScope::Unspecified {
        "`remember.scope` must be the run or the project"
    } else if !gate.can_remember(remember.scope()) {
        "the run had no project when it asked; remember it for the run, or register its directory \
         with `byleave project add` for next time"
    } else if remember.patterns.is_empty() {
        "every pattern is left out, so there is nothing to remember; allow it once instead"
    } else if !remember.patterns.iter().all(|edited| offered(edited.surface.as_str())) {
        "an edited pattern must keep the surface of one that the gate shows"
    } else {
        return Ok(remember);
    };
    Err(Error::Invalid(problem.to_owned()))
}
