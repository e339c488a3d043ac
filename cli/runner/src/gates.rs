//! A run's gates at the runner: each is shown once, and at a terminal answered in place.

use std::{
    cell::{Cell, RefCell},
    collections::{HashSet, VecDeque},
    convert::Infallible,
    future,
    time::Duration,
};

use anyhow::Result;
use byleave_domain::prelude::*;
use byleave_domain::{MERGE, ids};
use byleave_proto::v1::{
    AnswerGateRequest, Gate, GateState, GetGateRequest, GrantScope, HoldGateRequest,
    WatchGatesRequest,
};
use tokio::{sync::watch, time::sleep};

use super::{review, terminal};
use byleave_client::{Client, rpc};
use byleave_output::{self as output, change, gate, say, text};

pub struct Gates {
    client: Client,
    run_id: String,
    /// Whether the runner's token may read and answer gates.
    can_answer: bool,
    /// The open gates that are still to be put to the person, oldest first.
    queue: watch::Sender<VecDeque<Gate>>,
    seen: RefCell<HashSet<String>>,
    closed: RefCell<HashSet<String>>,
    /// Whether the cursor stands after a prompt.
    prompting: Cell<bool>,
}

impl Gates {
    pub fn new(client: &Client, run_id: &str, can_answer: bool) -> Self {
        Self {
            client: client.patient(),
            run_id: run_id.into(),
            can_answer,
            queue: watch::Sender::default(),
            seen: RefCell::default(),
            closed: RefCell::default(),
            prompting: Cell::new(false),
        }
    }

    /// Follows the run's gates and presents them, for as long as it is awaited.
    pub async fn attend(&self) -> Infallible {
        tokio::select! {
            never = self.follow() => never,
            never = self.present() => never,
        }
    }

    /// Takes note of a gate as it now stands, from whichever source has it first.
    pub fn note(&self, gate: Gate) {
        if gate.state() != GateState::Open {
            self.close(&gate);
        } else if self.seen.borrow_mut().insert(gate.id.clone()) {
            self.queue.send_modify(|queue| queue.push_back(gate));
        }
    }

    /// Reports a gate's answer now, ahead of what follows from it.
    pub async fn settled(&self, id: &str) {
        if let Ok(gate) = self.fetch(id).await {
            self.note(gate);
        }
    }

    /// Moves on from a prompt that will get no answer.
    pub fn close_prompt(&self) {
        if self.prompting.replace(false) {
            say("");
        }
    }

    fn close(&self, gate: &Gate) {
        self.seen.borrow_mut().insert(gate.id.clone());
        if !self.closed.borrow_mut().insert(gate.id.clone()) {
            return;
        }
        if self.queue.borrow().front().is_some_and(|shown| shown.id == gate.id) {
            self.close_prompt();
        }
        self.dequeue(&gate.id);
        say(&gate::settlement(gate));
    }

    fn dequeue(&self, id: &str) {
        self.queue.send_modify(|queue| queue.retain(|gate| gate.id != id));
    }

    async fn fetch(&self, id: &str) -> Result<Gate> {
        let request = GetGateRequest { gate_id: id.into() };
        Ok(self.client.call(rpc!(gate.get_gate), request).await?.gate.unwrap_or_default())
    }

    async fn follow(&self) -> Infallible {
        let mut request = WatchGatesRequest { run_id: self.run_id.clone(), ..Default::default() };
        if self.can_answer {
            while let Ok(mut stream) =
                self.client.call(rpc!(gate.watch_gates), request.clone()).await
            {
                while let Ok(Some(batch)) = stream.message().await {
                    batch.gates.into_iter().for_each(|gate| self.note(gate));
                    request.cursor = batch.cursor;
                }
                sleep(Duration::from_millis(200)).await;
            }
        }
        say("◆ this token cannot watch gates, so asks appear only in `byleave inbox`");
        future::pending().await
    }

    async fn present(&self) -> Infallible {
        let mut queue = self.queue.subscribe();
        loop {
            let next = queue.wait_for(|queue| !queue.is_empty()).await;
            let Some(gate) = next.ok().and_then(|queue| queue.front().cloned()) else { continue };
            let settled = queue.wait_for(|queue| queue.iter().all(|open| open.id != gate.id));
            tokio::select! {
                biased;
                _ = settled => {}
                result = self.put(&gate) => if let Err(error) = result {
                    say(&text::line(&format!("  {error:#}; see `byleave show {}`", gate.id)));
                },
            }
            self.dequeue(&gate.id);
        }
    }

    /// Shows a gate, and takes its answer if a person is here.
    async fn put(&self, summary: &Gate) -> Result<()> {
        loop {
            // Only a fresh copy has the evidence, and the projects that exist now.
            let gate =
                if self.can_answer { self.fetch(&summary.id).await? } else { summary.clone() };
            if gate.state() != GateState::Open {
                self.close(&gate);
                return Ok(());
            }
            let in_place = self.can_answer && terminal::is_attended();
            if in_place {
                terminal::discard_input().await?;
            }
            if let Some(change) = gate.change.as_ref().filter(|_| in_place && gate.kind == MERGE) {
                say(&change::whole(
                    &review::recorded_files(&self.client, &self.run_id, change).await?,
                ));
            }
            say(&format!("{}\n{}", gate::full(&gate), gate::how_to_answer(&gate)));
            if !in_place {
                return Ok(());
            }
            let request = self.ask(&gate).await?;
            match self.client.call(rpc!(gate.answer_gate), request).await {
                Ok(response) => self.close(&response.gate.unwrap_or_default()),
                Err(error) => say(&text::line(&format!("  {error}"))),
            }
        }
    }

    async fn ask(&self, gate: &Gate) -> Result<AnswerGateRequest> {
        loop {
            self.prompting.set(true);
            output::write(match gate.grant_patterns.as_slice() {
                [] if gate.multi => "  or type options here, with commas between them, or `none`: ",
                [] => "  or type an option here, and a reason if you like: ",
                _ if !gate.can_remember(GrantScope::Project) => {
                    "  or type an option here, with a reason if you like (`run` allows and remembers): "
                }
                _ => {
                    "  or type an option here, with a reason if you like (`run` or `project` allows and remembers): "
                }
            })?;
            let line = terminal::read_line().await;
            self.prompting.set(false);
            let line = line?;
            let answer = terminal::parse(&line, gate);
            // Whoever types anything is there, and wants time to answer.
            if answer.is_none() && gate.auto_at.is_some() {
                self.client
                    .call(rpc!(gate.hold_gate), HoldGateRequest { gate_id: gate.id.clone() })
                    .await?;
                say("  autopilot is held");
            }
            if let Some(answer) = answer {
                return Ok(AnswerGateRequest {
                    request_id: ids::request_id(),
                    gate_id: gate.id.clone(),
                    ..answer
                });
            }
        }
    }
}
