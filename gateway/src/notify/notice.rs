//! What a notification says.

use serde::Serialize;

use byleave_domain::ASK;
use byleave_domain::prelude::*;
use byleave_evidence::text;
use byleave_proto::v1::Gate;

/// A gate's title can hold a command or a path, so not even that is here.
#[derive(Serialize)]
pub struct Notice {
    r#type: &'static str,
    pub gate_id: String,
    kind: String,
    run_id: String,
    project_id: String,
    owner: String,
    agent: String,
    pub text: String,
    pub url: String,
}

impl Notice {
    pub fn of(gate: &Gate, public_url: &str) -> Self {
        let stamp = gate.stamp.clone().unwrap_or_default();
        let request =
            if gate.kind == ASK { "asks permission for a tool call" } else { "has a question" };
        let place =
            if stamp.bound_project_id.is_empty() { &stamp.run_id } else { &stamp.bound_project_id };
        Self {
            r#type: "gate.waiting",
            text: text::line(&format!(
                "{} {request} in {place}, for {}",
                stamp.identity(),
                stamp.owner
            )),
            url: format!("{public_url}{}", byleave_console::card_path(&gate.id)),
            agent: stamp.identity(),
            gate_id: gate.id.clone(),
            kind: gate.kind.clone(),
            run_id: stamp.run_id,
            project_id: stamp.bound_project_id,
            owner: stamp.owner,
        }
    }

    /// For Slack and for desktops, which both read markup.
    pub fn escaped(&self) -> String {
        self.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    }
}
