//! How services in separate processes know one another.

use crate::{Handler, handler::Request};
use byleave_domain::{Error, ids};

/// The secret that the processes of one deployment share. Its holder may name any caller.
#[derive(Clone)]
pub struct ServiceKey {
    digest: String,
}

/// Marks a request that came with the service key.
#[derive(Clone, Copy)]
pub(super) struct FromService;

impl ServiceKey {
    /// Remembers `key` as a digest, so that comparing leaks nothing about it.
    pub fn new(key: &str) -> Self {
        Self { digest: ids::digest(&[key.trim()]) }
    }

    /// Whether `request` comes from another service.
    pub fn admits(&self, request: &mut Request) -> bool {
        let sent = super::bearer(request.headers());
        let admitted = sent.is_some_and(|key| ids::digest(&[key]) == self.digest);
        if admitted {
            request.extensions_mut().insert(FromService);
        }
        admitted
    }

    /// Closes `app` to everyone but other services.
    pub fn guard(self, app: Handler) -> Handler {
        Handler::routing(move |mut request| {
            if super::is_public(request.uri().path()) || self.admits(&mut request) {
                return app.start(request);
            }
            let error = Error::Unauthenticated(
                "this port takes only the service key; call the gateway, or check BYLEAVE_SERVICE_KEY",
            );
            Box::pin(std::future::ready(Ok(super::refuse(request.headers(), error.into()))))
        })
    }
}
