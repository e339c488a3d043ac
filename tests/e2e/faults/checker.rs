//! Compares what clients were told with what the store holds.

use std::{collections::BTreeMap, fmt};

use byleave_proto::v1::*;
use byleave_tests::{Client, eventually};

use super::{audit, workload::Seen};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    LostWrite,
    DoubledWrite,
    TwoAnswers,
    SecondBind,
    BaselessAllow,
    StrandedWaiter,
    UnexpectedError,
    MissingEntry,
    DoubledEntry,
    BaselessEntry,
}

#[derive(Clone, Default)]
pub struct Store {
    runs: BTreeMap<String, Run>,
    /// The `bind` events, by run.
    pub binds: BTreeMap<String, Vec<Bind>>,
    pub gates: BTreeMap<String, Gate>,
    pub decisions: BTreeMap<String, Decision>,
    pub grants: BTreeMap<String, Grant>,
    pub projects: BTreeMap<String, Project>,
    /// What a follower of the audit trail got while the faults struck.
    pub audit: Vec<AuditEntry>,
}

/// Every page of a list, by id. Connections that the last fault broke may still fail once.
macro_rules! all {
    ($client:expr, $rpc:ident, $request:expr, $field:ident) => {{
        let (mut request, mut all) = ($request, BTreeMap::new());
        loop {
            let page = async || $client.$rpc(request.clone()).await.ok();
            let page = eventually(stringify!($rpc), page).await.into_inner();
            all.extend(page.$field.into_iter().map(|item| (item.id.clone(), item)));
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break all;
            }
        }
    }};
}

impl Store {
    pub async fn read(admin: &Client) -> Self {
        let settled_too = ListGatesRequest { include_settled: true, ..Default::default() };
        let mut store = Self {
            runs: all!(admin.session(), list_runs, ListRunsRequest::default(), runs),
            binds: BTreeMap::new(),
            gates: all!(admin.gate(), list_gates, settled_too, gates),
            decisions: all!(
                admin.permission(),
                list_decisions,
                ListDecisionsRequest::default(),
                decisions
            ),
            grants: all!(admin.permission(), list_grants, ListGrantsRequest::default(), grants),
            projects: all!(
                admin.registry(),
                list_projects,
                ListProjectsRequest::default(),
                projects
            ),
            audit: Vec::new(),
        };
        for run in store.runs.keys() {
            let binds = admin.events(run).await.into_iter().filter_map(|event| match event.body {
                Some(event::Body::Bind(bind)) => Some(bind),
                _ => None,
            });
            store.binds.insert(run.clone(), binds.collect());
        }
        store
    }

    fn was_allowed(&self, gate: &str) -> bool {
        let answer = self.gates.get(gate).and_then(|gate| gate.answer.as_ref());
        answer.is_some_and(|answer| answer.options == ["allow"])
    }

    fn has_basis(&self, decision: &Decision) -> bool {
        let by = decision.decided_by.clone().unwrap_or_default();
        match by.kind() {
            ActorKind::Rule => decision.subject.starts_with("echo "),
            ActorKind::Person => self.was_allowed(&decision.gate_id),
            ActorKind::Grant => self.grants.get(&by.name).is_some_and(|grant| {
                let run = &decision.stamp.as_ref().unwrap().run_id;
                &grant.run_id == run && self.was_allowed(&grant.gate_id)
            }),
            _ => false,
        }
    }

    fn is_bound(&self, run: &str, project: &str) -> bool {
        self.runs.get(run).is_some_and(|run| run.bound_project_id == project)
    }

