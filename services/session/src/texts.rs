//! The prompts and replies of events, which are kept for as long as evidence.

use std::collections::HashMap;

use byleave_db::{AuditRecord, Db, PAGE_BYTES, Trail, Transaction, sql};
use byleave_domain::{Caller, CanSee, Permit, Result, records::title, time::Micros};
use byleave_proto::v1::{Event, Run, event::Body};

/// One deletion stays within the disk's reserve.
const AT_ONCE: u32 = 100;

pub async fn insert(
    tx: &mut Transaction,
    run_id: &str,
    seq: u64,
    text: String,
    now: Micros,
) -> Result<()> {
    if !text.is_empty() {
        let insert =
            "INSERT INTO session_texts (run_id, seq, recorded_at, body) VALUES (?, ?, ?, ?)";
        tx.execute(sql!(insert, run_id, seq, now, text.into_bytes())).await?;
    }
    Ok(())
}

/// Gives each event its text, and drops the events that a page then has no room for.
pub async fn fill(db: &Db, run: &Permit<CanSee, Run>, events: &mut Vec<Event>) -> Result<()> {
    let mut bytes = 0;
    events.retain(|event| {
        let fits = bytes < PAGE_BYTES;
        bytes += event.text_bytes as usize;
        fits
    });
    let Some((first, last)) = events.first().zip(events.last()).filter(|_| bytes > 0) else {
        return Ok(());
    };
    let select = sql!(
        "SELECT seq, body FROM session_texts WHERE run_id = ? AND seq BETWEEN ? AND ?",
        &run.id,
        first.seq,
        last.seq,
    );
    let rows: Vec<(i64, Vec<u8>)> = db.read().await?.rows(select).await?;
    let texts: HashMap<_, _> =
        rows.into_iter().map(|(seq, text)| (seq.unsigned_abs(), text)).collect();
    for event in events {
        if let Some(text) = texts.get(&event.seq) {
            event.text = String::from_utf8_lossy(text).into_owned();
            if let Some(Body::TurnStart(start)) = &mut event.body {
                start.title = title(&event.text);
            }
        }
    }
    Ok(())
}

/// Deletes some texts from before `moment`, and says how many.
pub async fn forget(db: &Db, by: &Caller, moment: Micros) -> Result<u64> {
    let any = sql!("SELECT run_id FROM session_texts WHERE recorded_at < ? LIMIT 1", moment);
    if db.read().await?.texts(any).await?.is_empty() {
        return Ok(0);
    }
    let delete = sql!(
        "DELETE FROM session_texts WHERE (run_id, seq) IN
         (SELECT run_id, seq FROM session_texts WHERE recorded_at < ? LIMIT ?)",
        moment,
        AT_ONCE,
    );
    db.purge([
        AuditRecord::pruned(by, "prompts-and-replies", moment).insert_into(Trail::Session),
        delete,
    ])
    .await
}
