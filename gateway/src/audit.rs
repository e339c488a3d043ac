//! The audit trail as one stream, merged from the part that each service keeps.

mod cursor;

use std::{cmp::Reverse, collections::VecDeque, time::Duration};

use futures::{
    StreamExt,
    future::try_join_all,
    stream::{self, BoxStream},
};
use prost::Message;
use tokio::time::sleep;
use tonic::Status;

use byleave_db::{Db, PAGE_BYTES, Trail, page_size};
use byleave_domain::{
    Error, Result,
    time::{self, Micros},
};
use byleave_proto::v1::{audit_query::Entries, *};

use self::cursor::{Cursor, TRAILS};
use crate::peers::Peers;

/// A follower polls, since on PostgreSQL a commit that notifies takes a lock that all others share.
const POLL: Duration = Duration::from_millis(500);

/// An entry's number is no less than the time at which it got it, on a clock that may be this slow.
const CLOCK_SKEW: Micros = 300 * time::SECOND;

const RESPONSE_ENTRIES: usize = 500;

pub type Stream = BoxStream<'static, Result<WatchAuditResponse, Status>>;

/// Reads every part of the trail.
pub struct Audit {
    pub db: Db,
    pub peers: Peers,
}

impl Audit {
    pub fn watch(self, request: WatchAuditRequest) -> Result<Stream> {
        let (mut cursor, since) = (request.cursor.parse::<Cursor>()?, time::micros(request.since));
        let trails = TRAILS.into_iter();
        let trails = trails.filter(|trail| !request.changes_only || *trail != Trail::Decisions);
        let parts = Vec::from_iter(trails.map(Part::unread));
        for part in &parts {
            cursor.advance(part.trail, since.saturating_sub(CLOCK_SKEW));
        }
        let watch = Watch { audit: self, parts, cursor, since, caught_up_at: None };
        let responses = stream::try_unfold(watch, move |mut watch| async move {
            if watch.caught_up_at.is_some() && !request.follow {
                return Ok::<_, Status>(None);
            }
            Ok(Some((watch.next_response().await?, watch)))
        });
        Ok(responses.boxed())
    }

    /// A page of changes, newest first. Every part pages by time and id, so one token serves all.
    pub async fn list(&self, request: ListAuditRequest) -> Result<ListAuditResponse> {
        let trails = TRAILS.into_iter().filter(|trail| *trail != Trail::Decisions);
        let pages = trails.map(|trail| self.read(trail, Entries::Newest(request.clone())));
        let pages = try_join_all(pages).await?;
        let key = |entry: &AuditEntry| (time::micros(entry.at), entry.id.clone());
        // Past the end of a page that has more, that part's entries would be missing.
        let unfinished = pages.iter().filter(|page| page.more);
        let oldest = unfinished.filter_map(|page| page.entries.last().map(key)).max();
        let mut entries = Vec::from_iter(pages.into_iter().flat_map(|page| page.entries));
        entries.sort_by_cached_key(|entry| Reverse(key(entry)));
        let (found, mut bytes) = (entries.len(), 0);
        entries.truncate(page_size(request.page_size) as usize);
        entries.retain(|entry| {
            bytes += entry.encoded_len();
            bytes <= PAGE_BYTES && oldest.as_ref().is_none_or(|oldest| key(entry) >= *oldest)
        });
        let last = entries.last().filter(|_| oldest.is_some() || entries.len() < found).map(key);
        let next_page_token = last.map(|(at, id)| format!("{at}.{id}")).unwrap_or_default();
        Ok(ListAuditResponse { entries, next_page_token })
    }

    async fn read(&self, trail: Trail, entries: Entries) -> Result<AuditPage> {
        let (query, peers) = (Some(AuditQuery { entries: Some(entries) }), &self.peers);
        let page = match trail {
            Trail::Gateway => Some(self.db.read_audit(trail, query).await?),
            Trail::Registry => {
                let request = ReadRegistryAuditRequest { query };
                peers.registry.registry().read_registry_audit(request).await?.into_inner().page
            }
            Trail::Session => {
                let request = ReadSessionAuditRequest { query };
                peers.session.session().read_session_audit(request).await?.into_inner().page
            }
            Trail::Gate => {
                let request = ReadGateAuditRequest { query };
                peers.gate.gate().read_gate_audit(request).await?.into_inner().page
            }
            Trail::Permission | Trail::Decisions => {
                let decisions = trail == Trail::Decisions;
                let request = ReadPermissionAuditRequest { query, decisions };
                let mut service = peers.permission.permission();
                service.read_permission_audit(request).await?.into_inner().page
            }
        };
        page.ok_or_else(|| Error::missing("page"))
    }
}

/// What has been read of one part and not sent yet.
struct Part {
    trail: Trail,
    entries: VecDeque<(i64, AuditEntry)>,
    more: bool,
}

impl Part {
    fn unread(trail: Trail) -> Self {
        Self { trail, entries: VecDeque::new(), more: true }
    }

    fn needs_reading(&self) -> bool {
        self.more && self.entries.is_empty()
    }
}

struct Watch {
    audit: Audit,
    parts: Vec<Part>,
    cursor: Cursor,
    since: Micros,
    /// Where the last response left off, if that had caught up.
    caught_up_at: Option<Cursor>,
}

impl Watch {
    /// Once it has caught up, this waits until there is something new.
    async fn next_response(&mut self) -> Result<WatchAuditResponse> {
        loop {
            if self.is_drained() {
                sleep(POLL).await;
                self.parts.iter_mut().for_each(|part| part.more = true);
            }
            self.refill().await?;
            let entries = self.merge();
            let caught_up = self.is_drained();
            let now_at = Some(self.cursor).filter(|_| caught_up);
            if std::mem::replace(&mut self.caught_up_at, now_at) != now_at || !caught_up {
                let cursor = self.cursor.to_string();
                return Ok(WatchAuditResponse { entries, cursor, caught_up });
            }
        }
    }

    fn is_drained(&self) -> bool {
        self.parts.iter().all(|part| !part.more && part.entries.is_empty())
    }

    async fn refill(&mut self) -> Result<()> {
        let (audit, cursor) = (&self.audit, self.cursor);
        let mut reads = Vec::new();
        for part in self.parts.iter_mut().filter(|part| part.needs_reading()) {
            reads.push(async move {
                let page = audit.read(part.trail, Entries::After(cursor.at(part.trail))).await?;
                part.entries = page.numbers.into_iter().zip(page.entries).collect();
                part.more = page.more;
                Ok::<_, Error>(())
            });
        }
        try_join_all(reads).await.map(drop)
    }

    /// Takes the earliest of the parts' next entries, until a part has to be read again.
    fn merge(&mut self) -> Vec<AuditEntry> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while entries.len() < RESPONSE_ENTRIES
            && bytes < PAGE_BYTES
            && !self.parts.iter().any(Part::needs_reading)
        {
            let next = self.parts.iter_mut().filter(|part| !part.entries.is_empty());
            let next =
                next.min_by_key(|part| part.entries.front().map(|(_, it)| time::micros(it.at)));
            let Some(part) = next else { break };
            let Some((number, entry)) = part.entries.pop_front() else { break };
            self.cursor.advance(part.trail, number);
            if time::micros(entry.at) >= self.since {
                bytes += entry.encoded_len();
                entries.push(AuditEntry { cursor: self.cursor.to_string(), ..entry });
            }
        }
        entries
    }
}
