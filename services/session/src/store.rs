//! The session service's tables.

use std::{sync::Arc, time::Duration};

use prost::Message;
use tokio::time::Instant;

use byleave_db::{
    self as db, Cache, Db, Order, PAGE_BYTES, Page, Sql, Transaction, page_size, sql,
};
use byleave_domain::prelude::*;
use byleave_domain::{
    Caller, CanSee, Error, Permit, Result, RunId, SessionId, Visibility,
    time::{self, Micros, SECOND},
};
use byleave_proto::v1::{
    AuditKind, Budget, ControlEntry, Event, ListControlEntriesRequest, ListEventsRequest,
    ListRunsRequest, NoteActivityRequest, Run, RunStatus, event::Body,
};

use crate::{
    activity,
    budgets::{
        ledger::{self, Ledger},
        meter, rows,
    },
    journal, texts, usage,
};

const LONGEST_WAIT_SECONDS: u32 = 3600;
const MOST_IDS: usize = 1000;

/// In `inactive_since`, marks a run that is being pruned.
const RETIRED: Micros = 0;

pub struct Store {
    pub db: Db,
    /// Encoded runs, by session.
    cache: Cache<Arc<[u8]>>,
    /// The budgets that may hold for those runs, by session.
    budget_cache: Cache<Arc<[Budget]>>,
}

impl Store {
    pub fn new(db: Db) -> Self {
        Self { db, cache: Cache::new(db::IDLE_LIFE), budget_cache: Cache::new(db::IDLE_LIFE) }
    }

    /// Closes a run to new events, if it has been inactive since before `moment`.
    pub async fn retire(&self, by: &Caller, id: &RunId, moment: Micros) -> Result<bool> {
        let retire = sql!(
            "UPDATE session_runs SET inactive_since = ? WHERE id = ? AND inactive_since < ?",
            RETIRED,
            id,
            moment,
        );
        let is_retired = self.db.purge([retire]).await? > 0;
        // The other services delete their part next, and must not do so before the entry is there.
        if is_retired && let Some(record) = self.deletion_record(by, id).await? {
            self.db.purge([record]).await?;
        }
        Ok(is_retired)
    }

    /// The statement that enters the deletion of a run in the audit trail, if the run is over.
    async fn deletion_record(&self, by: &Caller, id: &RunId) -> Result<Option<db::Sql>> {
        let over = "SELECT body FROM session_runs WHERE id = ? AND inactive_since IS NOT NULL";
        Ok(self.db.read().await?.message::<Run>(sql!(over, id)).await?.map(|run| {
            db::AuditRecord::new(by, AuditKind::RunDeleted, id)
                .with("owner", &run.owner)
                .with("project_id", &run.bound_project_id)
                .once(&time::micros(run.created_at).to_string())
                .insert_into(db::Trail::Session)
        }))
    }

    /// Deletes a run that is over.
    pub async fn forget(&self, by: &Caller, id: &RunId) -> Result<()> {
        let Some(record) = self.deletion_record(by, id).await? else { return Ok(()) };
        let deletes = [
            "DELETE FROM session_control_entries WHERE run_id IN",
            "DELETE FROM session_events WHERE run_id IN",
            "DELETE FROM session_texts WHERE run_id IN",
            "DELETE FROM session_changed_files WHERE run_id IN",
            "DELETE FROM session_meters WHERE run_id IN",
            "DELETE FROM session_sessions WHERE run_id IN",
            "DELETE FROM session_runs WHERE id IN",
        ];
        let ended = "(SELECT id FROM session_runs WHERE id = ? AND inactive_since IS NOT NULL)";
        let deletes = deletes.map(|delete| sql!(delete).push(ended, [id.into()]));
        self.db.purge(deletes.into_iter().chain([record])).await.map(drop)
    }

    /// Reads a run, if `caller` may see it.
    pub async fn run(&self, caller: &Caller, id: &RunId) -> Result<Permit<CanSee, Run>> {
        let select = sql!("SELECT body FROM session_runs WHERE id = ?", id);
        let run = self.db.read().await?.message(select).await?;
        caller.permit(run.ok_or_else(|| Error::not_found("run", id))?)
    }

