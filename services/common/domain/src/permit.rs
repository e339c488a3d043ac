//! Permits: proof that a caller has a right to one record. `docs/access.md` has the table.
//!
//! Only the checks here can construct a [`Permit`], so a function that takes one cannot be reached
//! without its check.

use std::{marker::PhantomData, ops::Deref};

use byleave_proto::v1::{Gate, Grant, Project, Role, Run};

use crate::{Caller, Error, GateId, Result};

/// A record to which the caller has the right `R`.
#[derive(Debug)]
pub struct Permit<R, T> {
    record: T,
    right: PhantomData<R>,
}

impl<R, T> Permit<R, T> {
    /// Takes the record out.
    pub fn into_inner(self) -> T {
        self.record
    }
}

impl<R> Permit<R, Gate> {
    /// The same permit with only the gate's id, so that a waiter does not keep the gate in memory.
    pub fn into_id(self) -> Result<Permit<R, GateId>> {
        Ok(Permit { record: self.record.id.try_into()?, right: PhantomData })
    }
}

impl<R, T> Deref for Permit<R, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.record
    }
}

impl Caller {
    /// A permit to see `record`, or `None` if it is hidden from this caller.
    pub fn see<T: Protected>(&self, record: T) -> Option<Permit<CanSee, T>> {
        self.can_see(&record).then_some(Permit { record, right: PhantomData })
    }

    /// A permit for the right `R` to `record`. A hidden record is `NOT_FOUND`, so that guessing an
    /// id reveals nothing. Any other refusal is `FORBIDDEN`.
    pub fn permit<R: Right<T>, T: Protected>(&self, record: T) -> Result<Permit<R, T>> {
        if !self.can_see(&record) {
            return Err(Error::not_found(T::NAME, record.id()));
        }
        R::check(self, &record)?;
        Ok(Permit { record, right: PhantomData })
    }

    fn can_see(&self, record: &impl Protected) -> bool {
        self.reaches(record.project_id())
            && match record.ownership() {
                Ownership::Shared => true,
                Ownership::Person(owner) => self.role >= Role::Approver || self.is(owner),
            }
    }

    fn is(&self, owner: &str) -> bool {
        !owner.is_empty() && self.owner == owner
    }

    fn require_member(&self, action: &str) -> Result<()> {
        match self.role >= Role::Member {
            true => Ok(()),
            false => Err(Error::Forbidden(format!("an agent's token cannot {action}"))),
        }
    }
}

/// Something that a caller may do to a `T`. Every right includes seeing the record.
pub trait Right<T> {
    /// Refuses a caller who can see `record` but lacks this right.
    fn check(caller: &Caller, record: &T) -> Result<()>;
}

/// The right to read a record: its owner, approvers and admins.
#[derive(Debug)]
pub struct CanSee;

/// The right to answer or hold a gate, or revoke a grant: any person who can see it.
#[derive(Debug)]
pub struct CanAnswer;

/// The right to stop a run: any person who can see it.
#[derive(Debug)]
pub struct CanStop;

/// The right to send a run a message or bind it: its owner and admins.
#[derive(Debug)]
pub struct CanSteer;

/// The right to act as a run's agent: its owner's tokens and admins.
#[derive(Debug)]
pub struct CanAct;

impl<T> Right<T> for CanSee {
    fn check(_: &Caller, _: &T) -> Result<()> {
        Ok(())
    }
}

impl Right<Gate> for CanAnswer {
    fn check(caller: &Caller, _: &Gate) -> Result<()> {
        caller.require_member("answer a gate")
    }
}

impl Right<Grant> for CanAnswer {
    fn check(caller: &Caller, _: &Grant) -> Result<()> {
        caller.require_member("revoke a grant")
    }
}

impl Right<Run> for CanStop {
    fn check(caller: &Caller, _: &Run) -> Result<()> {
        caller.require_member("stop a run")
    }
}

