//! The one layer that checks tokens. Each RPC's required role is an option in its proto, and an
//! RPC without that option is closed, so a new one cannot be left open.

pub mod oidc;
mod sign_ins;
mod tokens;

use std::{future::ready, sync::Arc};

use foldhash::HashMap;
use futures::FutureExt;
use http::{
    HeaderMap,
    header::{AUTHORIZATION, USER_AGENT},
};

use byleave_proto::v1::Role;
use byleave_runtime::{
    Badge, Caller, Error, Handler, Result,
    handler::{Call, Request},
    serve,
    serve::ServiceKey,
};

pub use sign_ins::{ConsoleAccess, Link, SignIns};
pub use tokens::Tokens;

struct Access {
    port: Handler,
    tokens: Tokens,
    sign_ins: SignIns,
    service_key: Option<ServiceKey>,
    /// By path. `Unspecified` marks an internal RPC.
    required: HashMap<String, Role>,
}

/// Closes `port` to requests without a sufficient token.
pub fn guard(
    port: Handler,
    tokens: Tokens,
    sign_ins: SignIns,
    service_key: Option<ServiceKey>,
) -> Result<Handler> {
    let access =
        Arc::new(Access { port, tokens, sign_ins, service_key, required: required_roles()? });
    Ok(Handler::passing(move |request| access.start(request)))
}

impl Access {
    fn start(self: &Arc<Self>, mut request: Request) -> Call {
        let from_service = self.service_key.as_ref().is_some_and(|key| key.admits(&mut request));
        if from_service || serve::is_public(request.uri().path()) {
            return self.port.start(request);
        }
        if let Some(caller) =
            serve::bearer(request.headers()).and_then(|secret| self.tokens.recent_caller(secret))
        {
            return self.pass(request, caller);
        }
        let access = self.clone();
        // In two steps, so that a waiter does not keep the room that the first one takes.
        let identified =
            Box::pin(async move { (access.caller(request.headers()).await, access, request) });
        Box::pin(identified.then(|(caller, access, request)| access.pass(request, caller)))
    }

    async fn caller(&self, headers: &HeaderMap) -> Result<Caller> {
        let secret = serve::bearer(headers).ok_or(Error::Unauthenticated(
            "send a token as `authorization: Bearer TOKEN`; `byleave token` prints the local one",
        ))?;
        if let Some(caller) = self.sign_ins.caller(secret).await? {
            return Ok(caller);
        }
        let client = headers.get(USER_AGENT).and_then(|client| client.to_str().ok());
        self.tokens.caller(secret, client.unwrap_or_default()).await
    }

    /// Hands a request on in its caller's name, or refuses it.
    fn pass(&self, mut request: Request, caller: Result<Caller>) -> Call {
        match caller.and_then(|caller| self.badge(&caller, request.uri().path())) {
            Ok(badge) => {
                request.headers_mut().remove(AUTHORIZATION);
                badge.write(request.headers_mut());
                self.port.start(request)
            }
            Err(error) => Box::pin(ready(Ok(serve::refuse(request.headers(), error.into())))),
        }
    }

    fn badge(&self, caller: &Caller, path: &str) -> Result<Badge> {
        match self.required.get(path) {
            None => Err(Error::not_found("RPC", path)),
            Some(Role::Unspecified) => {
                Err(Error::Forbidden(format!("only byleave's own services may call {path}")))
            }
            Some(role) if caller.role < *role => Err(Error::Forbidden(format!(
                "{path} needs the role {role}, and this token has the role {}",
                caller.role
            ))),
            Some(_) => Ok(caller.into()),
        }
    }
}

fn required_roles() -> Result<HashMap<String, Role>> {
    let pool = serve::descriptors()?;
    let option = pool
        .get_extension_by_name("byleave.v1.min_role")
        .ok_or_else(|| Error::Internal("the descriptors lack `min_role`".into()))?;
    let mut required = HashMap::default();
    for service in pool.services() {
        for method in service.methods() {
            let number = method.options().get_extension(&option).as_enum_number();
            let role = number.and_then(|number| Role::try_from(number).ok()).unwrap_or_default();
            required.insert(format!("/{}/{}", service.full_name(), method.name()), role);
        }
    }
    Ok(required)
}
