//! Whether a connection may be made: by the ticket's rules, or else by asking the server.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    net::IpAddr,
    rc::Rc,
    time::Duration,
};

use byleave_client::{Client, LEASE_SECONDS, rpc};
use byleave_domain::ids;
use byleave_policy::{Action, Endpoint, Grant, Grants, Policy};
use byleave_proto::v1::{
    Call, DecideToolCallRequest, GrantPattern, RunRules, Verdict, WithdrawRequest,
};
use byleave_tool_call::{Tool, field};
use serde_json::{Map, Value};
use tokio::{sync::watch, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// The most places that one command may put to the server, and so the most cards.
const MAX_QUESTIONS: usize = 32;
/// The most lines that one command's connections add to its output.
const MAX_NOTICES: usize = 2 * MAX_QUESTIONS;
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(20);
/// If withdrawing takes longer, the ask's lease lapses to the same effect.
const WITHDRAW_TIMEOUT: Duration = Duration::from_secs(2);

/// What the network of one command is made from.
pub struct Setup {
    /// The policy in force, with the managed one.
    pub policy: Rc<Policy>,
    /// The policies of the other projects whose denies hold.
    pub inherited: Vec<Rc<Policy>>,
    /// The ticket's rules, for the run, the session and the grants.
    pub rules: RunRules,
    /// The command as the agent wrote it, which a card shows.
    pub command: String,
    /// The absolute directory that it runs in.
    pub cwd: String,
    /// An agent's client. It connects only if a connection needs a decision.
    pub client: Client,
}

/// The host and port, and the private address that they lead to.
type Place = (String, Option<IpAddr>);

/// An allow, or why not.
type Answer = Result<(), String>;

/// The decisions on one command's connections.
pub(super) struct Answers {
    pub setup: Setup,
    grants: Grants,
    /// Each is `None` while its card is open.
    asked: RefCell<HashMap<Place, watch::Receiver<Option<Answer>>>>,
    told: RefCell<HashSet<String>>,
    questions: TaskTracker,
    ended: CancellationToken,
}

impl Answers {
    pub fn new(setup: Setup) -> Self {
        let grant =
            |GrantPattern { surface, pattern }| Grant { id: String::new(), surface, pattern };
        let grants = setup.rules.grants.iter().filter(|it| it.surface == Tool::Network.name());
        Self {
            grants: Grants::compile(&Vec::from_iter(grants.cloned().map(grant))),
            setup,
            asked: RefCell::default(),
            told: RefCell::default(),
            questions: TaskTracker::new(),
            ended: CancellationToken::new(),
        }
    }

    /// Whether the ticket allows it, so that the server need not be asked.
    pub fn allows(&self, endpoint: &Endpoint, address: Option<IpAddr>) -> bool {
        let action = |policy: &Policy| policy.connection(endpoint, address, &self.grants).action;
        action(&self.setup.policy) == Action::Allow
            && self.setup.inherited.iter().all(|policy| action(policy) != Action::Deny)
    }

    /// Whether the ticket may allow some port of the private `host`.
    pub fn may_allow(&self, host: &str) -> bool {
        self.setup.policy.may_allow_private(host, &self.grants)
    }

    /// Waits for the answer, which all the command's connections to that place share.
    pub async fn decide(self: &Rc<Self>, endpoint: &Endpoint, address: Option<IpAddr>) -> Answer {
        if self.allows(endpoint, address) {
            return Ok(());
        }
        let place = (endpoint.to_string(), address);
        let known = self.asked.borrow().get(&place).cloned();
        let mut answer = match known {
            Some(answer) => answer,
            None if self.asked.borrow().len() >= MAX_QUESTIONS => {
                return Err(format!("one command may ask about at most {MAX_QUESTIONS} places."));
            }
            None => self.start_asking(place, self.request(endpoint, address)),
        };
        let answer = answer.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        answer.unwrap_or_else(|| Err("the command has ended.".to_owned()))
    }

    /// Withdraws the open asks, since the command has ended.
    pub async fn withdraw(&self) {
        self.ended.cancel();
        self.questions.close();
        let _ = timeout(WITHDRAW_TIMEOUT, self.questions.wait()).await;
    }

    /// Writes a line for the agent, once.
    pub fn tell(&self, notice: String) {
        let mut told = self.told.borrow_mut();
        if told.len() < MAX_NOTICES && !told.contains(&notice) {
            byleave_output::complain(&notice);
            told.insert(notice);
        }
    }

    /// The question outlives the connection that raised it, so a client that retries finds its card.
    fn start_asking(
        self: &Rc<Self>,
        place: Place,
        request: DecideToolCallRequest,
    ) -> watch::Receiver<Option<Answer>> {
        let (sender, receiver) = watch::channel(None);
        self.asked.borrow_mut().insert(place.clone(), receiver.clone());
        let answers = self.clone();
        self.questions.spawn_local(async move {
            let answer = answers.ask(&place.0, request).await.unwrap_or_else(|failure| {
                // The server may be back for the next connection.
                answers.asked.borrow_mut().remove(&place);
                Err(format!("byleave could not decide: {failure}."))
            });
            sender.send_replace(Some(answer));
        });
        receiver
    }

    /// The server's answer, or why there is none.
    async fn ask(&self, place: &str, request: DecideToolCallRequest) -> Result<Answer, String> {
        let client = &self.setup.client;
        let deciding = client.call_with_facts(rpc!(gateway.decide_tool_call), request);
        let decided = timeout(FIRST_CONTACT_TIMEOUT, deciding).await;
        let decided = decided.map_err(|_| "the server did not answer in time")?;
        let decided = decided.map_err(|error| error.to_string())?;
        let answer = |verdict, reason| if verdict == Verdict::Allow { Ok(()) } else { Err(reason) };
        if decided.verdict() != Verdict::Ask || decided.gate_id.is_empty() {
            return Ok(answer(decided.verdict(), decided.reason));
        }
        // A program that gives up meanwhile reports only a timeout.
        self.tell(format!("a connection to {place} is held until a person approves it."));
        let waiting = client.wait(&decided.gate_id, "");
        if let Some(waited) = self.ended.run_until_cancelled(waiting).await {
            let waited = waited.map_err(|error| error.to_string())?;
            return Ok(answer(waited.verdict(), waited.outcome.unwrap_or_default().message));
        }
        let reason = "the command ended before anyone answered";
        let request = WithdrawRequest { gate_id: decided.gate_id, reason: reason.into() };
        let _ = client.call(rpc!(gateway.withdraw), request).await;
        Ok(Err(format!("{reason}.")))
    }

    fn request(&self, endpoint: &Endpoint, address: Option<IpAddr>) -> DecideToolCallRequest {
        let Setup { rules, command, cwd, .. } = &self.setup;
        let mut input = Map::new();
        input.insert(field::HOST.into(), endpoint.host().into());
        input.insert(field::PORT.into(), endpoint.port().into());
        input.extend(address.map(|address| (field::ADDRESS.into(), address.to_string().into())));
        input.insert(field::COMMAND.into(), command.as_str().into());
        let (tool, input_json) = (Tool::Network.into(), Value::Object(input).to_string());
        let (cwd, agent, lineage) = (cwd.clone(), rules.agent.clone(), rules.lineage.clone());
        DecideToolCallRequest {
            request_id: ids::request_id(),
            session_id: rules.session_id.clone(),
            call: Some(Call { tool, input_json, cwd, agent, lineage, ..Call::default() }),
            lease_seconds: LEASE_SECONDS,
            ..DecideToolCallRequest::default()
        }
    }
}
