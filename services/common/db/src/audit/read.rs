//! Reading a trail from a number on, without a gap.
//!
//! On PostgreSQL transactions commit out of order, so a number or a time that a writer chose could
//! appear behind a reader. Here only committed rows get numbers, under a lock that no writer takes.

use prost::Message;

use byleave_domain::{Error, Result, time};
use byleave_proto::v1::{
    AuditEntry, AuditPage, AuditQuery, ListAuditRequest, audit_query::Entries,
};

use super::{Trail, searchable};
use crate::{Db, Order, PAGE_BYTES, Sql, connection::Row, like, sql};

/// How many rows one transaction numbers, and one page holds. SQLite's writer waits for so many.
const AT_ONCE: u32 = 250;
const SEARCH_WORDS: usize = 10;

impl Db {
    /// Answers the gateway's query of a service's changes.
    pub async fn read_audit(&self, trail: Trail, query: Option<AuditQuery>) -> Result<AuditPage> {
        match query.and_then(|query| query.entries).ok_or_else(|| Error::missing("query"))? {
            Entries::After(number) => self.changes_after(trail, number).await,
            Entries::Newest(request) => self.newest_changes(trail, &request).await,
        }
    }

    pub(super) async fn changes_after(&self, trail: Trail, after: i64) -> Result<AuditPage> {
        let select = sql!("SELECT audit_number, body FROM").name(trail.table());
        let decode = |(number, body): (i64, Vec<u8>)| Ok((number, AuditEntry::decode(&*body)?));
        self.audit_after(trail, select, after, decode).await
    }

    /// The next rows of `select` with a number above `after`, each made into that and an entry.
    pub async fn audit_after<T: Row>(
        &self,
        trail: Trail,
        select: Sql,
        after: i64,
        decode: fn(T) -> Result<(i64, AuditEntry)>,
    ) -> Result<AuditPage> {
        let more_to_number = self.number_audit(trail).await?;
        let select = select.push(
            "WHERE audit_number > ? ORDER BY audit_number LIMIT ?",
            [after.into(), AT_ONCE.into()],
        );
        let found = self.read().await?.records(select, PAGE_BYTES, decode).await?;
        let (numbers, entries): (_, Vec<_>) = found.into_iter().unzip();
        let is_full = entries.len() == AT_ONCE as usize
            || entries.iter().map(Message::encoded_len).sum::<usize>() > PAGE_BYTES;
        Ok(AuditPage { entries, numbers, more: more_to_number || is_full })
    }

    /// Numbers the oldest rows that have no number, and says whether there may be more.
    pub async fn number_audit(&self, trail: Trail) -> Result<bool> {
        let (table, counter) = (trail.table(), trail.counter());
        // Sorting by the number too is what has PostgreSQL walk its index.
        let oldest = "WHERE audit_number IS NULL ORDER BY audit_number, position LIMIT ?";
        let waiting = sql!("SELECT position FROM").name(table).push(oldest, [AT_ONCE.into()]);
        let waiting = self.read().await?.rows::<(i64,)>(waiting).await?.len();
        if waiting == 0 {
            return Ok(false);
        }
        let mut tx = self.write().await?;
        // Numbers keep up with the clock, so that those given after a restore are past every cursor.
        let now = time::now();
        let lock = sql!("UPDATE").name(&counter).push(
            "SET revision = CASE WHEN revision > ? THEN revision ELSE ? END + ? RETURNING revision",
            [now.into(), now.into(), AT_ONCE.into()],
        );
        let base = tx.number(lock).await? - i64::from(AT_ONCE);
        let number = sql!("UPDATE")
            .name(table)
            .push("SET audit_number = ? + batch.place FROM (", [base.into()])
            .push("SELECT id AS row_id, ROW_NUMBER() OVER (ORDER BY position, id) AS place", [])
            .push("FROM (SELECT id, position FROM", [])
            .name(table)
            .push(oldest, [AT_ONCE.into()])
            .push(") AS oldest) AS batch WHERE id = batch.row_id", []);
        let numbered = tx.execute(number).await?;
        tx.commit().await?;
        Ok(numbered.max(waiting as u64) == u64::from(AT_ONCE))
    }

    async fn newest_changes(&self, trail: Trail, request: &ListAuditRequest) -> Result<AuditPage> {
        let text = searchable(&request.text);
        if text.split_whitespace().count() > SEARCH_WORDS {
            return Err(Error::Limit { name: "the words in a search", limit: SEARCH_WORDS });
        }
        let all = sql!("SELECT position, id, body FROM").name(trail.table()).push("WHERE TRUE", []);
        let select = text.split_whitespace().fold(all, |select, word| {
            select.filter("words LIKE ? ESCAPE '!'", &format!("%{}%", like(word)))
        });
        let mut db = self.read().await?;
        let page =
            db.page(select, Order::Descending, request.page_size, &request.page_token).await?;
        Ok(AuditPage {
            entries: page.items,
            numbers: Vec::new(),
            more: !page.next_token.is_empty(),
        })
    }
}
