//! What people leave for an agent: messages, and binds by hand. It hears them between turns.

use byleave_domain::Result;
use byleave_domain::prelude::*;
use byleave_proto::v1::{
    Heard, ListControlEntriesRequest, Outcome, OutcomeKind, control_entry, event::Body,
};

use super::{Agent, quoted};
use crate::{
    kinds,
    peers::{SessionContext, event},
};

impl Agent<'_> {
    /// `outcome`, followed by the mail that waits. The same `occasion` always gets the same mail.
    pub(super) async fn with_messages(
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
        let heard = match self.peers.recorded(&run.id, &key).await? {
            Some(Body::Heard(earlier)) => earlier,
            _ if run.has_pending_messages() && !current.has_ended() => {
                Heard { after_seq: run.heard_seq, last_seq: run.mail_seq }
            }
            _ => return Ok(outcome),
        };
        let request = ListControlEntriesRequest {
            run_id: run.id.clone(),
            after_seq: heard.after_seq,
            ..Default::default()
        };
        let entries =
            self.peers.session.session().list_control_entries(request).await?.into_inner().entries;
        // What one page cannot hold stays for the next occasion.
        let last_seq = heard.last_seq.min(entries.last().map_or(0, |last| last.seq));
        self.peers
            .append(
                &run.id,
                vec![event(key, &session.id, Body::Heard(Heard { last_seq, ..heard }))],
            )
            .await?;

        let letters = entries.into_iter().filter(|entry| entry.seq <= last_seq);
        let letters = letters.filter_map(|entry| letter(entry.body?, session.rehomes));
        let told = outcome.iter().map(|outcome| outcome.message.clone());
        let message = told.chain(letters).collect::<Vec<_>>().join("\n\n");
        Ok(Some(match outcome.filter(|outcome| outcome.reprompt) {
            Some(outcome) => Outcome { message, ..outcome },
            None => kinds::outcome(OutcomeKind::Message, message),
        }))
    }
}

fn letter(entry: control_entry::Body, rehomes: bool) -> Option<String> {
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
        control_entry::Body::Bind(_) | control_entry::Body::Stop(_) => None,
    }
}