    /// Reads the run that a session belongs to, if `caller` may see it.
    pub async fn run_of_session(
        &self,
        caller: &Caller,
        id: &SessionId,
    ) -> Result<Permit<CanSee, Run>> {
        let run = self.load_by_session(id).await?.and_then(|run| caller.see(run));
        run.ok_or_else(|| Error::not_found("session", id))
    }

    /// Each tool call reads this. A replica must see another's bind at once, so only SQLite caches.
    async fn load_by_session(&self, session_id: &str) -> Result<Option<Run>> {
        let with_budgets = |mut run: Run, budgets: &[Budget]| {
            meter::present(&mut run, budgets, time::now());
            Ok(Some(run))
        };
        if let Some((body, budgets)) =
            self.cache.get(session_id).zip(self.budget_cache.get(session_id))
        {
            return with_budgets(Run::decode(&*body)?, &budgets);
        }
        // One statement, so that budgets cost a decision no further query.
        let select = sql!(
            "SELECT 'run', body FROM session_sessions s JOIN session_runs r ON r.id = run_id WHERE s.id = ?
             UNION ALL
             SELECT 'budget', b.body FROM session_sessions s JOIN session_runs r ON r.id = run_id
             JOIN session_budgets b ON b.owner IN ('', r.owner) AND b.project_id IN ('', r.project_id)
             WHERE s.id = ?",
            session_id,
            session_id,
        );
        // The run's id, and so its topic, is unknown until it is read.
        let watched =
            self.db.is_sqlite().then(|| [ANY_JOURNAL, rows::TOPIC].map(|it| self.db.subscribe(it)));
        let found: Vec<(String, Vec<u8>)> = self.db.read().await?.rows(select).await?;
        let (runs, budgets): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(kind, _)| kind == "run");
        let Some((_, body)) = runs.into_iter().next() else { return Ok(None) };
        let run = Run::decode(body.as_slice())?;
        let budgets = budgets.iter().map(|(_, body)| Budget::decode(body.as_slice()));
        let budgets: Arc<[Budget]> = budgets.collect::<Result<_, _>>()?;
        if let Some([any_change, budget_changes]) =
            watched.filter(|_| run.running_sessions().next().is_some())
        {
            let changes = self.db.subscribe(&topic(&run.id));
            if !any_change.has_woken() {
                self.budget_cache.put(session_id, budget_changes, budgets.clone());
                self.cache.put(session_id, changes, body.into());
            }
        }
        with_budgets(run, &budgets)
    }

    pub async fn list(
        &self,
        visibility: &Visibility,
        request: &ListRunsRequest,
    ) -> Result<Page<Run>> {
        let status = Some(request.status()).filter(|status| *status != RunStatus::Unspecified);
        let select = sql!("SELECT position, id, body FROM session_runs WHERE TRUE")
            .seen_by(visibility)
            .id_prefix(&request.id_prefix)
            .filter("project_id = ?", &request.project_id)
            .filter("status = ?", status.map_or("", |status| status.as_str_name()));
        let select = match request.run_ids.len() {
            0 => select,
            1..=MOST_IDS => select.push("AND id IN", []).list(&request.run_ids),
            _ => return Err(Error::Limit { name: "the runs that a list names", limit: MOST_IDS }),
        };
        let select =
            if request.live { select.push("AND inactive_since IS NULL", []) } else { select };
        let select = match request.inactive_since {
            Some(since) => {
                select.push("AND inactive_since < ?", [time::micros(Some(since)).into()])
            }
            None => select,
        };
        let mut db = self.db.read().await?;
        db.page(select, Order::Descending, request.page_size, &request.page_token).await
    }

    /// Appends the events whose keys are new, and returns the run after them.
    pub async fn append(&self, run_id: &RunId, events: Vec<Event>) -> Result<Run> {
        let now = self.db.now().await?;
        let is_new = matches!(events.first(), Some(Event { body: Some(Body::RunStart(_)), .. }));
        if is_new {
            // In a database that was emptied, every run looks new.
            self.db.verify().await?;
        }
        let mut tx = self.db.write().await?;
        if is_new {
            let empty = Run { id: run_id.to_string(), ..Run::default() };
            tx.execute(sql!(
                "INSERT INTO session_runs (id, owner, project_id, status, position, body)
                 VALUES (?, '', '', '', ?, ?) ON CONFLICT DO NOTHING",
                run_id,
                now,
                empty.encode_to_vec(),
            ))
            .await?;
        }
        let mut run = lock(&mut tx, run_id).await?;
        let mut ledger = Ledger::default();
        for mut event in events {
            ledger::mark_repeat(&mut tx, &mut event).await?;
            usage::complete(&run, &mut event);
            let kind =
                event.body.as_ref().map(journal::kind).ok_or_else(|| Error::missing("body"))?;
            let at = Some(time::timestamp(now));
            let text = std::mem::take(&mut event.text);
            let text_bytes = text.len().try_into().unwrap_or(u32::MAX);
            let event = Event { seq: run.last_seq + 1, at, kind: kind.into(), text_bytes, ..event };
            if insert(&mut tx, run_id, &event, now).await? {
                if journal::is_stale_bind(&run, &event) {
                    return Err(Error::Conflict(format!("{run_id} has been bound meanwhile")));
                }
                texts::insert(&mut tx, run_id, event.seq, text, now).await?;
                journal::apply(&mut run, &event);
                let before = run.spend();
                usage::add_rest(&mut tx, &mut run, &event).await?;
                ledger.charge(&run, &event.session_id, before);
                ledger.note(&event);
            }
        }
        tx.execute(sql!(
            "UPDATE session_runs SET owner = ?, project_id = ?, status = ?, inactive_since = ?, body = ?
             WHERE id = ?",
            &run.owner,
            &run.bound_project_id,
            run.status().as_str_name(),
            run.running_sessions().next().is_none().then_some(now),
            run.encode_to_vec(),
            run_id,
        ))
        .await?;
        ledger.post(&mut tx, &mut run, now).await?;
        self.commit(tx, run_id).await?;
        Ok(run)
    }

    /// Records a tool call as a sign of life, and counts a report. Returns the run after that.
    pub async fn note_activity(&self, request: NoteActivityRequest) -> Result<Run> {
        let run_id: &RunId = &request.run_id.try_into()?;
        let session_id: &SessionId = &request.session_id.try_into()?;
        let now = self.db.now().await?;
        let mut tx = self.db.write().await?;
        let mut run = lock(&mut tx, run_id).await?;
        if !request.only_usage {
            activity::note_call(&mut run, session_id, now);
        }
        let mut ledger = Ledger::default();
        if let Some(report) = &request.usage_report {
            let before = run.spend();
            usage::add_report(&mut tx, &mut run, session_id, report, now).await?;
            ledger.charge(&run, session_id, before);
        }
        tx.execute(sql!(
            "UPDATE session_runs SET body = ? WHERE id = ?",
            run.encode_to_vec(),
            run_id
        ))
        .await?;
        ledger.post(&mut tx, &mut run, now).await?;
        self.commit(tx, run_id).await?;
        Ok(run)
    }

    /// Commits a change to a run, and wakes whatever follows or caches it.
    async fn commit(&self, mut tx: Transaction, run_id: &RunId) -> Result<()> {
        tx.wake(&topic(run_id));
        if self.db.is_sqlite() {
            tx.wake(ANY_JOURNAL);
        }
        tx.commit().await
    }

    pub async fn events(
        &self,
        run: &Permit<CanSee, Run>,
        request: &ListEventsRequest,
    ) -> Result<Vec<Event>> {
        self.follow(&run.id, request.wait_seconds, || {
            sql!("SELECT body FROM session_events WHERE run_id = ?", &run.id)
                .filter("key = ?", &request.key)
                .push(NEXT, [request.after_seq.into(), page_size(request.page_size).into()])
        })
        .await
    }

    pub async fn control_entries(
        &self,
        run: &Permit<CanSee, Run>,
        request: &ListControlEntriesRequest,
    ) -> Result<Vec<ControlEntry>> {
        self.follow(&run.id, request.wait_seconds, || {
            sql!("SELECT body FROM session_control_entries WHERE run_id = ?", &run.id)
                .push(NEXT, [request.after_seq.into(), page_size(request.page_size).into()])
        })
        .await
    }

    /// Runs `select` whenever the run's journal grows, until it finds something or time is up.
    async fn follow<M: Message + Default>(
        &self,
        run_id: &str,
        wait_seconds: u32,
        select: impl Fn() -> Sql,
    ) -> Result<Vec<M>> {
        let wait = Duration::from_secs(wait_seconds.min(LONGEST_WAIT_SECONDS).into());
        let deadline = Instant::now() + wait;
        let mut appends = self.db.subscribe(&topic(run_id));
        loop {
            let mut found: Vec<M> = self.db.read().await?.messages(select()).await?;
            let mut bytes = 0;
            found.retain(|message| {
                let fits = bytes < PAGE_BYTES;
                bytes += message.encoded_len();
                fits
            });
            if !found.is_empty() || !appends.woken_before(deadline).await {
                return Ok(found);
            }
        }
    }

    pub async fn renew_lease(&self, session_id: &SessionId) -> Result<()> {
        let renew = sql!(
            "UPDATE session_sessions SET lease_until = ? + lease_seconds * ?
             WHERE id = ? AND lease_until IS NOT NULL",
            self.db.now().await?,
            SECOND,
            session_id,
        );
        self.db.execute(renew).await.map(drop)
    }

    /// The sessions whose lease is over and no longer than `watched_seconds`.
    pub async fn lapsed(&self, now: Micros, watched_seconds: i64) -> Result<Vec<String>> {
        let select = sql!(
            "SELECT id FROM session_sessions WHERE lease_until < ? AND lease_seconds <= ? LIMIT 1000",
            now,
            watched_seconds,
        );
        self.db.read().await?.texts(select).await
    }
}

