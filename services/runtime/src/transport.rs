//! What a generated client sits on: a service in this process, or one across the network.

pub(crate) mod replicas;

use std::{
    env, fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response, Uri, header::AUTHORIZATION};
use tonic::{
    Status,
    body::Body,
    transport::{Certificate, ClientTlsConfig, Endpoint},
};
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
        Self::connect_trusting(url, None)
    }

    /// The same, with the certificate authority in `ca` in place of those of `BYLEAVE_CA` or the system.
    pub fn connect_trusting(url: &str, ca: Option<&Path>) -> Result<Self> {
        let (endpoint, url) = (endpoint(&parse(url)?, None, ca)?, url.to_owned());
        let channel = endpoint.connect_lazy().map_err(move |error| unreachable(&url, &error));
        Ok(Self { inner: BoxCloneSyncService::new(channel), bearer: None, caller: None })
    }

    /// Calls a service's replicas in turn: every address of every URL.
    pub fn to_replicas(urls: &[String]) -> Result<Self> {
        let replicas = Arc::new(replicas::Replicas::new(urls)?);
        let service = tower::service_fn(move |request| replicas.clone().call(request));
        Ok(Self { inner: BoxCloneSyncService::new(service), bearer: None, caller: None })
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

fn parse(url: &str) -> Result<Uri> {
    let uri =
        url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    uri.ok_or_else(|| {
        Error::Invalid(format!("{url:?} is not of the form http://HOST:PORT or https://HOST:PORT"))
    })
}

fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// The way to `uri`, through `address` if one is given.
fn endpoint(uri: &Uri, address: Option<SocketAddr>, ca: Option<&Path>) -> Result<Endpoint> {
    let invalid = |error: tonic::transport::Error| {
        Error::Invalid(format!("cannot set up a connection to {uri}: {}", cause(&error)))
    };
    let scheme = uri.scheme_str().unwrap_or("http");
    let target =
        address.map_or(Ok(uri.clone()), |address| parse(&format!("{scheme}://{address}")))?;
    let endpoint = Endpoint::from(target)
        .user_agent(concat!("byleave/", env!("CARGO_PKG_VERSION")))
        .map_err(invalid)?
        .connect_timeout(Duration::from_secs(3))
        .http2_keep_alive_interval(Duration::from_secs(10))
        .keep_alive_timeout(Duration::from_secs(10));
    if scheme == "http" {
        return Ok(endpoint);
    }
    let tls = ClientTlsConfig::new().domain_name(host(uri));
    let tls = match ca.map(PathBuf::from).or_else(|| env::var_os("BYLEAVE_CA").map(PathBuf::from)) {
        Some(path) => {
            let pem = fs::read(&path).map_err(|error| {
                Error::Invalid(format!("cannot read {}: {error}", path.display()))
            })?;
            tls.ca_certificate(Certificate::from_pem(pem))
        }
        None => tls.with_native_roots(),
    };
    endpoint.tls_config(tls).map_err(invalid)
}

fn cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a dyn std::error::Error {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error)
}

fn unreachable(url: &str, error: &(dyn std::error::Error + 'static)) -> Status {
    Error::Unreachable(format!("cannot reach {url}: {}", cause(error))).into()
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
