//! Reading a list to its end.

use byleave_rpc::pages::Paged;

use super::{Client, Error, Rpc};

impl Client {
    /// The items of every page.
    pub async fn list<Q: Paged>(
        &self,
        rpc: impl Rpc<Q, Q::Response>,
        request: Q,
    ) -> Result<Vec<Q::Item>, Error> {
        self.list_first(usize::MAX, rpc, request).await
    }

    /// The first `limit` items.
    pub async fn list_first<Q: Paged>(
        &self,
        limit: usize,
        rpc: impl Rpc<Q, Q::Response>,
        request: Q,
    ) -> Result<Vec<Q::Item>, Error> {
        let mut items = Vec::new();
        let keep = |page| {
            items.extend(page);
            Ok(())
        };
        self.each_page(limit, rpc, request, keep).await?;
        Ok(items)
    }

    /// Hands the first `limit` items to `take`, a page at a time.
    pub async fn each_page<Q: Paged>(
        &self,
        mut limit: usize,
        rpc: impl Rpc<Q, Q::Response>,
        mut request: Q,
        mut take: impl FnMut(Vec<Q::Item>) -> anyhow::Result<()>,
    ) -> Result<(), Error> {
        request.set_largest_page();
        loop {
            let (page, mut items) = (self.send(&rpc, &request).await?, Vec::new());
            let has_more = request.advance(page, &mut items);
            items.truncate(limit);
            limit -= items.len();
            take(items).map_err(Error::Local)?;
            if !has_more || limit == 0 {
                return Ok(());
            }
        }
    }
}