impl Right<Run> for CanSteer {
    fn check(caller: &Caller, Run { owner, .. }: &Run) -> Result<()> {
        caller.require_member("send to a run or bind it")?;
        match caller.role == Role::Admin || caller.is(owner) {
            true => Ok(()),
            false => Err(Error::Forbidden(format!(
                "only {owner} or an admin can send to this run or bind it; you can stop it"
            ))),
        }
    }
}

impl Right<Run> for CanAct {
    fn check(caller: &Caller, run: &Run) -> Result<()> {
        match caller.role == Role::Admin || caller.is(&run.owner) {
            true => Ok(()),
            // An agent's token cannot see other people's runs at all.
            false => Err(Error::not_found(Run::NAME, &run.id)),
        }
    }
}

impl Right<Gate> for CanAct {
    fn check(caller: &Caller, gate: &Gate) -> Result<()> {
        let owner = gate.stamp.as_ref().map_or("", |stamp| &stamp.owner);
        match caller.role == Role::Admin || caller.is(owner) {
            true => Ok(()),
            false => Err(Error::not_found(Gate::NAME, &gate.id)),
        }
    }
}

/// Whose a record is.
pub enum Ownership<'a> {
    /// Every role may see it.
    Shared,
    /// It belongs to this person. An empty name matches no caller.
    Person(&'a str),
}

/// A record under access control.
pub trait Protected {
    /// What error messages call it.
    const NAME: &'static str;

    /// Its id.
    fn id(&self) -> &str;

    /// Whose it is.
    fn ownership(&self) -> Ownership<'_>;

    /// Its project. Empty if it has none, which hides it from tokens limited to projects.
    fn project_id(&self) -> &str;
}

macro_rules! protected {
    ($($record:ident, $name:literal, |$it:ident| $ownership:expr, $project:expr;)*) => {$(
        impl Protected for $record {
            const NAME: &'static str = $name;

            fn id(&self) -> &str {
                &self.id
            }

            #[allow(unused_variables, reason = "a shared record has no owner to read")]
            fn ownership(&self) -> Ownership<'_> {
                let $it = self;
                $ownership
            }

            fn project_id(&self) -> &str {
                let $it = self;
                $project
            }
        }
    )*};
}

protected! {
    Run, "run", |run| Ownership::Person(&run.owner), &run.bound_project_id;
    Grant, "grant", |grant| Ownership::Person(&grant.owner), &grant.project_id;
    Project, "project", |project| Ownership::Shared, &project.id;
    Gate, "gate", |gate| Ownership::Person(gate.stamp.as_ref().map_or("", |stamp| &stamp.owner)),
        gate.stamp.as_ref().map_or("", |stamp| &stamp.bound_project_id);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome<R: Right<Run>>(role: Role, owner: &str) -> &'static str {
        let caller = Caller { owner: owner.into(), role, ..Caller::default() };
        match caller.permit::<R, _>(Run { owner: "ada".into(), ..Run::default() }) {
            Ok(_) => "yes",
            Err(Error::NotFound { .. }) => "hidden",
            Err(_) => "no",
        }
    }

    #[test]
    fn rights_to_a_run_follow_the_access_table() {
        for (role, owner, expected) in [
            (Role::Agent, "ada", ["yes", "no", "no", "yes"]),
            (Role::Member, "ada", ["yes"; 4]),
            (Role::Member, "bob", ["hidden"; 4]),
            (Role::Approver, "bob", ["yes", "yes", "no", "hidden"]),
            (Role::Admin, "bob", ["yes"; 4]),
        ] {
            let checks =
                [outcome::<CanSee>, outcome::<CanStop>, outcome::<CanSteer>, outcome::<CanAct>];
            assert_eq!(checks.map(|check| check(role, owner)), expected, "{role:?} {owner}");
        }
    }

    #[test]
    fn a_record_without_an_owner_is_not_everyones() {
        assert!(Caller { role: Role::Member, ..Caller::default() }.see(Gate::default()).is_none());
    }
}
