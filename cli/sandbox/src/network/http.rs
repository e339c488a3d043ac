//! The proxy's protocol: `CONNECT` tunnels, and plain HTTP requests. TLS passes unread.

use std::rc::Rc;

use byleave_policy::Endpoint;
use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::{
    Method, Request, Response, StatusCode, Uri,
    body::Incoming,
    client,
    header::{CONTENT_TYPE, HOST, HeaderValue, PROXY_AUTHORIZATION},
    server,
    service::service_fn,
    upgrade,
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::OwnedSemaphorePermit,
    task::spawn_local,
};

use super::{
    accept,
    connect::{Connector, Failure, Link, without_delay},
    upstream::Use,
};

type Reply = Response<Either<Incoming, Full<Bytes>>>;

/// One client's connection to the proxy.
struct Session {
    connector: Rc<Connector>,
    _permit: Option<OwnedSemaphorePermit>,
}

/// Serves the proxy for ever.
pub(super) async fn serve(listener: TcpListener, connector: &Rc<Connector>) {
    let serve =
        |stream, _permit| Rc::new(Session { connector: connector.clone(), _permit }).serve(stream);
    accept::each(async || listener.accept().await, &connector.connections, serve).await;
}

impl Session {
    async fn serve(self: Rc<Self>, stream: TcpStream) {
        let service = service_fn(move |request| self.clone().reply(request));
        let mut builder = server::conn::http1::Builder::new();
        builder.preserve_header_case(true).auto_date_header(false);
        let stream = TokioIo::new(without_delay(stream));
        let _ = builder.serve_connection(stream, service).with_upgrades().await;
    }

    /// An error drops the connection, which is what a client that polls for a server expects.
    async fn reply(self: Rc<Self>, request: Request<Incoming>) -> Result<Reply, Failure> {
        let Some((endpoint, purpose)) = target(&request) else {
            let usage = "the sandbox's proxy takes CONNECT HOST:PORT, or a whole http:// URL";
            return Ok(text(StatusCode::BAD_REQUEST, usage));
        };
        let replied = match (self.connector.connect(&endpoint, purpose).await, purpose) {
            (Ok(link), Use::Tunnel) => Ok(self.tunnel(request, link)),
            (Ok(link), Use::Request) => {
                self.forward(request, link).await.map_err(|error| match error {
                    _ if endpoint.is_loopback() => Failure::NothingListens,
                    error => Failure::Unreachable(endpoint, error.to_string()),
                })
            }
            (Err(failure), _) => Err(failure),
        };
        replied.or_else(|failure| match failure {
            Failure::Refused(..) => Ok(text(StatusCode::FORBIDDEN, &failure.to_string())),
            Failure::Unreachable(..) => Ok(text(StatusCode::BAD_GATEWAY, &failure.to_string())),
            Failure::NothingListens => Err(failure),
        })
    }

    fn tunnel(self: Rc<Self>, request: Request<Incoming>, link: Link) -> Reply {
        spawn_local(async move {
            if let Ok(client) = upgrade::on(request).await {
                let _ =
                    copy_bidirectional(&mut TokioIo::new(client), &mut link.into_stream()).await;
            }
            drop(self);
        });
        Response::new(Either::Right(Full::default()))
    }

    /// Each request gets a connection of its own, since the next may be for another host.
    async fn forward(
        self: Rc<Self>,
        mut request: Request<Incoming>,
        link: Link,
    ) -> hyper::Result<Reply> {
        address(&mut request, &link);
        let client = upgrade::on(&mut request);
        let mut builder = client::conn::http1::Builder::new();
        builder.preserve_header_case(true);
        let (mut sender, connection) = builder.handshake(TokioIo::new(link.into_stream())).await?;
        spawn_local(connection.with_upgrades());
        let mut response = sender.send_request(request).await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let server = upgrade::on(&mut response);
            spawn_local(async move {
                if let Ok((client, server)) = tokio::try_join!(client, server) {
                    let _ =
                        copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server))
                            .await;
                }
                drop(self);
            });
        }
        Ok(response.map(Either::Left))
    }
}

fn target(request: &Request<Incoming>) -> Option<(Endpoint, Use)> {
    let uri = request.uri();
    let (port, purpose) = match uri.scheme_str() {
        None if request.method() == Method::CONNECT => (uri.port_u16()?, Use::Tunnel),
        Some("http") if request.method() != Method::CONNECT => {
            (uri.port_u16().unwrap_or(80), Use::Request)
        }
        _ => return None,
    };
    Some((Endpoint::new(uri.host()?, port)?, purpose))
}

/// Rewrites a request to a proxy as one for the other end of `link`.
fn address(request: &mut Request<Incoming>, link: &Link) {
    let uri = request.uri().clone();
    let headers = request.headers_mut();
    headers.remove("proxy-connection");
    headers.remove(PROXY_AUTHORIZATION);
    // A remote server may serve many sites, and must serve the one that was decided.
    if !(matches!(link, Link::Local(_)) && headers.contains_key(HOST)) {
        let host = uri.authority().and_then(|it| it.as_str().rsplit('@').next());
        headers.remove(HOST);
        headers.extend(host.and_then(|host| Some((HOST, HeaderValue::from_str(host).ok()?))));
    }
    if let Link::Proxy(_, proxy) = link {
        headers.extend(proxy.basic_auth().map(|it| (PROXY_AUTHORIZATION, it.clone())));
    } else {
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        *request.uri_mut() = format!("{}{query}", uri.path()).parse::<Uri>().unwrap_or_default();
    }
}

fn text(status: StatusCode, message: &str) -> Reply {
    let mut reply = Response::new(Either::Right(Full::from(format!("byleave: {message}\n"))));
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}
