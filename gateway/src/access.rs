//! The one layer that checks tokens. Each RPC's required role is an option in its proto, and an
//! RPC without that option is closed, so a new one cannot be left open.

mod fair_share;
pub mod oidc;
mod open_calls;
mod request_size;
mod sign_ins;
mod tokens;

use std::sync::Arc;

use http::{
    HeaderMap,
    header::{AUTHORIZATION, CONTENT_TYPE, USER_AGENT},
};
use tokio::sync::Semaphore;

use byleave_domain::{CallerHeader, Error, Result};
use byleave_proto::v1::{Role, RpcKind, Token};
use byleave_rpc::{
    Handler,
    handler::{Request, Response},
    methods::{self, Method},
    serve::{self, ServiceKey},
};

use self::fair_share::Slot;

pub use fair_share::FairShare;
pub use open_calls::OpenCalls;
pub use sign_ins::{ConsoleAccess, Link, SignIns};
pub use tokens::{FirstTokens, LocalToken, Tokens};

/// How many tokens are looked up at once. Anyone can send an unknown one.
const LOOKUPS_AT_ONCE: usize = 4096;

/// What decides whether a request gets in.
pub struct Checks {
    pub tokens: Tokens,
    pub sign_ins: SignIns,
    pub open_calls: OpenCalls,
    pub fair_share: FairShare,
    pub service_key: Option<ServiceKey>,
}

struct Access {
    port: Handler,
    checks: Checks,
    lookups: Semaphore,
}

/// Wraps `port`, the handler of every request, to refuse those without a sufficient token.
pub fn guard(port: Handler, checks: Checks) -> Handler {
    let access = Arc::new(Access { port, checks, lookups: Semaphore::new(LOOKUPS_AT_ONCE) });
    Handler::routing(move |mut request| {
        let from_service =
            access.checks.service_key.as_ref().is_some_and(|key| key.admits(&mut request));
        if from_service || serve::is_public(request.uri().path()) {
            return access.port.start(request);
        }
        let (access, request) = (access.clone(), Box::new(request));
        Box::pin(async move { Ok(access.serve(request).await) })
    })
}

impl Access {
    async fn serve(&self, mut request: Box<Request>) -> Response {
        // Boxed, so that 10,000 waiters stay small.
        let (token, rpc, slot) = match Box::pin(self.admit(&mut request)).await {
            Ok(admitted) => admitted,
            Err(error) => return serve::refuse(request.headers(), error.into()),
        };
        if rpc.kind != RpcKind::Wait {
            return self.port.answer(*request).await;
        }
        let end = self.checks.open_calls.cancellation_of(&token);
        let protocol = request.headers().get(CONTENT_TYPE).cloned();
        match end.run_until_cancelled(self.port.answer(*request)).await {
            Some(response) if rpc.streams => open_calls::until(end, slot, response),
            Some(response) => response,
            None => {
                let headers = protocol.map(|kind| (CONTENT_TYPE, kind)).into_iter().collect();
                serve::refuse(&headers, open_calls::ended())
            }
        }
    }

    /// Checks a request's token and role, waits for its turn, and names its caller in it.
    async fn admit(&self, request: &mut Request) -> Result<(Arc<Token>, Method, Slot)> {
        let token = self.token(request.headers()).await?;
        let caller = tokens::admit(&token)?;
        let rpc = method_open_to(caller.role, request.uri().path())?;
        let bytes = request_size::of(request).await;
        let slot = self.checks.fair_share.admit(&caller, rpc.kind, bytes).await?;
        request.headers_mut().remove(AUTHORIZATION);
        CallerHeader::from(&caller).write(request.headers_mut());
        Ok((token, rpc, slot))
    }

    async fn token(&self, headers: &HeaderMap) -> Result<Arc<Token>> {
        let Checks { tokens, sign_ins, .. } = &self.checks;
        let secret = serve::bearer(headers).ok_or(Error::Unauthenticated(
            "send a token as `authorization: Bearer TOKEN`; `byleave token` prints the local one",
        ))?;
        if let Some(token) = tokens.cached(secret) {
            return Ok(token);
        }
        let _lookup_slot = self.lookups.try_acquire().map_err(|_| Error::Overloaded)?;
        if let Some(token) = sign_ins.token(secret).await? {
            return Ok(token.into());
        }
        let client = headers.get(USER_AGENT).and_then(|client| client.to_str().ok());
        tokens.find(secret, client.unwrap_or_default()).await
    }
}

/// The RPC at `path`, if `role` may call it.
fn method_open_to(role: Role, path: &str) -> Result<Method> {
    let method = methods::find(path).ok_or_else(|| Error::not_found("RPC", path))?;
    match method.min_role {
        None => Err(Error::Forbidden(format!("only byleave's own services may call {path}"))),
        Some(_) if role == Role::Policy && method.is_open_to_policy_role => Ok(method),
        Some(needed) if role < needed => Err(Error::Forbidden(format!(
            "{path} needs the role {needed}, and this token has the role {role}"
        ))),
        Some(_) => Ok(method),
    }
}
