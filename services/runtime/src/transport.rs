//! What a generated client sits on: a service in this process, or one across the network.

use std::{
    task::{Context, Poll},
    time::Duration,
};

use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response, header::AUTHORIZATION};
use tonic::{Status, body::Body, transport::Endpoint};
use tower::{Service, ServiceExt, util::BoxCloneSyncService};

use byleave_proto::authorizer::v1::authorizer_service_client::AuthorizerServiceClient;
use byleave_proto::v1::{
    gate_service_client::GateServiceClient, gateway_service_client::GatewayServiceClient,
    permission_service_client::PermissionServiceClient,
    registry_service_client::RegistryServiceClient, session_service_client::SessionServiceClient,
};

use crate::{Caller, Error, Result, limits, telemetry};

/// A cheaply cloned way to one service.
#[derive(Clone)]
pub struct Transport {
    inner: BoxCloneSyncService<Request<Body>, Response<Body>, Status>,
    bearer: Option<HeaderValue>,
    caller: Option<Caller>,
}

macro_rules! clients {
    ($($name:ident: $client:ident),*) => {$(
        #[doc = concat!("A [`", stringify!($client), "`] on this transport.")]
        pub fn $name(&self) -> $client<Self> {
            $client::new(self.clone()).max_decoding_message_size(limits::CARRIED_BYTES)
        }
    )*};
}

impl Transport {
    /// Calls `routes` directly, with no socket between.
    pub fn in_process(routes: axum::Router) -> Self {
        let service = tower::service_fn(move |request: Request<Body>| {
            let reply = routes.clone().oneshot(request);
            async move { reply.await.map(|reply| reply.map(Body::new)).map_err(|never| match never {}) }
        });
        Self { inner: BoxCloneSyncService::new(service), bearer: None, caller: None }
    }

    /// Calls the server at `url`. It connects on first use, and again after a lost connection.
    pub fn connect(url: &str) -> Result<Self> {
        let endpoint = Endpoint::from_shared(url.to_owned())
            .ok()
            .filter(|endpoint| endpoint.uri().scheme_str() == Some("http"))
            .ok_or_else(|| {
                Error::Invalid(format!("{url:?} is not of the form http://HOST:PORT"))
            })?;
        let url = url.to_owned();
        let channel = endpoint
            .connect_timeout(Duration::from_secs(3))
            .http2_keep_alive_interval(Duration::from_secs(20))
            .keep_alive_timeout(Duration::from_secs(20))
            .connect_lazy()
            .map_err(move |error| unreachable(&url, &error));
        Ok(Self { inner: BoxCloneSyncService::new(channel), bearer: None, caller: None })
    }

    /// Sends `token` with every call.
    pub fn with_bearer(self, token: &str) -> Result<Self> {
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| Error::Invalid("the token has characters that no token has".into()))?;
        bearer.set_sensitive(true);
        Ok(Self { bearer: Some(bearer), ..self })
    }

    /// The same transport, naming `caller` to the service.
    pub fn acting_for(&self, caller: &Caller) -> Self {
        Self { caller: Some(caller.clone()), ..self.clone() }
    }

    clients!(
        authorizer: AuthorizerServiceClient,
        gate: GateServiceClient,
        gateway: GatewayServiceClient,
        permission: PermissionServiceClient,
        registry: RegistryServiceClient,
        session: SessionServiceClient
    );
}

fn unreachable(url: &str, error: &(dyn std::error::Error + 'static)) -> Status {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    Error::Unreachable(format!("cannot reach {url}: {cause}")).into()
}

impl Service<Request<Body>> for Transport {
    type Response = Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Response<Body>, Status>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Status>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let headers = request.headers_mut();
        if let Some(bearer) = &self.bearer {
            headers.insert(AUTHORIZATION, bearer.clone());
        }
        if let Some(caller) = &self.caller {
            caller.write(headers);
        }
        telemetry::inject(headers);
        self.inner.call(request)
    }
}
