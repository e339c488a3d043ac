//! Calls to the server: finding it, retrying, paging and supplying facts.

mod denials;
mod facts;
mod kept_connection;
pub mod local;
pub mod names;
mod pages;

use std::{
    cell::{Cell, RefCell},
    path::PathBuf,
    pin::Pin,
    rc::Rc,
    time::Duration,
};

use anyhow::{Context, anyhow};
use backon::{BackoffBuilder, ExponentialBuilder};
use byleave_domain::error::is_transient;
use byleave_proto::v1::{WaitRequest, WaitResponse};
pub use byleave_rpc::Transport;
use tokio::time::{Instant, sleep, timeout};
use tonic::{Code, Response, Status};

use byleave_state::{self as state, Home, TokenFile, file};

use kept_connection::KeptConnection;
pub use kept_connection::keeper as connection_keeper;

/// How long one wait or heartbeat is held by the server.
pub const LONG_POLL_SECONDS: u32 = 20;

/// After this long without a sign of life, the server gives up on a hook or runner.
pub const LEASE_SECONDS: u32 = 60;

const ATTEMPT: Duration = Duration::from_secs(30);
const BRIEF_RETRIES: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// How long a lost server has to come back before a waiting client starts one in its place.
const COMEBACK: Duration = Duration::from_secs(20);

/// Names an RPC for [`Client::call`], as in `rpc!(gate.get_gate)`.
#[macro_export]
macro_rules! rpc {
    ($service:ident . $method:ident) => {
        async |transport: $crate::Transport, request| transport.$service().$method(request).await
    };
}

/// One RPC, from request `Q` to response `R`.
pub trait Rpc<Q, R>: AsyncFn(Transport, Q) -> Result<Response<R>, Status> {}
impl<Q, R, F: AsyncFn(Transport, Q) -> Result<Response<R>, Status>> Rpc<Q, R> for F {}

/// One try of an RPC.
type Attempt<'a> = Pin<Box<dyn Future<Output = Result<(), Status>> + 'a>>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server refused it, or could not be reached.
    #[error("{}{}", .0.message(), advice(.0))]
    Status(Status),
    /// Something failed on this machine.
    #[error("{0:#}")]
    Local(anyhow::Error),
}

impl Error {
    /// Whether the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Status(status) if is_transient(status))
    }

    /// Whether the server has no such record.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Status(status) if status.code() == Code::NotFound)
    }

    /// Whether the server refused the token.
    pub fn is_unauthenticated(&self) -> bool {
        matches!(self, Self::Status(status) if status.code() == Code::Unauthenticated)
    }

    /// Whether the registry turned a path down.
    pub fn is_bad_path(&self) -> bool {
        matches!(self, Self::Status(status) if byleave_domain::Error::from(status.clone()).is_bad_path())
    }
}

fn advice(status: &Status) -> &'static str {
    match status.code() {
        Code::Unauthenticated => "; check BYLEAVE_TOKEN, or run `byleave login` again",
        Code::ResourceExhausted => "",
        _ if status.message().starts_with("byleave's ") => "; tell the server's admin",
        _ if is_transient(status) => "; check that the server is running, and BYLEAVE_URL if set",
        _ => "",
    }
}

enum Target {
    /// The server of the state directory, started if need be.
    Local(TokenFile),
    /// What the environment names. Without a URL it is the local server, never started.
    Named { url: Option<String>, token: String },
    /// The server that `byleave login` chose, with the token that it keeps for this kind of caller.
    Team { url: String, token: TokenFile },
    /// The server that an administrator's hook names, whatever the person has set.
    Pinned(PinnedServer),
}

/// The server of a managed install.
#[derive(Clone, clap::Args)]
pub struct PinnedServer {
    /// Use only this server, whatever the environment or a login says
    #[arg(long = "server", value_name = "URL", required = false)]
    pub url: String,
    /// The authority of its certificate, if the system does not know it
    #[arg(long, value_name = "FILE", requires = "url")]
    pub ca: Option<PathBuf>,
}

struct Link {
    home: Home,
    target: Target,
    transport: RefCell<Option<Transport>>,
    /// When this client may start a server. Unset while it has one.
    may_start_at: Cell<Option<Instant>>,
}

/// A cheaply cloned connection to the server, for use on one thread.
#[derive(Clone)]
pub struct Client {
    link: Rc<Link>,
    retries_for_ever: bool,
    kept: Option<Rc<KeptConnection>>,
}

impl Client {
    /// A client for a person's command.
    pub fn admin() -> anyhow::Result<Self> {
        Self::from_env(Home::from_env()?, TokenFile::Person)
    }