    /// How the store contradicts one acknowledgement.
    fn contradicts(&self, seen: &Seen) -> Option<Violation> {
        let lost = Some(Violation::LostWrite);
        match seen {
            Seen::Started { run } => lost.filter(|_| !self.runs.contains_key(run)),
            Seen::Bound { run, project } => lost.filter(|_| !self.is_bound(run, project)),
            Seen::Decided { decision, command, verdict } => {
                let Some(stored) = self.decisions.get(decision) else { return lost };
                let is_same = *verdict == Verdict::Ask || stored.verdict() == *verdict;
                lost.filter(|_| !is_same || &stored.subject != command)
            }
            Seen::Answered { gate, option, by } => {
                let stored = self.gates.get(gate).and_then(|gate| gate.answer.as_ref());
                let Some(stored) = stored else { return lost };
                let is_same = stored.options == [*option] && stored.by.as_ref()?.name == *by;
                (!is_same).then_some(Violation::TwoAnswers)
            }
            Seen::Heard { gate, outcome } => {
                let Some(stored) = self.gates.get(gate) else { return lost };
                let (run, project) = (&stored.stamp.as_ref()?.run_id, &outcome.project_id);
                if outcome.kind() == OutcomeKind::Allowed && !self.was_allowed(gate) {
                    Some(Violation::BaselessAllow)
                } else if stored.outcome.as_ref().is_some_and(|stored| !tells(outcome, stored)) {
                    Some(Violation::TwoAnswers)
                } else {
                    let first = self.binds.get(run).and_then(|binds| binds.first());
                    lost.filter(|_| {
                        !project.is_empty() && first.is_none_or(|bind| &bind.project_id != project)
                    })
                }
            }
            Seen::Changed { .. } => None,
            Seen::Stranded { .. } => Some(Violation::StrandedWaiter),
            Seen::Failed(_) => Some(Violation::UnexpectedError),
        }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let binds: usize = self.binds.values().map(Vec::len).sum();
        let (runs, gates) = (self.runs.len(), self.gates.len());
        let (decisions, grants) = (self.decisions.len(), self.grants.len());
        write!(
            out,
            "{runs} runs, {binds} binds, {gates} gates, {decisions} decisions, {grants} grants, {} audit entries",
            self.audit.len()
        )
    }
}

/// An agent hears of a later bind by hand along with its outcome.
fn tells(heard: &Outcome, stored: &Outcome) -> bool {
    match stored.kind() {
        OutcomeKind::Cancelled => {
            matches!(heard.kind(), OutcomeKind::Cancelled | OutcomeKind::Message)
        }
        kind => heard.kind() == kind && heard.message.starts_with(&stored.message),
    }
}

/// Each run gets one gate's bind, and one by hand, which alone may come second.
fn is_bound_twice(binds: &[Bind]) -> bool {
    !matches!(Vec::from_iter(binds.iter().map(|bind| bind.by_hand))[..], [] | [_] | [false, true])
}

pub fn check(history: &[Seen], store: &Store) -> Vec<(Violation, String)> {
    let describe = |seen: &Seen| match seen {
        Seen::Stranded { gate } => format!("{:?}", store.gates.get(gate)),
        Seen::Failed(status) => status.to_string(),
        other => format!("{other:?}"),
    };
    let mut found = Vec::from_iter(
        history.iter().filter_map(|seen| Some((store.contradicts(seen)?, describe(seen)))),
    );
    for (run, _) in store.binds.iter().filter(|(_, binds)| is_bound_twice(binds)) {
        found.push((Violation::SecondBind, run.clone()));
    }
    for decision in store.decisions.values() {
        match decision.verdict() {
            Verdict::Allow if !store.has_basis(decision) => {
                found.push((Violation::BaselessAllow, format!("{decision:?}")));
            }
            Verdict::Ask => {
                found.push((Violation::LostWrite, format!("the answer to {decision:?}")))
            }
            _ => {}
        }
    }
    for gate in store.gates.values().filter(|gate| gate.outcome.is_none()) {
        found.push((Violation::StrandedWaiter, format!("{gate:?}")));
    }
    let count = |is: fn(&&Seen) -> bool| history.iter().filter(is).count();
    if store.runs.len() > count(|seen| matches!(seen, Seen::Started { .. }))
        || store.decisions.len() > count(|seen| matches!(seen, Seen::Decided { .. }))
    {
        found.push((Violation::DoubledWrite, store.to_string()));
    }
    found.extend(audit::check(history, store));
    found
}
