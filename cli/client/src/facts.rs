//! Answering a server that cannot see this machine's disk.

use anyhow::anyhow;
use byleave_disk::gather;
use byleave_proto::v1::{self, Facts, NeedFacts};

use super::{Client, Error, Rpc};

/// An answer can raise new questions, as when a glob lies behind a link, but not without end.
const ROUNDS: usize = 16;

/// A request that may be answered with `need_facts`.
pub trait TakesFacts: Clone {
    type Response;
    fn facts(&mut self) -> &mut Option<Facts>;
    fn need(response: &mut Self::Response) -> Option<NeedFacts>;
}

macro_rules! takes_facts {
    ($($request:ident => $response:ident),* $(,)?) => {$(
        impl TakesFacts for v1::$request {
            type Response = v1::$response;

            fn facts(&mut self) -> &mut Option<Facts> {
                &mut self.facts
            }

            fn need(response: &mut v1::$response) -> Option<NeedFacts> {
                response.need_facts.take()
            }
        }
    )*};
}

takes_facts! {
    AttachCheckoutRequest => AttachCheckoutResponse,
    CheckRequest => CheckResponse,
    DecideToolCallRequest => DecideToolCallResponse,
    EndTurnRequest => EndTurnResponse,
    HandleHostEventRequest => HandleHostEventResponse,
    LocatePathRequest => LocatePathResponse,
    MoveCheckoutRequest => MoveCheckoutResponse,
    RecordMoveRequest => RecordMoveResponse,
    RegisterProjectRequest => RegisterProjectResponse,
    StartSessionRequest => StartSessionResponse,
}

impl Client {
    /// [`Client::call`], repeated with whatever the server asks about this disk.
    pub async fn call_with_facts<Q: TakesFacts>(
        &self,
        rpc: impl Rpc<Q, Q::Response>,
        mut request: Q,
    ) -> Result<Q::Response, Error> {
        for _ in 0..ROUNDS {
            let mut response = self.send(&rpc, &request).await?;
            let Some(need) = Q::need(&mut response) else { return Ok(response) };
            let mut facts = request.facts().take().filter(|_| !need.start_over).unwrap_or_default();
            // On its own thread, so that a stuck disk cannot hold a hook past its deadline.
            let gathering = tokio::task::spawn_blocking(move || {
                gather(&need, &mut facts);
                facts
            });
            *request.facts() = Some(gathering.await.map_err(|error| Error::Local(error.into()))?);
        }
        Err(Error::Local(anyhow!(
            "the server still needs facts about this disk after {ROUNDS} rounds"
        )))
    }
}
