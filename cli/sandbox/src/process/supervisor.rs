//! The process outside a sandbox that starts it, serves it and cleans up after it.

use std::{
    fs::{self, File},
    io::{self, PipeReader, Read, Write},
    os::fd::{AsFd, AsRawFd, OwnedFd},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    rc::Rc,
    thread,
};

use byleave_client::Client;
use byleave_process::signals::Stop;
use byleave_state::Home;
use command_fds::CommandFdExt;
use prost::Message;
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use tokio::sync::oneshot;

use super::{
    attend::{Attendant, Interruption, Sandbox, make_job_marker},
    channel::Channel,
    messages::{Ended, Job, Outcome, Ready, Start},
    relay::Output,
};
use crate::{
    error::{Error, Result, Step},
    launch::{Exit, Launch},
    network::{self, Network},
    note::{self, Failure},
    probe,
    rules::Rules,
    store::Store,
    sweep::Sweeper,
    ticket::Ticket,
    view::{
        INIT, View,
        arguments::Arguments,
        caches::Caches,
        layout::{Layout, Mount},
    },
};

pub fn run() -> Result<Exit> {
    // A host kills a slow command's process tree or group, and this must then be left to sweep.
    nix::unistd::daemon(true, true).step("detach the supervisor")?;
    let front = Channel::from_stdin().step("read the job")?;
    let (job, files) = front.receive::<Job>().step("read the job")?;
    if let Err(error) = supervise(&front, &job, files) {
        let _ = front.send(&Outcome::Err(error.to_string()), &[]);
    }
    Ok(Exit::Code(0))
}

fn supervise(front: &Channel, job: &Job, files: Vec<OwnedFd>) -> Result<()> {
    let malformed = || Error::Start("the supervisor's job is malformed".into());
    let [stdin, stdout, stderr, copy] = files.try_into().map_err(|_| malformed())?;
    let mut bytes = Vec::new();
    File::from(copy).read_to_end(&mut bytes).step("read the job")?;
    let mut ticket = Ticket::decode(bytes.as_slice()).map_err(|_| malformed())?;
    let host =
        job.host.and_then(Pid::from_raw).and_then(|it| pidfd_open(it, PidfdFlags::empty()).ok());

    let rules = Rules::compile(ticket.rules()?)?;
    let open_secrets = ticket.enforcement.open_secrets.clone();
    let files = rules.files(&open_secrets);
    let store = Store::open(ticket.state_dir.as_ref());
    let (network, helper) = open_network(&ticket, &rules)?.unzip();
    let mut leftovers = Leftovers::making(&job.launch);
    let (view, sandbox) = loop {
        let mut view = View::plan(&ticket, &job.launch, &files, &store)?;
        if let Ok(terminal) = fs::read_link(format!("/proc/self/fd/{}", stdin.as_raw_fd()))
            && terminal.starts_with("/dev/pts")
        {
            view.layout.set("/dev/tty", Mount::Device(terminal));
        }
        match start_bubblewrap(&ticket, &view.layout, network.is_some(), &mut leftovers) {
            Ok(sandbox) => break (view, sandbox),
            // A cache may be on a file system that no overlay can cover.
            Err(_) if view.caches.uses_overlays() => ticket.bubblewrap.overlays = false,
            Err(error) => {
                // The next hook then tries for itself, and asks if there is no sandbox.
                let _ = fs::remove_file(Path::new(&ticket.state_dir).join(probe::CACHE));
                return Err(error);
            }
        }
    };
    let View { layout, mut variables, cwd, temp, mut caches, survey } = view;
    let sweeper = Sweeper::new(survey, &layout, &store);
    let events = sweeper.watch();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.step("start the supervisor")?;
    let mut stop = runtime.block_on(async { Stop::listen() }).step("catch signals")?;
    let (stopped, mut stopper) = io::pipe().step("catch signals")?;

    let (output, [stdout, stderr]) = Output::start(stdout, stderr).step("pass output on")?;
    let proxy = network.iter().flat_map(|_| network::variables());
    variables.kept.extend(proxy.map(|(name, value)| (name.into(), value.into())));
    let start = Start {
        program: job.launch.program.clone(),
        args: job.launch.args.clone(),
        variables: variables.kept.into_iter().collect(),
        cwd,
        links: std::mem::take(&mut caches.links),
    };
    let passed = Vec::from_iter([stdin, stdout, stderr].into_iter().chain(helper));
    let lent = Vec::from_iter(passed.iter().map(AsFd::as_fd));
    sandbox.init.iter().try_for_each(|init| init.send(&start, &lent)).step("start the command")?;
    drop(passed);

    let failure = Failure {
        command: &ticket.command,
        output: None,
        layout: &layout,
        hidden_variables: &variables.hidden,
        has_own_network: network.is_some(),
    };
    let attendant = Attendant::new(sandbox, sweeper, events);
    let running = Running { attendant, output, caches, leftovers, temp, host, stopped };
    let (finished, has_finished) = oneshot::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || running.see_through(front, failure, finished));
        let stopping = async {
            stop.requested().await;
            let _ = stopper.write_all(b"\n");
            std::future::pending().await
        };
        let end = async {
            tokio::select! {
                _ = has_finished => {}
                () = stopping => {}
            }
        };
        match network {
            Some(network) => runtime.block_on(network.serve_until(end)),
            None => runtime.block_on(end),
        }
    });
    runtime.shutdown_background();
    store.prune();
    Ok(())
}

