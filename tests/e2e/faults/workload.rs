//! Agents and people who race each other, retry as real clients do, and note all that they are told.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use byleave_disk as facts;
use byleave_domain::{error, ids};
use byleave_proto::v1::*;
use byleave_tests::{Client, Sandbox, create_block, eventually};
use rand::{Rng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;
use sqlx::{Connection, Executor, PgConnection};
use tokio::time::{sleep, timeout};
use tonic::{Response, Status};

const POLICY: &str =
    r#"{"permission": {"bash": {"*": "ask", "echo *": "allow", "shred *": "deny"}}}"#;

/// Longer than two faults in a row, and shorter than the wait that a client asks for.
const PATIENCE: Duration = Duration::from_secs(90);

/// What a client was told.
#[derive(Debug)]
pub enum Seen {
    Started { run: String },
    Decided { decision: String, command: String, verdict: Verdict },
    Answered { gate: String, option: &'static str, by: &'static str },
    Heard { gate: String, outcome: Outcome },
    Bound { run: String, project: String },
    Changed { kind: AuditKind, target: String, version: String },
    Stranded { gate: String },
    Failed(Status),
}

pub struct Workload<'a> {
    /// Each has a client of every gateway.
    agent: Vec<Client>,
    people: [(&'static str, Vec<Client>); 2],
    laptop: &'a Sandbox,
    /// What people bind to by hand.
    project: String,
    history: RefCell<Vec<Seen>>,
}

/// Repeats a call, at any gateway, until it ends in something that a retry would not change.
async fn persist<T>(
    clients: &[Client],
    call: impl AsyncFn(&Client) -> Result<Response<T>, Status>,
) -> Result<T, Status> {
    loop {
        match call(&clients[rand::random_range(..clients.len())]).await {
            Err(status) if error::is_transient(&status) => sleep(Duration::from_millis(40)).await,
            settled => return settled.map(Response::into_inner),
        }
    }
}

/// An agent's call, under one request id, and with the facts that the server needs.
macro_rules! as_agent {
    ($workload:ident.$rpc:ident($request:expr)) => {{
        let mut request = $request;
        request.request_id = ids::request_id();
        loop {
            let call = async |client: &Client| client.gateway().$rpc(request.clone()).await;
            let reply = persist(&$workload.agent, call).await?;
            let Some(need) = &reply.need_facts else { break reply };
            facts::gather(need, request.facts.get_or_insert_default());
        }
    }};
}

impl<'a> Workload<'a> {
    pub async fn new(admins: &[Client], laptop: &'a Sandbox, database: &str) -> Self {
        let everywhere = async |role, owner| {
            let token = admins[0].issue(role, owner).await.token;
            Vec::from_iter(admins.iter().map(|admin| Client::new(&admin.url, &token)))
        };
        admins[0].set_policy(POLICY).await;
        let machine = laptop.remote_machine().id;
        let workload = Self {
            agent: everywhere(Role::Agent, "dev").await,
            people: [
                ("dev", everywhere(Role::Member, "dev").await),
                ("lead", everywhere(Role::Approver, "lead").await),
            ],
            project: admins[0].register_as(&laptop.dir("by-hand"), "", &machine).await.id,
            history: RefCell::default(),
            laptop,
        };
        // The set-up is to outlast even a database that loses writes.
        PgConnection::connect(database).await.unwrap().execute("CHECKPOINT").await.unwrap();
        workload
    }

    pub fn into_history(self) -> Vec<Seen> {
        self.history.into_inner()
    }

    /// Waits for more acknowledgements, so that every fault meets work in flight.
    pub async fn progress(&self) {
        let is_work = |seen: &&Seen| !matches!(seen, Seen::Changed { .. });
        let done = || self.history.borrow().iter().filter(is_work).count();
        let enough = done() + 10;
        eventually("progress", async || (done() >= enough).then_some(())).await;
    }

    pub async fn work(&self, mut random: StdRng, ending: &Cell<bool>) {
        while !ending.get() {
            if let Err(status) = self.run(&mut random).await {
                self.note(Seen::Failed(status));
            }
        }
    }

    /// An admin creates and revokes tokens, and sets the policy of an agent that never runs.
    pub async fn administer(&self, admins: &[Client], ending: &Cell<bool>) {
        while !ending.get() {
            if let Err(status) = self.change(admins).await {
                self.note(Seen::Failed(status));
            }
            sleep(Duration::from_millis(400)).await;
        }
    }

    async fn change(&self, admins: &[Client]) -> Result<(), Status> {
        let changed = |kind, target: &str, version: String| {
            self.note(Seen::Changed { kind, target: target.into(), version });
        };
        let (request_id, owner, role) = (ids::request_id(), "visitor".into(), Role::Member.into());
        let create = CreateTokenRequest { request_id, owner, role, ..Default::default() };
        let call = async |client: &Client| client.gateway().create_token(create.clone()).await;
        let token_id = persist(admins, call).await?.token.unwrap().id;
        changed(AuditKind::TokenCreated, &token_id, String::new());

        let scope = Some(Scope { agent: "idle".into(), ..Default::default() });
        let (request_id, text) = (ids::request_id(), POLICY.into());
        let set = SetPolicyRequest { request_id, scope, text, ..Default::default() };
        let call = async |client: &Client| client.permission().set_policy(set.clone()).await;
        let policy = persist(admins, call).await?.policy.unwrap();
        changed(AuditKind::PolicySet, &policy.scope, policy.version.to_string());

        let price = Price { model: token_id.clone(), input: 1.0, ..Default::default() };
        let set = SetPricesRequest { prices: vec![price], ..Default::default() };
        persist(admins, async |client| client.session().set_prices(set.clone()).await).await?;
        changed(AuditKind::PriceSet, &token_id, String::new());

        let (account, unit) = (token_id.clone(), BudgetUnit::Tokens.into());
        let set = SetBudgetRequest { account, unit, limit: 1, ..Default::default() };
        let call = async |client: &Client| client.session().set_budget(set.clone()).await;
        let budget_id = persist(admins, call).await?.budget.unwrap().id;
        changed(AuditKind::BudgetSet, &budget_id, String::new());

        let remove = RemoveBudgetRequest { budget_id: budget_id.clone() };
        let call = async |client: &Client| client.session().remove_budget(remove.clone()).await;
        or_gone(persist(admins, call).await)?;
        changed(AuditKind::BudgetRemoved, &budget_id, String::new());

        let remove = SetPricesRequest { remove: vec![token_id.clone()], ..Default::default() };
        persist(admins, async |client| client.session().set_prices(remove.clone()).await).await?;
        changed(AuditKind::PriceRemoved, &token_id, String::new());

        let revoke = RevokeTokenRequest { token_id: token_id.clone(), ..Default::default() };
        let call = async |client: &Client| client.gateway().revoke_token(revoke.clone()).await;
        or_gone(persist(admins, call).await)?;
        changed(AuditKind::TokenRevoked, &token_id, String::new());
        Ok(())
    }

    fn note(&self, seen: Seen) {
        self.history.borrow_mut().push(seen);
    }

    /// The ids of a new session and its run.
    pub async fn start(&self) -> Result<(String, String), Status> {
        let (machine, cwd) = (Some(self.laptop.remote_machine()), self.laptop.path("work"));
        let start = StartSessionRequest { topic: true, machine, cwd, ..Default::default() };
        let started = as_agent!(self.start_session(start));
        let (session, run) = (started.session_id, started.run.unwrap().id);
        self.note(Seen::Started { run: run.clone() });
        Ok((session, run))
    }

    async fn run(&self, random: &mut StdRng) -> Result<(), Status> {
        let (session, run) = self.start().await?;
        self.bind(&session, &run, random).await?;
        for _ in 0..6 {
            let program = ["echo", "shred", "deploy", "deploy"].choose(random).unwrap();
            let command = format!("{program} {}", random.random_range(0..2));
            self.call(&session, command, random.random_bool(0.5)).await?;
        }
        Ok(())
    }

    /// Opens a gate that asks to register `dir`.
    pub async fn propose(&self, session: &str, dir: &str) -> Result<String, Status> {
        let message = create_block(&self.laptop.dir(dir));
        let end = EndTurnRequest { session_id: session.into(), message, ..Default::default() };
        let ended = as_agent!(self.end_turn(end));
        Ok(ended.gate.ok_or_else(|| Status::unknown(format!("{:?}", ended.outcome)))?.id)
    }

    async fn bind(&self, session: &str, run: &str, random: &mut StdRng) -> Result<(), Status> {
        let gate = self.propose(session, &format!("p{}", random.random_range(0..50))).await?;
        let (run_id, project) = (run.to_owned(), self.project.clone());
        let request = BindRunRequest { request_id: ids::request_id(), run_id, project };
        let by_hand = async {
            sleep(Duration::from_millis(random.random_range(0..300))).await;
            let call = async |client: &Client| client.gateway().bind_run(request.clone()).await;
            if persist(&self.people[0].1, call).await.is_ok() {
                self.note(Seen::Bound { run: run.into(), project: self.project.clone() });
            }
        };
        tokio::join!(self.settle(&gate, ["approve", "decline"], false), by_hand).0
    }

    pub async fn call(&self, session: &str, command: String, remember: bool) -> Result<(), Status> {
        let input_json = json!({"command": command}).to_string();
        let call = Some(Call { tool: "bash".into(), input_json, ..Default::default() });
        let request =
            DecideToolCallRequest { session_id: session.into(), call, ..Default::default() };
        let reply = as_agent!(self.decide_tool_call(request));
        let verdict = reply.verdict();
        self.note(Seen::Decided { decision: reply.decision_id, command, verdict });
        match verdict {
            Verdict::Ask => self.settle(&reply.gate_id, ["allow", "deny"], remember).await,
            _ => Ok(()),
        }
    }

    /// The agent waits, while two people give opposite answers.
    async fn settle(
        &self,
        gate: &str,
        options: [&'static str; 2],
        remember: bool,
    ) -> Result<(), Status> {
        let answer = |person: usize| self.answer(gate, person, options[person], remember);
        tokio::join!(self.hear(gate), answer(0), answer(1)).0
    }

    pub async fn answer(&self, gate: &str, person: usize, option: &'static str, remember: bool) {
        let (by, clients) = &self.people[person];
        let for_the_run = Remember { scope: GrantScope::Run.into(), ..Default::default() };
        let request = AnswerGateRequest {
            request_id: ids::request_id(),
            gate_id: gate.into(),
            options: vec![option.into()],
            remember: (remember && option == "allow").then_some(for_the_run),
            ..Default::default()
        };
        let call = async |client: &Client| client.gate().answer_gate(request.clone()).await;
        if persist(clients, call).await.is_ok() {
            self.note(Seen::Answered { gate: gate.into(), option, by });
        }
    }

    pub async fn hear(&self, gate: &str) -> Result<(), Status> {
        let request =
            WaitRequest { gate_id: gate.into(), timeout_seconds: 600, host: String::new() };
        let wait =
            persist(&self.agent, async |client| client.gateway().wait(request.clone()).await);
        let heard = timeout(PATIENCE, wait).await;
        self.note(match heard.ok().transpose()?.and_then(|reply| reply.outcome) {
            Some(outcome) => Seen::Heard { gate: gate.into(), outcome },
            None => Seen::Stranded { gate: gate.into() },
        });
        Ok(())
    }

    pub async fn gate(&self, id: &str) -> Gate {
        self.people[0].1[0].get_gate(id).await.unwrap()
    }
}

/// The retry of a removal finds nothing left to remove.
fn or_gone<T>(reply: Result<T, Status>) -> Result<(), Status> {
    match reply {
        Err(status) if status.code() != tonic::Code::NotFound => Err(status),
        _ => Ok(()),
    }
}
