//! The person's own proxy, as `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` give it.

use std::io;

use byleave_policy::Endpoint;
use hyper::Uri;
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::{Intercept, Matcher},
};
use tokio::net::TcpStream;
use tower::ServiceExt;

/// What a connection is for.
#[derive(Clone, Copy)]
pub(super) enum Use {
    /// Bytes that pass unread, as after `CONNECT`.
    Tunnel,
    /// One plain HTTP request.
    Request,
}

/// The proxy that this machine uses to reach `endpoint`, if any.
pub(super) fn proxy_for(endpoint: &Endpoint, purpose: Use) -> Option<Intercept> {
    Matcher::from_env().intercept(&uri(endpoint, purpose).ok()?)
}

/// Connects to `proxy`, and for a tunnel has it connect to `endpoint`.
pub(super) async fn connect(
    proxy: &Intercept,
    endpoint: &Endpoint,
    purpose: Use,
) -> io::Result<TcpStream> {
    let failed = |why: String| io::Error::other(format!("your own proxy failed: {why}"));
    if proxy.uri().scheme_str() != Some("http") {
        return Err(failed("only an http:// proxy is supported".to_owned()));
    }
    let stream = match purpose {
        Use::Request => {
            let connected = HttpConnector::new().oneshot(proxy.uri().clone()).await;
            connected.map_err(|error| error.to_string())
        }
        Use::Tunnel => {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            tunnel.oneshot(uri(endpoint, purpose)?).await.map_err(|error| error.to_string())
        }
    };
    Ok(stream.map_err(failed)?.into_inner())
}

fn uri(endpoint: &Endpoint, purpose: Use) -> io::Result<Uri> {
    let scheme = match purpose {
        Use::Tunnel => "https",
        Use::Request => "http",
    };
    format!("{scheme}://{endpoint}/").parse().map_err(io::Error::other)
}
