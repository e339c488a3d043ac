//! Reading a list to its end.

use byleave_proto::v1;

use crate::Reply;

const PAGE_SIZE: u32 = 1000;

/// A request for one page of a list.
pub trait Paged: Clone {
    /// The page.
    type Response;
    /// What it lists.
    type Item;

    /// Asks for as much as a page can hold.
    fn set_largest_page(&mut self);

    /// Takes a page's items and points the request at the next page. Says whether there may be one.
    fn advance(&mut self, page: Self::Response, items: &mut Vec<Self::Item>) -> bool;
}

macro_rules! paged {
    ($advance:ident: $($request:ident => $response:ident . $field:ident : $item:ident),*) => {$(
        impl Paged for v1::$request {
            type Response = v1::$response;
            type Item = v1::$item;

            fn set_largest_page(&mut self) {
                self.page_size = PAGE_SIZE;
            }

            fn advance(&mut self, page: v1::$response, items: &mut Vec<v1::$item>) -> bool {
                let more = $advance!(self, page, $field);
                items.extend(page.$field);
                more
            }
        }
    )*};
}

macro_rules! by_token {
    ($request:ident, $page:ident, $field:ident) => {{
        $request.page_token = $page.next_page_token;
        !$request.page_token.is_empty()
    }};
}

macro_rules! by_sequence {
    ($request:ident, $page:ident, $field:ident) => {{
        $request.after_seq = $page.$field.last().map_or(0, |last| last.seq);
        !$page.$field.is_empty()
    }};
}

paged! { by_token:
    ListBudgetsRequest => ListBudgetsResponse.budgets: Budget,
    ListDecisionsRequest => ListDecisionsResponse.decisions: Decision,
    ListGatesRequest => ListGatesResponse.gates: Gate,
    ListGrantsRequest => ListGrantsResponse.grants: Grant,
    ListPoliciesRequest => ListPoliciesResponse.policies: Policy,
    ListProjectsRequest => ListProjectsResponse.projects: Project,
    ListRulesRequest => ListRulesResponse.rules: RuleUse,
    ListRunsRequest => ListRunsResponse.runs: Run,
    ListTokensRequest => ListTokensResponse.tokens: Token,
    ListUsageRequest => ListUsageResponse.rows: UsageRow
}

paged! { by_sequence:
    ListControlEntriesRequest => ListControlEntriesResponse.entries: ControlEntry,
    ListEventsRequest => ListEventsResponse.events: Event
}

/// The items of every page that `call` gives.
pub async fn read_all<Q: Paged, F: Future<Output = Reply<Q::Response>>>(
    mut request: Q,
    call: impl Fn(Q) -> F,
) -> Result<Vec<Q::Item>, tonic::Status> {
    request.set_largest_page();
    let mut items = Vec::new();
    loop {
        let page = call(request.clone()).await?.into_inner();
        if !request.advance(page, &mut items) {
            return Ok(items);
        }
    }
}
