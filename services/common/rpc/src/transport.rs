//! What a generated client sits on: a service in this process, or one across the network.

mod replicas;
mod shortcut;

use std::{
    any::Any,
    convert::Infallible,
    env, fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::TryFutureExt;
use http::{HeaderValue, Uri, header::AUTHORIZATION};
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::Matcher,
};
use tonic::{
    Status,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tower::{Service, ServiceExt};

use byleave_proto::authorizer::v1::authorizer_service_client::AuthorizerServiceClient;
use byleave_proto::v1::{
    gate_service_client::GateServiceClient, gateway_service_client::GatewayServiceClient,
    permission_service_client::PermissionServiceClient,
    registry_service_client::RegistryServiceClient, session_service_client::SessionServiceClient,
};

use crate::{
    Handler,
    handler::{Call, Request, Response},
};
use byleave_domain::{CallerHeader, Error, Result, error, limits};
use byleave_telemetry as telemetry;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// A cheaply cloned connection to one service.
#[derive(Clone)]
pub struct Transport {
    inner: Handler,
    bearer: Option<HeaderValue>,
    caller: Option<CallerHeader>,
    shortcut: Option<Arc<dyn Any + Send + Sync>>,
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
    /// Calls `service` directly, with no socket between.
    pub fn in_process(service: Handler) -> Self {
        Self { inner: service, bearer: None, caller: None, shortcut: None }
    }

    /// Calls the server at `url`. It connects on first use, and again after a lost connection.
    pub fn connect(url: &str) -> Result<Self> {
        Self::connect_trusting(url, None)
    }

    /// The same, with the certificate authority in `ca` in place of those of `BYLEAVE_CA` or the system.
    pub fn connect_trusting(url: &str, ca: Option<&Path>) -> Result<Self> {
        Ok(Self::over(proxied_channel(&endpoint(&parse(url)?, None, ca)?), url))
    }

    /// Connects to a Unix socket now.
    pub async fn connect_unix(socket: &Path) -> Result<Self> {
        let url = format!("unix://{}", socket.display());
        let channel = async { Endpoint::from_shared(url.clone())?.connect().await };
        Ok(Self::over(channel.await.map_err(|error| unreachable(&url, &error))?, &url))
    }

    fn over(channel: Channel, url: &str) -> Self {
        let url = Arc::<str>::from(url);
        Self::in_process(Handler::new(move |request| {
            let (call, url) = (channel.clone().oneshot(request), url.clone());
            call.unwrap_or_else(move |error| unreachable(&url, &error).into_http())
        }))
    }

    /// Calls the replicas of the service `name` in turn: every address of every URL.
    pub fn to_replicas(name: &'static str, urls: &[String]) -> Result<Self> {
        let replicas = Arc::new(replicas::Replicas::new(name, urls)?);
        let inner = Handler::new(move |request| {
            replicas.clone().call(request).unwrap_or_else(Status::into_http)
        });
        Ok(Self::in_process(inner))
    }

    /// Sends `token` with every call.
    pub fn with_bearer(self, token: &str) -> Result<Self> {
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| Error::Invalid("the token has characters that no token has".into()))?;
        bearer.set_sensitive(true);
        Ok(Self { bearer: Some(bearer), ..self })
    }

    /// The same transport, naming `caller` to the service.
    pub fn acting_for(&self, caller: impl Into<CallerHeader>) -> Self {
        Self { caller: Some(caller.into()), ..self.clone() }
    }

    /// A handler that passes each request on through it.
    pub fn into_handler(self) -> Handler {
        Handler::routing(move |request| self.start(request))
    }

    /// Starts a call with a request that is already encoded.
    pub fn start(&self, mut request: Request) -> Call {
        let headers = request.headers_mut();
        if let Some(bearer) = &self.bearer {
            headers.insert(AUTHORIZATION, bearer.clone());
        }
        if let Some(caller) = &self.caller {
            caller.clone().write(headers);
        }
        telemetry::inject(headers);
        self.inner.start(request)
    }

    /// Whether the server answers at all. Behind a proxy that passes no health check, a refusal counts.
    pub async fn is_reachable(&self) -> bool {
        let checked = HealthClient::new(self.clone()).check(HealthCheckRequest::default()).await;
        !checked.is_err_and(|status| error::is_transient(&status))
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

/// The endpoint of `uri`, through `address` if one is given.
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
        // This bounds the TLS handshake as well.
        .connect_timeout(2 * CONNECT_TIMEOUT)
        .http2_keep_alive_interval(Duration::from_secs(10))
        .keep_alive_timeout(Duration::from_secs(10));
    if scheme == "http" {
        return Ok(endpoint);
    }
    let ca = ca.map(PathBuf::from).or_else(|| env::var_os("BYLEAVE_CA").map(PathBuf::from));
    endpoint.tls_config(trusting(ca.as_deref())?.domain_name(host(uri))).map_err(invalid)
}

/// TLS that trusts the certificate authority in the file `ca`, or else the system's.
pub(crate) fn trusting(ca: Option<&Path>) -> Result<ClientTlsConfig> {
    let Some(path) = ca else { return Ok(ClientTlsConfig::new().with_native_roots()) };
    let pem = fs::read(path)
        .map_err(|error| Error::Invalid(format!("cannot read {}: {error}", path.display())))?;
    Ok(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)))
}

/// It connects on first use.
fn channel(endpoint: &Endpoint) -> Channel {
    endpoint.connect_with_connector_lazy(tcp())
}

/// The same, through the proxy that `HTTPS_PROXY` and `NO_PROXY` name for an https endpoint.
fn proxied_channel(endpoint: &Endpoint) -> Channel {
    let uri = Some(endpoint.uri()).filter(|uri| uri.scheme_str() == Some("https"));
    let Some(proxy) = uri.and_then(|uri| Matcher::from_env().intercept(uri)) else {
        return channel(endpoint);
    };
    let tunnel = Tunnel::new(proxy.uri().clone(), tcp());
    let tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
    endpoint.connect_with_connector_lazy(tunnel)
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // Only this timeout tells a caller that nothing was sent, so that it may try elsewhere.
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp
}

fn cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a dyn std::error::Error {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error)
}

fn unreachable(url: &str, error: &(dyn std::error::Error + 'static)) -> Status {
    Error::Unreachable(format!("cannot reach {url}: {}", cause(error))).into()
}

impl Service<Request> for Transport {
    type Response = Response;
    type Error = Infallible;
    type Future = Call;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Call {
        self.start(request)
    }
}
