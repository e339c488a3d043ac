//! Paging by key, so that a late page costs what the first does.

use prost::Message;

use super::{Connection, Sql, connection::Row};
use byleave_domain::{Error, Result};

/// gRPC clients refuse replies over 4 MiB by default.
pub const PAGE_BYTES: usize = 3 << 20;

/// The direction of a list over a table's `position` and `id` columns.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// Lowest position first.
    Ascending,
    /// Highest position first.
    Descending,
}

/// One page of a list.
#[derive(Debug)]
pub struct Page<M> {
    /// Its records.
    pub items: Vec<M>,
    /// What fetches the next page. Empty on the last.
    pub next_token: String,
}

/// A record's place in a list: its `position` and `id`.
pub type Key = (i64, String);

/// The page size that a request means.
pub fn page_size(asked: u32) -> u32 {
    if asked == 0 { 100 } else { asked.min(1000) }
}

impl Connection {
    /// Fetches one page of `SELECT position, id, body FROM … WHERE …`.
    pub async fn page<M: Message + Default>(
        &mut self,
        select: Sql,
        order: Order,
        size: u32,
        token: &str,
    ) -> Result<Page<M>> {
        let decode =
            |(position, id, body): (i64, String, Vec<u8>)| Ok(((position, id), M::decode(&*body)?));
        self.page_of(select, order, size, token, decode).await
    }

    /// The same for any other columns, which `decode` makes a record of.
    pub async fn page_of<T: Row, M: Message>(
        &mut self,
        mut select: Sql,
        order: Order,
        size: u32,
        token: &str,
        decode: fn(T) -> Result<(Key, M)>,
    ) -> Result<Page<M>> {
        let (beyond, sorted) = match order {
            Order::Ascending => ("AND (position, id) > (?, ?)", "ORDER BY position, id"),
            Order::Descending => ("AND (position, id) < (?, ?)", "ORDER BY position DESC, id DESC"),
        };
        if !token.is_empty() {
            let (position, id) = token
                .split_once('.')
                .and_then(|(position, id)| Some((position.parse::<i64>().ok()?, id)))
                .ok_or_else(|| Error::Invalid("`page_token` is not from an earlier page".into()))?;
            select = select.push(beyond, [position.into(), id.into()]);
        }
        let size = page_size(size);
        let select = select.push(sorted, []).push("LIMIT ?", [(size + 1).into()]);

        let (mut items, mut bytes, mut last) = (Vec::new(), 0, String::new());
        for ((position, id), record) in self.records(select, PAGE_BYTES, decode).await? {
            bytes += record.encoded_len();
            if items.len() == size as usize || (bytes > PAGE_BYTES && !items.is_empty()) {
                return Ok(Page { items, next_token: last });
            }
            items.push(record);
            last = format!("{position}.{id}");
        }
        Ok(Page { items, next_token: String::new() })
    }
}
