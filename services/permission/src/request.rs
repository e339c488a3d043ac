//! The requests that carry a call, validated and turned into typed values.

use std::num::NonZeroU32;

use byleave_domain::{Caller, Error, Owner, Result, Stamp, ids, limits};
use byleave_proto::v1::{Actor, Attendance, CheckRequest, DecideRequest, Dialog, Facts, Place};

use crate::call::{self, LiveCall, Purpose, Submission};

/// A call to decide and record.
pub struct ToDecide {
    /// The decision's id, which every retry shares.
    pub id: String,
    /// See [`call::fingerprint`].
    pub fingerprint: String,
    /// The call.
    pub call: LiveCall,
    /// What the agent says it is for.
    pub purpose: Option<Purpose>,
    /// Whose it is.
    pub stamp: Stamp,
    /// Where it is made.
    pub place: Place,
    /// What the client has looked up on its disk.
    pub facts: Option<Facts>,
    /// What to do if it asks.
    pub asking: AskOptions,
    /// The person who has allowed the call that this one repeats.
    pub approved_by: Option<Actor>,
    /// What its gate calls the work.
    pub work: WorkNames,
}

/// Names for people. Only a gate holds them.
pub struct WorkNames {
    /// The run's title.
    pub run_title: String,
    /// The name of its project.
    pub project_name: String,
}

/// How a person is asked about a call.
#[derive(Clone, Copy)]
pub struct AskOptions {
    /// Where they answer.
    pub route: AskRoute,
    /// The host's dialog, in which an ask at a gate shows as well.
    pub dialog: Dialog,
    /// How long they have, unless the policy gives less.
    pub timeout_seconds: Option<NonZeroU32>,
    /// How long the gate stays open with nobody waiting on it.
    pub lease_seconds: Option<NonZeroU32>,
}

/// Where an ask is answered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AskRoute {
    /// At a gate in the inbox.
    Inbox,
    /// In the host's own dialog alone.
    HostDialog,
    /// Nowhere, as the run is headless.
    Nobody,
}

impl TryFrom<DecideRequest> for ToDecide {
    type Error = Error;

    fn try_from(request: DecideRequest) -> Result<Self> {
        let dialog = request.dialog();
        let route = match request.attendance() {
            Attendance::Headless => AskRoute::Nobody,
            _ if request.ask_in_host && dialog == Dialog::Unspecified => AskRoute::HostDialog,
            _ => AskRoute::Inbox,
        };
        let call = request.call.ok_or_else(|| Error::missing("call"))?;
        let request_id = ids::request_id_or_new(&request.request_id)?;
        let fingerprint = call::fingerprint(&call, &request_id);
        let Submission { call, purpose } = call.try_into()?;
        let stamp = request.stamp.map(Stamp::from).unwrap_or_default();
        let names = [stamp.owner.as_deref(), stamp.run.as_deref(), stamp.project.as_deref()];
        for name in names.into_iter().flatten() {
            limits::check("the bytes in a name", name, limits::NAME_BYTES)?;
        }
        Ok(Self {
            id: call::decision_id(&request_id, &stamp),
            fingerprint,
            call,
            purpose,
            stamp,
            place: request.place.unwrap_or_default(),
            facts: request.facts,
            approved_by: request.approved_by,
            work: WorkNames { run_title: request.run_title, project_name: request.project_name },
            asking: AskOptions {
                route,
                dialog,
                timeout_seconds: NonZeroU32::new(request.timeout_seconds),
                lease_seconds: NonZeroU32::new(request.lease_seconds),
            },
        })
    }
}

/// A call to explain, under policies and grants that the caller may see.
pub struct ToCheck {
    /// The call.
    pub call: LiveCall,
    /// Where it is made.
    pub place: Place,
    /// What the client has looked up on its disk.
    pub facts: Option<Facts>,
    /// Private, so that only [`Self::authorize`] can construct one.
    stamp: Stamp,
}

impl ToCheck {
    /// Refuses a request that names an owner or a project beyond the caller's rights.
    pub fn authorize(caller: &Caller, request: CheckRequest) -> Result<Self> {
        let Submission { call, .. } =
            request.call.ok_or_else(|| Error::missing("call"))?.try_into()?;
        let mut stamp = request.stamp.map(Stamp::from).unwrap_or_default();
        caller.require(stamp.project.as_deref().unwrap_or_default())?;
        match &stamp.owner {
            Some(owner) => drop(caller.visibility(owner)?),
            None => stamp.owner = Owner::optional(&*caller.owner),
        }
        let place = request.place.unwrap_or_default();
        place.inherited.iter().try_for_each(|root| caller.require(&root.project_id))?;
        Ok(Self { call, place, facts: request.facts, stamp })
    }

    /// Whose policies and grants apply.
    pub fn stamp(&self) -> &Stamp {
        &self.stamp
    }
}
