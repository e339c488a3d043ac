//! What switches rules off for now: a pause, and monitor mode.

use std::time::SystemTime;

use anyhow::Result;
use byleave_client::{Client, rpc};
use byleave_output::text;
use byleave_proto::v1::ListPoliciesRequest;
use serde_json::Value;

use super::pause;

pub struct Unenforced {
    paused_until: Option<SystemTime>,
    monitored_scopes: Vec<String>,
}

impl Unenforced {
    pub async fn find(client: &Client) -> Result<Self> {
        let request = ListPoliciesRequest { in_force: true, ..Default::default() };
        let policies = client.list(rpc!(permission.list_policies), request).await?;
        let monitored = policies.into_iter().filter(|policy| policy.monitor);
        Ok(Self {
            paused_until: byleave_state::pause::end(client.home()),
            monitored_scopes: monitored.map(|policy| policy.scope).collect(),
        })
    }

    /// A line for each, and a blank one after them.
    pub fn notices(&self) -> String {
        let monitored = self.monitored_scopes.iter().map(|scope| {
            text::line(&format!(
                "Monitor mode is on in the scope {scope}: only built-in and managed rules hold there. \
                 `byleave policy monitor off` ends that."
            ))
        });
        let lines =
            Vec::from_iter(self.paused_until.map(pause::notice).into_iter().chain(monitored));
        if lines.is_empty() { String::new() } else { lines.join("\n") + "\n\n" }
    }

    pub fn json(self) -> [(&'static str, Value); 2] {
        [pause::json_entry(self.paused_until), ("monitored_scopes", self.monitored_scopes.into())]
    }
}
