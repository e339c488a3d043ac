//! What a notification says.

use serde::Serialize;

use byleave_domain::prelude::*;
use byleave_domain::{ASK, budget_card, ids};
use byleave_evidence::text;
use byleave_proto::v1::{BudgetWarning, Event, Gate, Run, event::Body};

use super::Kind;

/// A gate's title can hold a command or a path, so not even that is here.
#[derive(Serialize)]
pub struct Notice {
    /// The same for each try.
    #[serde(skip)]
    pub id: String,
    /// The run's title. It is prompt text, so only this machine's desktop gets it.
    #[serde(skip)]
    pub title: String,
    r#type: Kind,
    gate_id: String,
    kind: String,
    run_id: String,
    project_id: String,
    project_name: String,
    owner: String,
    agent: String,
    pub text: String,
    pub url: String,
}

impl Notice {
    pub fn of_gate(gate: &Gate, public_url: &str) -> Self {
        let stamp = gate.stamp.clone().unwrap_or_default();
        let notice = Self {
            id: gate.id.clone(),
            title: text::line(&gate.run_title),
            r#type: Kind::GateWaiting,
            text: String::new(),
            url: format!("{public_url}{}", byleave_console::card_path(&gate.id)),
            agent: stamp.identity(),
            gate_id: gate.id.clone(),
            kind: gate.kind.clone(),
            run_id: stamp.run_id,
            project_id: stamp.bound_project_id,
            project_name: gate.project_label().to_owned(),
            owner: stamp.owner,
        };
        notice.saying(match gate.kind.as_str() {
            ASK => "asks permission for a tool call",
            byleave_domain::MERGE => Kind::ReadyForMerge.words(),
            budget_card::KIND => "is held by a budget that is used up",
            _ => Kind::GateWaiting.words(),
        })
    }

    /// Nothing if the event turned out to be no news, as when a session finished before it was lost.
    pub fn of_event(run: &Run, event: &Event, public_url: &str) -> Option<Self> {
        let kind = Kind::of_event(event.body.as_ref()?)?;
        let notice = Self {
            id: ids::derived("notice", &[&run.id, &event.key]),
            title: text::line(run.given_title()),
            r#type: kind,
            text: String::new(),
            url: format!("{public_url}/console/runs/{}", run.id),
            agent: run.session(&event.session_id)?.identity(),
            gate_id: String::new(),
            kind: String::new(),
            run_id: run.id.clone(),
            project_id: run.bound_project_id.clone(),
            project_name: run.project_label().to_owned(),
            owner: run.owner.clone(),
        };
        Some(match &event.body {
            Some(Body::BudgetWarning(BudgetWarning { budget: Some(budget), .. })) => notice
                .saying(&format!("{}: {}", kind.words(), budget.sentence(run.project_label()))),
            _ => notice.saying(kind.words()),
        })
    }

    fn saying(self, what: &str) -> Self {
        let Self { project_name, run_id, agent, owner, .. } = &self;
        let agent = if agent.is_empty() { "An agent" } else { agent };
        let said = match project_name.as_str() {
            "" => format!("{agent} {what}, for {owner} ({run_id})"),
            project => format!("{project}: {agent} {what}, for {owner}"),
        };
        Self { text: text::line(&said), ..self }
    }

    /// What its link opens.
    pub fn page(&self) -> &'static str {
        if self.r#type == Kind::GateWaiting { "card" } else { "run" }
    }

    /// For Slack and for desktops, which both read markup.
    pub fn escaped(&self) -> String {
        self.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    }
}
