//! Pending messages and manual binds, which an agent receives between turns.

use byleave_domain::Result;
use byleave_domain::prelude::*;
use byleave_proto::v1::{
    Heard, ListControlEntriesRequest, Outcome, OutcomeKind, control_entry, event::Body,
};

use super::Agent;
use crate::quote::quoted;
use crate::{events::event, kinds, session_context::SessionContext};

impl Agent<'_> {
    /// `outcome`, followed by the pending messages. A retry with the same `occasion` gets the same.
    pub(super) async fn with_pending_messages(
        &self,
        current: &SessionContext,
        occasion: &str,
        outcome: Option<Outcome>,
    ) -> Result<Option<Outcome>> {
        let SessionContext { run, session } = current;
        if run.mail_seq == 0 {
            return Ok(outcome);
        }
        let key = format!("heard:{occasion}");
        let range = match self.peers.recorded(run, &key).await? {
            Some(Body::Heard(earlier)) => earlier,
            _ if run.has_pending_messages() && !current.has_ended() => {
                Heard { after_seq: run.heard_seq, last_seq: run.mail_seq }
            }
            _ => return Ok(outcome),
        };
        let request = ListControlEntriesRequest {
            run_id: run.id.clone(),
            after_seq: range.after_seq,
            ..Default::default()
        };
        let entries =
            self.peers.session.session().list_control_entries(request).await?.into_inner().entries;
        // What one page cannot hold stays for the next occasion.
        let last_seq = range.last_seq.min(entries.last().map_or(0, |last| last.seq));
        self.peers
            .append(run, vec![event(key, &session.id, Body::Heard(Heard { last_seq, ..range }))])
            .await?;

        let pending = entries.into_iter().filter(|entry| entry.seq <= last_seq);
        let pending = pending.filter_map(|entry| describe(entry.body?, session.rehomes));
        let first = outcome.iter().map(|outcome| outcome.message.clone());
        let message = first.chain(pending).collect::<Vec<_>>().join("\n\n");
        Ok(Some(match outcome.filter(|outcome| outcome.reprompt) {
            Some(outcome) => Outcome { message, ..outcome },
            None => kinds::outcome(OutcomeKind::Message, message),
        }))
    }
}

fn describe(entry: control_entry::Body, rehomes: bool) -> Option<String> {
    match entry {
        control_entry::Body::Message(message) => {
            Some(format!("A message from {}:\n\n{}", message.by.unwrap_or_default(), message.text))
        }
        control_entry::Body::Bind(bind) if bind.by_hand => Some(format!(
            "{} bound this run to the project {} at {}. {}",
            bind.by.unwrap_or_default(),
            bind.project_id,
            quoted(&bind.path),
            kinds::after_a_bind(rehomes),
        )),
        control_entry::Body::Bind(_)
        | control_entry::Body::Stop(_)
        | control_entry::Body::BudgetPause(_) => None,
    }
}