const NEXT: &str = "AND seq > ? ORDER BY seq LIMIT ?";

/// Topics wake in order, so this one wakes before that of the run.
const ANY_JOURNAL: &str = "journal";

fn topic(run_id: &str) -> String {
    format!("journal:{run_id}")
}

/// Reads a run that is not being pruned, and keeps other writers out until `tx` ends.
async fn lock(tx: &mut Transaction, run_id: &RunId) -> Result<Run> {
    // Both databases lock a row that is updated; only one has `FOR UPDATE`.
    let lock = sql!(
        "UPDATE session_runs SET owner = owner
         WHERE id = ? AND inactive_since IS DISTINCT FROM ? RETURNING body",
        run_id,
        RETIRED,
    );
    tx.message(lock).await?.ok_or_else(|| Error::not_found("run", run_id))
}

/// Stores `event` and the rows that follow from it. False if the run already has its key.
async fn insert(tx: &mut Transaction, run_id: &str, event: &Event, now: Micros) -> Result<bool> {
    let insert = sql!(
        "INSERT INTO session_events (run_id, seq, key, body) VALUES (?, ?, ?, ?)
         ON CONFLICT (run_id, key) DO NOTHING",
        run_id,
        event.seq,
        &event.key,
        event.encode_to_vec(),
    );
    if tx.execute(insert).await? == 0 {
        return Ok(false);
    }
    let session = match &event.body {
        Some(Body::SessionStart(start)) => Some(sql!(
            "INSERT INTO session_sessions (id, run_id, lease_seconds, lease_until)
             VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
             SET lease_seconds = excluded.lease_seconds, lease_until = excluded.lease_until",
            &event.session_id,
            run_id,
            start.lease_seconds,
            time::after(now, start.lease_seconds),
        )),
        Some(Body::SessionEnd(_)) => Some(sql!(
            "UPDATE session_sessions SET lease_until = NULL WHERE id = ?",
            &event.session_id
        )),
        _ => None,
    };
    let control = journal::control_entry(event).map(|entry| {
        sql!(
            "INSERT INTO session_control_entries (run_id, seq, body) VALUES (?, ?, ?)",
            run_id,
            entry.seq,
            entry.encode_to_vec(),
        )
    });
    for statement in session.into_iter().chain(control) {
        tx.execute(statement).await?;
    }
    Ok(true)
}
