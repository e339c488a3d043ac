//! Calls from one service to another: balanced, with a deadline, and retried where that is safe.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Full};
use tokio::{
    net::lookup_host,
    sync::Mutex,
    time::{Instant, timeout},
};
use tonic::{Status, body::Body, transport::Channel};
use tower::ServiceExt;

use super::{endpoint, host, parse, unreachable};
use crate::{Error, Result, error, serve, time};

const ATTEMPTS: usize = 3;
const LOOKUP_EVERY: Duration = Duration::from_secs(5);

/// How long a replica that failed is passed over.
const REST: time::Micros = time::SECOND;

/// These have two effects when they come twice without a request id.
const NOT_REPEATABLE: [&str; 2] = ["Decide", "SetPolicy"];

/// These read or delete much.
const SLOW: [&str; 6] = [
    "SummarizeDecisions",
    "ReplayPolicy",
    "ListRules",
    "ForgetDecisions",
    "ForgetGates",
    "ForgetRun",
];

pub(super) struct Replicas {
    urls: Vec<Uri>,
    known: Mutex<Known>,
    turn: AtomicUsize,
}

#[derive(Default)]
struct Known {
    by_address: BTreeMap<SocketAddr, Arc<Replica>>,
    looked_up: Option<Instant>,
}

struct Replica {
    name: String,
    channel: Channel,
    resting_until: AtomicI64,
}

impl Replicas {
    pub fn new(urls: &[String]) -> Result<Self> {
        let urls: Vec<_> = urls.iter().map(|url| parse(url)).collect::<Result<_>>()?;
        urls.iter().try_for_each(|url| endpoint(url, None, None).map(drop))?;
        Ok(Self {
            urls,
            known: Mutex::default(),
            turn: AtomicUsize::new(rand::random::<u16>().into()),
        })
    }

    pub async fn call(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, Status> {
        let (head, body) = request.into_parts();
        let (body, method) = (body.collect().await?.to_bytes(), serve::method(head.uri.path()));
        let deadline = Duration::from_secs(match method {
            // A waiter is bounded by its own timeout, and a dead peer shows by the keepalive.
            _ if serve::waits(method) => 3700,
            _ if SLOW.contains(&method) => 120,
            _ => 15,
        });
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
                    (Err(unreachable(&replica.name, &error)), !never_connected(&error))
                }
                Err(_) => (
                    Err(Error::Unreachable(format!(
                        "{} did not answer within {deadline:?}",
                        replica.name
                    ))
                    .into()),
                    true,
                ),
            };
            replica.resting_until.store(time::now() + REST, Relaxed);
            let has_others = self.known.lock().await.by_address.len() > attempt;
            if attempt == ATTEMPTS
                || !has_others
                || (may_have_run && NOT_REPEATABLE.contains(&method))
            {
                return result;
            }
        }
    }

    async fn pick(&self) -> Result<Arc<Replica>> {
        let mut known = self.known.lock().await;
        if known.by_address.is_empty()
            || known.looked_up.is_none_or(|at| at.elapsed() > LOOKUP_EVERY)
        {
            self.look_up(&mut known).await?;
        }
        let (all, now) = (known.by_address.values(), time::now());
        let in_turn = all
            .clone()
            .cycle()
            .skip(self.turn.fetch_add(1, Relaxed) % all.len().max(1))
            .take(all.len());
        let rested = in_turn.min_by_key(|replica| replica.resting_until.load(Relaxed).max(now));
        rested
            .cloned()
            .ok_or_else(|| Error::Unreachable(format!("no address is known for {:?}", self.urls)))
    }

    /// If the name server fails, the addresses of its last answer stay.
    async fn look_up(&self, known: &mut Known) -> Result<()> {
        let mut found = BTreeMap::new();
        for url in &self.urls {
            let port =
                url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 });
            let addresses = timeout(Duration::from_secs(1), lookup_host((host(url), port)))
                .await
                .ok()
                .and_then(Result::ok);
            for address in addresses.into_iter().flatten() {
                let replica = match known.by_address.get(&address) {
                    Some(replica) => replica.clone(),
                    None => Arc::new(Replica {
                        name: url.to_string(),
                        channel: endpoint(url, Some(address), None)?.connect_lazy(),
                        resting_until: AtomicI64::new(0),
                    }),
                };
                found.insert(address, replica);
            }
        }
        known.looked_up = Some(Instant::now());
        if !found.is_empty() {
            known.by_address = found;
        }
        Ok(())
    }
}

fn never_connected(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .any(|cause| cause.is::<tonic::ConnectError>())
}
