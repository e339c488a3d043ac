//! Calls from one service to another: balanced, with a deadline, and retried where that is safe.
//!
//! tonic's balancer cannot keep a retry off the replica that just failed, hence this one.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Full};
use tokio::{net::lookup_host, sync::watch, time::timeout};
use tonic::{Status, body::Body, transport::Channel};
use tower::ServiceExt;

use super::{endpoint, host, parse};
use crate::{
    methods::{self, Method},
    serve,
};
use byleave_domain::{Error, Result, error, time};
use byleave_proto::v1::RpcKind;

const ATTEMPTS: usize = 3;
const LOOKUP_EVERY: time::Micros = 5 * time::SECOND;
const STALE: time::Micros = 30 * time::SECOND;

/// How long a replica that failed is avoided.
const COOLDOWN: time::Micros = time::SECOND;

pub(super) struct Replicas {
    /// Errors name it and not its addresses, which mean nothing outside the deployment.
    service: &'static str,
    urls: Vec<Uri>,
    known: watch::Sender<Known>,
    /// When the addresses were last looked up.
    looked_up: AtomicI64,
    turn: AtomicUsize,
}

/// By the index of their URL, and their address.
type Known = BTreeMap<(usize, SocketAddr), Arc<Replica>>;

struct Replica {
    name: String,
    channel: Channel,
    avoided_until: AtomicI64,
}

impl Replicas {
    pub fn new(service: &'static str, urls: &[String]) -> Result<Self> {
        let urls: Vec<_> = urls.iter().map(|url| parse(url)).collect::<Result<_>>()?;
        urls.iter().try_for_each(|url| endpoint(url, None, None).map(drop))?;
        Ok(Self {
            service,
            urls,
            known: watch::Sender::default(),
            looked_up: AtomicI64::new(0),
            turn: AtomicUsize::new(rand::random::<u16>().into()),
        })
    }

    pub async fn call(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, Status> {
        let (head, body) = request.into_parts();
        let (body, method) = (body.collect().await?.to_bytes(), methods::find(head.uri.path()));
        let deadline = Duration::from_secs(match method {
            // A waiter is bounded by its own timeout, and a dead peer shows by the keepalive.
            Some(Method { kind: RpcKind::Wait, .. }) => 3700,
            Some(Method { is_slow: true, .. }) => 120,
            _ if serve::is_public(head.uri.path()) => 1,
            _ => 15,
        });
        let is_repeatable = method.is_none_or(|method| method.is_repeatable);
        let mut attempt = 0;
        loop {
            attempt += 1;
            let replica = self.pick().await?;
            let call = replica
                .channel
                .clone()
                .oneshot(Request::from_parts(head.clone(), Body::new(Full::new(body.clone()))));
            let (result, may_have_run) = match timeout(deadline, call).await {
                Ok(Ok(reply)) => match Status::from_header_map(reply.headers())
                    .filter(error::is_transient)
                {
                    Some(status) => (Ok(reply), status.code() != tonic::Code::ResourceExhausted),
                    None => return Ok(reply),
                },
                Ok(Err(error)) => {
                    tracing::debug!(peer = replica.name, cause = %super::cause(&error), "a call failed");
                    (Err(self.unreachable().into()), !never_connected(&error))
                }
                Err(_) => {
                    tracing::debug!(peer = replica.name, ?deadline, "a call got no answer");
                    (Err(self.unreachable().into()), true)
                }
            };
            replica.avoided_until.store(time::now() + COOLDOWN, Relaxed);
            let has_others = self.known.borrow().len() > attempt;
            if attempt == ATTEMPTS || !has_others || (may_have_run && !is_repeatable) {
                return result;
            }
        }
    }

    async fn pick(self: &Arc<Self>) -> Result<Arc<Replica>> {
        let now = time::now();
        let age = self.looked_up.load(Relaxed).abs_diff(now);
        if self.known.borrow().is_empty() || age > LOOKUP_EVERY.unsigned_abs() {
            self.looked_up.store(now, Relaxed);
            let lookup = tokio::spawn(self.clone().look_up());
            // A slow name server holds up a call only when the addresses are too old to try.
            if self.known.borrow().is_empty() || age > STALE.unsigned_abs() {
                let _ = lookup.await;
            }
        }
        let known = self.known.borrow();
        let all = known.values();
        let in_turn = all
            .clone()
            .cycle()
            .skip(self.turn.fetch_add(1, Relaxed) % all.len().max(1))
            .take(all.len());
        let best = in_turn.min_by_key(|replica| replica.avoided_until.load(Relaxed).max(now));
        best.cloned().ok_or_else(|| self.unreachable())
    }

    fn unreachable(&self) -> Error {
        Error::Unreachable(format!("byleave's {} service does not answer", self.service))
    }

    /// If the name server fails, the addresses of its last answer stay.
    async fn look_up(self: Arc<Self>) {
        for (index, url) in self.urls.iter().enumerate() {
            let port =
                url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 });
            let Ok(Ok(found)) =
                timeout(Duration::from_secs(1), lookup_host((host(url), port))).await
            else {
                continue;
            };
            let found = Vec::from_iter(found);
            self.known.send_modify(|known| {
                known.retain(|(of, address), _| *of != index || found.contains(address));
                for address in found {
                    if let Entry::Vacant(place) = known.entry((index, address))
                        && let Ok(endpoint) = endpoint(url, Some(address), None)
                    {
                        let (name, channel) = (url.to_string(), super::channel(&endpoint));
                        place.insert(Arc::new(Replica { name, channel, avoided_until: 0.into() }));
                    }
                }
            });
        }
    }
}

fn never_connected(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .any(|cause| cause.is::<tonic::ConnectError>())
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpSocket, TcpStream};

    use super::*;

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_replica_that_never_accepts_was_sent_nothing() {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let deaf = socket.listen(0).unwrap();
        let address = deaf.local_addr().unwrap();
        // With its queue full, Linux ignores whoever else connects.
        let _queued = TcpStream::connect(address).await.unwrap();
        tokio::time::pause();
        let url = parse(&format!("http://{address}")).unwrap();
        let channel = super::super::channel(&endpoint(&url, None, None).unwrap());
        let error = channel.oneshot(Request::new(Body::empty())).await.unwrap_err();
        assert!(never_connected(&error), "{error:?}");
    }
}