    /// A client of the server that the environment names, or else of the local one.
    pub fn from_env(home: Home, local: TokenFile) -> anyhow::Result<Self> {
        let team = home.read(file::TEAM)?;
        let target = match (state::env("BYLEAVE_URL"), state::env("BYLEAVE_TOKEN")) {
            (None, None) => {
                team.map_or(Target::Local(local), |url| Target::Team { url, token: local })
            }
            (url, Some(token)) => Target::Named { url: url.or(team), token },
            (Some(_), None) => anyhow::bail!(
                "BYLEAVE_URL is set without BYLEAVE_TOKEN; set it to a token of that server"
            ),
        };
        Ok(Self::new(home, target))
    }

    /// An agent's client: of `pinned` if there is one, or else as [`Self::from_env`] gives it.
    pub fn for_hook(home: Home, pinned: Option<&PinnedServer>) -> anyhow::Result<Self> {
        match pinned {
            Some(server) => Ok(Self::new(home, Target::Pinned(server.clone()))),
            None => Self::from_env(home, TokenFile::Agent),
        }
    }

    /// A client of the server that runs in `home` now, whatever the environment says.
    pub fn of_running(home: &Home, local: TokenFile) -> anyhow::Result<Self> {
        Ok(Self::new(home.clone(), Target::Named { url: None, token: local_token(home, local)? }))
    }

    fn new(home: Home, target: Target) -> Self {
        let may_start_at = Cell::new(Some(Instant::now()));
        let link = Link { home, target, transport: RefCell::default(), may_start_at };
        Self { link: Rc::new(link), retries_for_ever: false, kept: None }
    }

    /// The same client for work in the background, which must not undo a `shutdown`.
    pub fn never_starting(self) -> anyhow::Result<Self> {
        match self.link.target {
            Target::Local(token) => Self::of_running(self.home(), token),
            Target::Named { .. } | Target::Team { .. } | Target::Pinned(_) => Ok(self),
        }
    }

    /// The same client, reconnecting for as long as its call is awaited.
    pub fn patient(&self) -> Self {
        Self { retries_for_ever: true, ..self.clone() }
    }

    /// The state directory.
    pub fn home(&self) -> &Home {
        &self.link.home
    }

    /// The token that it was given, unless it uses a local one.
    pub fn given_token(&self) -> Option<&str> {
        match &self.link.target {
            Target::Local(_) | Target::Team { .. } | Target::Pinned(_) => None,
            Target::Named { token, .. } => Some(token),
        }
    }

    /// The server that it was given, unless it uses the local one.
    pub fn given_url(&self) -> Option<&str> {
        match &self.link.target {
            Target::Local(_) => None,
            Target::Named { url, .. } => url.as_deref(),
            Target::Team { url, .. } | Target::Pinned(PinnedServer { url, .. }) => Some(url),
        }
    }

    /// Sends `request`, and the same again after a lost connection.
    pub async fn call<Q: Clone, R>(&self, rpc: impl Rpc<Q, R>, request: Q) -> Result<R, Error> {
        self.send(&rpc, &request).await
    }

    /// Returns when a gate has its outcome, however often the server goes away meanwhile.
    pub async fn wait(&self, gate_id: &str, host: &str) -> Result<WaitResponse, Error> {
        let request = WaitRequest {
            gate_id: gate_id.into(),
            timeout_seconds: LONG_POLL_SECONDS,
            host: host.into(),
        };
        loop {
            let response = self.patient().send(&rpc!(gateway.wait), &request).await?;
            if response.outcome.is_some() {
                return Ok(response);
            }
            // A server that is shutting down returns early.
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn send<Q: Clone, R>(&self, rpc: &impl Rpc<Q, R>, request: &Q) -> Result<R, Error> {
        let reply = Cell::new(None);
        self.retry(&|transport| {
            Box::pin(async {
                reply.set(Some(rpc(transport, request.clone()).await?.into_inner()));
                Ok(())
            })
        })
        .await?;
        reply.take().ok_or_else(|| Error::Local(anyhow!("the call ended without a reply")))
    }

    /// Not generic, so that it is compiled once and not for each of a hundred call sites.
    async fn retry<'a>(&self, call: &dyn Fn(Transport) -> Attempt<'a>) -> Result<(), Error> {
        if let Some(kept) = &self.kept
            && kept.attempt(call).await
        {
            return Ok(());
        }
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(RETRY_PAUSE / 4)
            .with_max_delay(RETRY_PAUSE * 2)
            .with_jitter()
            .without_max_times()
            .build();
        let mut first_failure = None;
        loop {
            let attempt = timeout(ATTEMPT, self.attempt(call)).await;
            let hung = attempt.is_err();
            let error = match attempt {
                Ok(Ok(())) => return Ok(()),
                Ok(Err(Error::Status(status))) if !is_transient(&status) => {
                    return Err(Error::Status(status));
                }
                Ok(Err(error @ Error::Local(_))) if !self.retries_for_ever => return Err(error),
                Ok(Err(error)) => error,
                Err(_) => Error::Status(Status::unavailable("the server does not answer")),
            };
            self.link.transport.take();
            self.link.may_start_at.update(|at| at.or(Some(Instant::now() + COMEBACK)));
            let failing_for = first_failure.get_or_insert_with(Instant::now).elapsed();
            if !self.retries_for_ever && (hung || failing_for >= BRIEF_RETRIES) {
                return Err(error);
            }
            sleep(pauses.next().unwrap_or(RETRY_PAUSE)).await;
        }
    }

    async fn attempt<'a>(&self, call: &dyn Fn(Transport) -> Attempt<'a>) -> Result<(), Error> {
        let known = self.link.transport.borrow().clone();
        let transport = match known {
            Some(transport) => transport,
            None => self.connect().await.map_err(Error::Local)?.ok_or_else(|| {
                Error::Status(Status::unavailable(
                    "no local server answers (`byleave serve` starts one)",
                ))
            })?,
        };
        call(transport.clone()).await.map_err(Error::Status)?;
        self.link.transport.replace(Some(transport));
        self.link.may_start_at.set(None);
        Ok(())
    }