fn open_network(ticket: &Ticket, rules: &Rules) -> Result<Option<(Network, OwnedFd)>> {
    let client = Home::open(ticket.state_dir.as_ref())
        .and_then(|home| Client::for_hook(home, ticket.pinned().as_ref()))
        .map_err(|error| Error::Start(format!("{error:#}")))?;
    let cwd = std::env::current_dir().step("find the command's directory")?;
    let setup = network::Setup {
        policy: Rc::clone(rules.policy()),
        inherited: rules.inherited().iter().map(|(_, policy)| Rc::clone(policy)).collect(),
        rules: ticket.rules()?.clone(),
        command: ticket.command.clone(),
        cwd: cwd.to_string_lossy().into_owned(),
        client,
    };
    Network::new(setup).step("start the sandbox's network")
}

/// Returns once the mounts are made. Only the main thread may call it, since the sandbox ends
/// with the thread that started it.
fn start_bubblewrap(
    ticket: &Ticket,
    layout: &Layout,
    has_own_network: bool,
    leftovers: &mut Leftovers,
) -> Result<Sandbox> {
    let Arguments { words, files, placeholders } =
        Arguments::of(layout).step("prepare the mounts")?;
    leftovers.0.extend(placeholders);
    let (init, theirs) = Channel::pair().step("start bubblewrap")?;
    let mut command = Command::new(&ticket.bubblewrap.path);
    command.env_clear().current_dir("/").args(probe::ISOLATION);
    command.args(has_own_network.then_some("--unshare-net")).args(words);
    command.args(["--", INIT, "confine", "--init"]);
    command.stdin(theirs).stdout(Stdio::null()).stderr(Stdio::piped()).preserved_fds(files);
    let bubblewrap = command.spawn().step("start bubblewrap")?;
    drop(command);
    let is_ready = init.receive::<Ready>().is_ok();
    let mut sandbox = Sandbox { bubblewrap, init: Some(init) };
    if is_ready { Ok(sandbox) } else { Err(Error::Start(sandbox.complaint())) }
}

/// Files that were made for a command. Those that are still empty go when this is dropped.
struct Leftovers(Vec<PathBuf>);

impl Leftovers {
    fn making(launch: &Launch) -> Self {
        Self(
            launch
                .writable_files
                .iter()
                .filter(|it| File::create_new(it).is_ok())
                .cloned()
                .collect(),
        )
    }
}

impl Drop for Leftovers {
    fn drop(&mut self) {
        let is_empty = |file: &&PathBuf| file.symlink_metadata().is_ok_and(|it| it.len() == 0);
        self.0.iter().filter(is_empty).for_each(|file| _ = fs::remove_file(file));
    }
}

/// A sandbox whose command has started.
struct Running<'a> {
    attendant: Attendant<'a>,
    output: Output,
    caches: Caches,
    leftovers: Leftovers,
    temp: Option<PathBuf>,
    /// Readable once the host has ended.
    host: Option<OwnedFd>,
    /// Readable once this process is asked to end.
    stopped: PipeReader,
}

impl Running<'_> {
    /// Tells the front how the command ended, and drops `finished` when its jobs have too.
    fn see_through(mut self, front: &Channel, mut failure: Failure, finished: oneshot::Sender<()>) {
        let mut notes = Vec::new();
        let (outcome, has_jobs) = match self.attendant.attend_command(front) {
            Ok(Ended { exit, has_jobs }) => (Ok(exit), has_jobs),
            Err(interruption) => {
                let complaint = self.attendant.sandbox.complaint();
                notes.extend(match interruption {
                    Interruption::Unsafe(note) => Some(note),
                    Interruption::Gone => None,
                });
                let killed = Exit::Signal(libc::SIGKILL);
                (if complaint.is_empty() { Ok(killed) } else { Err(complaint) }, false)
            }
        };
        let is_swept = self.attendant.sweeper.sweep_quickly();
        self.attendant.sweeper.sweep_rebases();
        failure.output = Some(self.output.flush()).filter(|_| !self.output.has_terminal);
        notes.extend(note::taken(&self.attendant.sweeper.taken));
        if notes.is_empty() && matches!(outcome, Ok(Exit::Code(1..))) {
            notes.extend(failure.note());
        }
        let temp = self.temp.as_deref().filter(|_| has_jobs);
        let marker = temp.and_then(make_job_marker);
        notes.extend(marker.as_deref().map(note::jobs));
        notes.iter().for_each(|note| byleave_output::complain(note));

        // Whoever reads the command's output must not wait for this process.
        let _ = File::options().write(true).open("/dev/null").map(nix::unistd::dup2_stderr);
        drop(self.leftovers);
        if !has_jobs {
            self.caches.release();
        }
        let _ = front.send(&outcome, &[]);
        if has_jobs {
            self.attendant.sweeper.save();
            let marker = temp.zip(marker).map(|(temp, name)| temp.join(name));
            let ends = [self.host.as_ref().map(AsFd::as_fd), Some(self.stopped.as_fd())];
            self.attendant.attend_jobs(ends, marker.as_deref());
            self.attendant.sandbox.end();
        }
        drop(finished);
        if has_jobs || !is_swept {
            self.attendant.sweeper.sweep_all();
            self.attendant.sweeper.sweep_rebases();
        }
        self.attendant.sweeper.save();
        self.attendant.sandbox.end();
        self.output.finish();
    }
}
