//! Paging by key, so that a late page costs what the first does.

use prost::Message;

use super::{Connection, Sql};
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

/// The page size that a request means.
pub fn page_size(asked: u32) -> u32 {
    if asked == 0 { 100 } else { asked.min(1000) }
}

impl Connection {
    /// Fetches one page of `SELECT position, id, body FROM … WHERE …`.
    pub async fn page<M: Message + Default>(
        &mut self,
        mut select: Sql,
        order: Order,
        size: u32,
        token: &str,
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
        let (mut fetched, mut is_first) = (0, true);
        let is_enough = |(.., body): &(i64, String, Vec<u8>)| {
            fetched += body.len();
            !std::mem::take(&mut is_first) && fetched > PAGE_BYTES
        };
        for (position, id, body) in self.rows_until(select, is_enough).await? {
            bytes += body.len();
            if items.len() == size as usize || (bytes > PAGE_BYTES && !items.is_empty()) {
                return Ok(Page { items, next_token: last });
            }
            items.push(M::decode(body.as_slice())?);
            last = format!("{position}.{id}");
        }
        Ok(Page { items, next_token: String::new() })
    }
}
