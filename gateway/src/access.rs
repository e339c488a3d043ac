//! The one layer that checks tokens. Each RPC's required role is an option in its proto, and an
//! RPC without that option is closed, so a new one cannot be left open.

pub mod oidc;
mod sign_ins;
mod tokens;

use std::sync::Arc;

use foldhash::HashMap;
use http::header::{AUTHORIZATION, USER_AGENT};

use byleave_proto::v1::Role;
use byleave_runtime::{
    Badge, Error, Handler, Result,
    handler::{Request, Response},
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
    Ok(Handler::new(move |request| access.clone().check(request)))
}

impl Access {
    async fn check(self: Arc<Self>, mut request: Request) -> Response {
        match self.admit(&mut request).await {
            Ok(()) => self.port.answer(request).await,
            Err(error) => serve::refuse(request.headers(), error.into()),
        }
    }

    async fn admit(&self, request: &mut Request) -> Result<()> {
        let from_service = self.service_key.as_ref().is_some_and(|key| key.admits(request));
        if from_service || serve::is_public(request.uri().path()) {
            return Ok(());
        }
        let secret = serve::bearer(request.headers()).ok_or(Error::Unauthenticated(
            "send a token as `authorization: Bearer TOKEN`; `byleave token` prints the local one",
        ))?;
        let caller = match self.sign_ins.caller(secret).await? {
            Some(caller) => caller,
            None => {
                let client =
                    request.headers().get(USER_AGENT).and_then(|client| client.to_str().ok());
                self.tokens.caller(secret, client.unwrap_or_default()).await?
            }
        };
        let path = request.uri().path();
        match self.required.get(path) {
            None => Err(Error::not_found("RPC", path)),
            Some(Role::Unspecified) => {
                Err(Error::Forbidden(format!("only byleave's own services may call {path}")))
            }
            Some(role) if caller.role < *role => Err(Error::Forbidden(format!(
                "{path} needs the role {role}, and this token has the role {}",
                caller.role
            ))),
            Some(_) => {
                request.headers_mut().remove(AUTHORIZATION);
                Badge::from(&caller).write(request.headers_mut());
                Ok(())
            }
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
