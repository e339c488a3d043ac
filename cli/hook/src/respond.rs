//! Reads one event, and prints exactly one reply in time, whatever goes wrong.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    process,
    sync::{
        Arc, Once, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use byleave_domain::{limits::MESSAGE_BYTES, time};
use byleave_hosts::{EventKind, Host, HostEvent, Reply};
use byleave_proto::v1::ReportDenialRequest;
use rustix::{
    buffer::spare_capacity,
    event::{PollFd, PollFlags, Timespec, poll},
    io::retry_on_intr,
};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::FIRST_CONTACT_TIMEOUT;
use byleave_output as output;
use byleave_process::{on_this_thread, signals::Stop};

/// The time to withdraw an ask, after the deadline or a signal.
const GRACE: Duration = Duration::from_secs(3);

/// Above the message limit, so that the kind of an oversized event can still be read.
const READ_BYTES: usize = 4 * MESSAGE_BYTES;

const POLL_TIME: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// A payload, what the host's adapter has restated it as, and what that says.
type Received = (Vec<u8>, Option<Vec<u8>>, HostEvent);

/// An event that needs a reply.
pub struct Event {
    /// What is sent to the server.
    pub payload: Vec<u8>,
    /// What the payload says.
    pub decoded: HostEvent,
    /// Whether a tool runs unless the reply denies it.
    pub is_tool_call: bool,
    /// Cancelled by SIGINT or SIGTERM.
    pub stop: CancellationToken,
}

/// Prints the one reply, from the main thread or the watchdog.
struct Replier {
    host: &'static dyn Host,
    is_runners: bool,
    /// Until the payload says otherwise, a tool may be about to run.
    is_tool_call: AtomicBool,
    replied: Once,
    /// The event, once it has been read.
    event: OnceLock<HostEvent>,
}

impl Replier {
    /// Prints `reply`, or for a failure the safe one. Returns the reason if that is a denial.
    fn print(&self, reply: Result<String>) -> Option<String> {
        let mut denied = None;
        self.replied.call_once(|| {
            output::say(&reply.unwrap_or_else(|error| {
                output::complain(&format!("{error:#}"));
                self.host.encode(&match self.is_tool_call.load(Ordering::SeqCst) {
                    true => Reply::Deny {
                        reason: denied
                            .insert(format!("byleave denied this call: {error:#}"))
                            .clone(),
                    },
                    false => Reply::Nothing,
                })
            }));
        });
        denied
    }

    fn decode(&self, payload: Vec<u8>) -> Result<Received> {
        let may_restate = self.is_runners && payload.len() <= MESSAGE_BYTES;
        let restated = may_restate.then(|| self.host.restate(&payload)).flatten();
        let decoded = match payload.len() {
            ..=MESSAGE_BYTES => HostEvent::read(self.host, restated.as_ref().unwrap_or(&payload))
                .map_err(anyhow::Error::from),
            _ => Err(anyhow!(
                "the event is over the limit on a message, which is 16 MiB ({MESSAGE_BYTES} bytes)"
            )),
        };
        let is_tool_call = match &decoded {
            Ok(event) => matches!(event.kind, EventKind::ToolCall(_)),
            Err(_) => HostEvent::may_be_tool_call(self.host, &payload),
        };
        self.is_tool_call.store(is_tool_call, Ordering::SeqCst);
        let decoded = decoded?;
        self.event.get_or_init(|| decoded.clone());
        Ok((payload, restated, decoded))
    }
}

/// Reads the event, and prints the reply from `handle`, or a safe one if that fails. Returns the
/// denial to log if the safe reply denied a tool call.
pub fn respond(
    host: &'static dyn Host,
    is_runners: bool,
    deadline: Instant,
    handle: impl AsyncFnOnce(Event) -> Result<String>,
) -> Option<ReportDenialRequest> {
    let replier = Arc::new(Replier {
        host,
        is_runners,
        is_tool_call: true.into(),
        replied: Once::new(),
        event: OnceLock::new(),
    });
    let work = async {
        let (mut signals, stop) = (Stop::listen()?, CancellationToken::new());
        let handled = async {
            spawn_watchdog(replier.clone(), deadline)?;
            let read =
                timeout_at(deadline.min(Instant::now() + FIRST_CONTACT_TIMEOUT), read_input());
            let (payload, restated, decoded) =
                replier.decode(read.await.ok().context("no event came")??)?;
            if decoded.kind == EventKind::Other {
                return Ok(host.encode(&Reply::Nothing));
            }
            let is_tool_call = matches!(decoded.kind, EventKind::ToolCall(_));
            let event = |payload| Event { payload, decoded, is_tool_call, stop: stop.clone() };
            Ok(match restated {
                Some(restated) => host.answer_restated(handle(event(restated)).await?),
                None => host.complete(&payload, handle(event(payload.clone())).await?),
            })
        };
        let stopped = async {
            signals.requested().await;
            stop.cancel();
            sleep(GRACE).await;
        };
        tokio::select! {
            reply = handled => reply,
            () = stopped => bail!("the host stopped waiting"),
        }
    };
    let reply = catch_unwind(AssertUnwindSafe(|| on_this_thread(work)));
    let reason = replier.print(reply.unwrap_or_else(|_| Err(anyhow!("its hook crashed"))))?;
    let event = replier.event.get();
    Some(ReportDenialRequest {
        host: host.name().into(),
        host_session_id: event.map(|event| event.host_session_id.clone()).unwrap_or_default(),
        call: event.and_then(|event| match &event.kind {
            EventKind::ToolCall(call) => Some(call.clone()),
            _ => None,
        }),
        reason,
        denied_at: Some(time::timestamp(time::now())),
        ..Default::default()
    })
}

/// Reads standard input on this thread, since waking another takes longer than the read.
async fn read_input() -> io::Result<Vec<u8>> {
    let (input, mut payload, mut chunk) = (io::stdin(), Vec::new(), Vec::with_capacity(64 << 10));
    loop {
        let is_ready = poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&POLL_TIME));
        if is_ready.is_ok_and(|count| count > 0) {
            if retry_on_intr(|| rustix::io::read(&input, spare_capacity(&mut chunk)))? == 0 {
                return Ok(payload);
            }
            // The rest is read too: a host that cannot finish writing may never read the reply.
            if payload.len() < READ_BYTES {
                payload.extend_from_slice(&chunk);
            }
            chunk.clear();
        }
        // Lets a signal or a timeout end the wait.
        tokio::task::yield_now().await;
    }
}

/// Ends the process should the main thread be stuck in a system call, as on a disk that hangs.
fn spawn_watchdog(replier: Arc<Replier>, deadline: Instant) -> io::Result<()> {
    let watch = move || {
        thread::sleep((deadline + GRACE).saturating_duration_since(Instant::now()));
        replier.print(Err(anyhow!("its hook is stuck; check the disk of its state directory")));
        process::exit(0);
    };
    thread::Builder::new().spawn(watch).map(drop)
}