    /// Reads the address anew each time, since a restart may change the port.
    async fn connect(&self) -> anyhow::Result<Option<Transport>> {
        let Link { home, target, may_start_at, .. } = &*self.link;
        let url = match target {
            Target::Named { url: Some(url), .. }
            | Target::Team { url, .. }
            | Target::Pinned(PinnedServer { url, .. }) => Some(url.trim().to_owned()),
            Target::Local(_) if may_start_at.get().is_some_and(|at| at <= Instant::now()) => {
                // A server that fails to start is not tried again at once.
                Some(local::find_or_start(home).await.inspect_err(|_| may_start_at.set(None))?)
            }
            _ => local::find(home).await?,
        };
        let Some(url) = url else { return Ok(None) };
        let (token, ca) = (self.token()?, self.authority(&url)?);
        let transport = Transport::connect_trusting(&url, ca.as_deref())
            .context("the server's URL is wrong")?;
        Ok(Some(transport.with_bearer(&token)?))
    }

    fn token(&self) -> anyhow::Result<String> {
        let home = self.home();
        match &self.link.target {
            Target::Local(local) => local_token(home, *local),
            Target::Named { token, .. } => Ok(token.clone()),
            Target::Team { token, .. } => home
                .read(token.team_file())?
                .context("a token is missing; run `byleave login` again"),
            Target::Pinned(server) => server.token(home),
        }
    }

    /// The certificate authority that was pinned or saved for the server at `url`.
    fn authority(&self, url: &str) -> anyhow::Result<Option<PathBuf>> {
        if let Target::Pinned(server) = &self.link.target {
            return Ok(server.ca.clone());
        }
        let is_team = url.starts_with("https:")
            && self.home().read(file::TEAM)?.is_some_and(|team| team == url.trim_end_matches('/'));
        Ok(Some(self.home().path(file::TEAM_CA)).filter(|ca| is_team && ca.exists()))
    }
}

impl PinnedServer {
    /// Its flags on a hook's command line.
    pub fn flags(&self) -> Vec<String> {
        let ca = self.ca.iter().flat_map(|ca| ["--ca".into(), ca.to_string_lossy().into_owned()]);
        ["--server".into(), self.url.clone()].into_iter().chain(ca).collect()
    }

    fn token(&self, home: &Home) -> anyhow::Result<String> {
        let url = self.url.trim_end_matches('/');
        // A token that was meant for another server is not sent to this one.
        let is_this = |other: String| other.trim().trim_end_matches('/') == url;
        let token = match state::env("BYLEAVE_TOKEN")
            .filter(|_| state::env("BYLEAVE_URL").is_none_or(is_this))
        {
            None if home.read(file::TEAM)?.is_some_and(is_this) => {
                home.read(TokenFile::Agent.team_file())?
            }
            token => token,
        };
        token
            .with_context(|| format!("this machine is managed by {url}; run `byleave login {url}`"))
    }
}

/// A token that the local server left in the state directory.
pub fn local_token(home: &Home, token: TokenFile) -> anyhow::Result<String> {
    home.read(token.file())?.ok_or_else(|| {
        let path = home.path(token.file());
        anyhow!("{} is missing; restart the server to get a new one", path.display())
    })
}
