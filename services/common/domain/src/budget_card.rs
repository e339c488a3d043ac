//! The gate that a used-up budget opens: its options, and what an answer to it means.

use byleave_proto::v1::{Budget, Gate};

use crate::{Error, Result, limits, prelude::*};

/// The gate's `kind`, and the start of its id.
pub const KIND: &str = "budget";
/// The option that allows [`usual_raise`] more.
pub const RAISE: &str = "raise";
/// The option that allows as much more as the answer's reason says.
pub const RAISE_BY: &str = "raise-by";
/// The option that goes on under the account that the answer's reason names.
pub const SWITCH: &str = "switch";
/// The option that stops the run.
pub const STOP: &str = "stop";

/// What a person has chosen.
#[derive(Debug, PartialEq)]
pub enum Choice {
    /// Allow this much more.
    Raise(u64),
    /// Go on under this account.
    Switch(String),
    /// Stop the run.
    Stop,
}

/// Half the limit.
pub fn usual_raise(budget: &Budget) -> u64 {
    budget.limit.div_ceil(2)
}

/// Reads an answer. It is `None` for any other kind of gate, and when nothing was picked.
pub fn choice(gate: &Gate, picks: &[String], reason: &str) -> Result<Option<Choice>> {
    let Some((budget, pick)) = gate.budget.as_ref().zip(picks.first()) else { return Ok(None) };
    Ok(Some(match (pick.as_str(), reason.trim()) {
        (RAISE, _) => Choice::Raise(usual_raise(budget)),
        (RAISE_BY, typed) => Choice::Raise(budget.unit().parse(typed).map_err(|problem| {
            Error::Invalid(format!("with `{RAISE_BY}`, the reason is the amount: {problem}"))
        })?),
        (SWITCH, account) if account.is_empty() || account == budget.account => {
            return Err(Error::Invalid(format!(
                "with `{SWITCH}`, give the name of another account as the reason"
            )));
        }
        (SWITCH, account) => {
            limits::check("the bytes in a name", account, limits::NAME_BYTES)?;
            Choice::Switch(account.to_owned())
        }
        _ => Choice::Stop,
    }))
}
