//! Calls one method of a service in this process, with no encoding between.
//!
//! It is for the few RPCs that every tool call or waiter makes.

use std::sync::Arc;

use futures::future::BoxFuture;
use tonic::Request;

use super::Transport;
use crate::Reply;
use byleave_telemetry as telemetry;

/// A method of the service `S`, as its generated trait has it.
type Method<S, Q, R> = for<'a> fn(&'a S, Request<Q>) -> BoxFuture<'a, Reply<R>>;

trait Shortcut<Q, R>: Send + Sync {
    fn call(&self, request: Request<Q>) -> BoxFuture<'_, Reply<R>>;
}

impl<S: Send + Sync, Q, R> Shortcut<Q, R> for (Arc<S>, Method<S, Q, R>) {
    fn call(&self, request: Request<Q>) -> BoxFuture<'_, Reply<R>> {
        self.1(&self.0, request)
    }
}

impl Transport {
    /// Lets [`Self::send`] reach `method` of the `service` behind this transport directly.
    pub fn with_shortcut<S: Send + Sync + 'static, Q: 'static, R: 'static>(
        self,
        service: Arc<S>,
        method: Method<S, Q, R>,
    ) -> Self {
        let shortcut: Box<dyn Shortcut<Q, R>> = Box::new((service, method));
        Self { shortcut: Some(Arc::new(shortcut)), ..self }
    }

    /// Sends `message` by the shortcut for its type, or else by `encoded`. A traced call needs the
    /// span that only the encoded way gives it.
    pub fn send<Q: 'static, R: 'static>(
        &self,
        message: Q,
        encoded: Method<Self, Q, R>,
    ) -> BoxFuture<'_, Reply<R>> {
        let mut request = Request::new(message);
        let shortcut = self.shortcut.as_ref().filter(|_| !telemetry::is_traced());
        let Some(shortcut) = shortcut.and_then(|it| it.downcast_ref::<Box<dyn Shortcut<Q, R>>>())
        else {
            return encoded(self, request);
        };
        if let Some(caller) = &self.caller {
            caller.clone().write(request.metadata_mut().as_mut());
        }
        shortcut.call(request)
    }
}
