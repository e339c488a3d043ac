//! Ends the waits and streams of a token that is revoked, replaced or expired.

use std::{
    future::ready,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use foldhash::HashMap;
use futures::{FutureExt, StreamExt, stream};
use http::header::CONTENT_TYPE;
use http_body::Frame;
use http_body_util::{BodyStream, StreamBody};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body};

use byleave_db::REPLICA_LAG;
use byleave_domain::{Error, Result, time};
use byleave_proto::v1::Token;
use byleave_rpc::{handler::Response, serve};

use super::{Tokens, fair_share::Slot, tokens};

/// By a token's id and its time of creation, since a new secret keeps the id.
type Ends = HashMap<(String, time::Micros), Arc<CancellationToken>>;

#[derive(Clone)]
pub struct OpenCalls {
    tokens: Tokens,
    ends: Arc<Mutex<Ends>>,
}

impl OpenCalls {
    pub fn new(tokens: Tokens) -> Self {
        Self { tokens, ends: Arc::default() }
    }

    /// What is cancelled when `token` ends, for as long as anyone holds it.
    pub fn cancellation_of(&self, token: &Token) -> Arc<CancellationToken> {
        self.lock().entry(key(token)).or_default().clone()
    }

    /// Looks at every change to the tokens, and twice a second in case a notification is lost.
    pub async fn watch(&self) {
        let mut changes = self.tokens.changes();
        loop {
            changes.woken_before(Instant::now() + REPLICA_LAG).await;
            if let Err(error) = self.end_revoked().await {
                tracing::debug!(%error, "the tokens of open calls cannot be checked for now");
            }
        }
    }

    async fn end_revoked(&self) -> Result<()> {
        self.lock().retain(|_, end| Arc::strong_count(end) > 1);
        let in_use = Vec::from_iter(self.lock().keys().cloned());
        for some in in_use.chunks(500) {
            let stored = self.tokens.get_all(some.iter().map(|(id, _)| id)).await?;
            let valid =
                Vec::from_iter(stored.iter().filter(|it| tokens::admit(it).is_ok()).map(key));
            for ended in some.iter().filter(|key| !valid.contains(key)) {
                self.lock().remove(ended).inspect(|end| end.cancel());
            }
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Ends> {
        self.ends.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(token: &Token) -> (String, time::Micros) {
    (token.id.clone(), time::micros(token.created_at))
}

pub fn ended() -> Status {
    Error::Unauthenticated("the token was revoked or has expired").into()
}

/// A streamed response that holds `slot`, and stops when `end` is cancelled.
pub fn until(end: Arc<CancellationToken>, slot: Slot, response: Response) -> Response {
    let takes_trailers =
        serve::grpc_variant(response.headers()).is_some_and(|it| !it.starts_with(b"-web"));
    let cancelled = CancellationToken::clone(&end).cancelled_owned();
    let last = ready(()).map(move |()| {
        drop(slot);
        end.is_cancelled().then(|| {
            let mut trailers = ended().into_http::<()>().into_parts().0.headers;
            trailers.remove(CONTENT_TYPE);
            if takes_trailers { Ok(Frame::trailers(trailers)) } else { Err(ended()) }
        })
    });
    let last = stream::once(last).filter_map(ready);
    response.map(|body| {
        Body::new(StreamBody::new(BodyStream::new(body).take_until(cancelled).chain(last)))
    })
}
