//! One `byleave serve` process.

use std::{
    net::TcpListener,
    sync::{
        LazyLock,
        atomic::{AtomicU16, Ordering},
    },
};

use tokio::process::Command;

use crate::{Client, Execute, Process, Sandbox};

const READY: &str = "listening on ";

/// A server on a loopback port.
pub struct Server {
    /// Where it listens, as `http://127.0.0.1:PORT`.
    pub url: String,
    /// The process, for a test to kill or freeze.
    pub process: Process,
    command: Command,
}

impl Server {
    /// All roles on SQLite, as on a laptop, and a client with the admin token.
    pub async fn local(sandbox: &Sandbox) -> (Self, Client) {
        let server = Self::start(sandbox.byleave(&["serve"])).await;
        let admin = Client::new(&server.url, &sandbox.state("tokens/admin"));
        (server, admin)
    }

    /// Starts a `serve` command on a free port and waits until it is ready.
    pub async fn start(command: Command) -> Self {
        let (process, url) = launch(&command, "127.0.0.1:0").await;
        Self { url, process, command }
    }

    /// Starts a killed server again on the same port.
    pub async fn restart(&mut self) {
        let address = self.url.trim_start_matches("http://");
        (self.process, self.url) = launch(&self.command, address).await;
    }

    /// Starts a killed server again on whichever port is free.
    pub async fn restart_elsewhere(&mut self) {
        (self.process, self.url) = launch(&self.command, "127.0.0.1:0").await;
    }
}

async fn launch(template: &Command, address: &str) -> (Process, String) {
    let template = template.as_std();
    let mut process = Command::new(template.get_program())
        .args(template.get_args())
        .args(["--listen", address])
        .current_dir(template.get_current_dir().unwrap())
        .env_clear()
        .envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .start();
    let output = process.expect(READY).await;
    let url = output.lines().find_map(|line| line.strip_prefix(READY)).unwrap().to_owned();
    (process, url)
}

/// A port for a program that cannot pick its own. It is below the range that port 0 draws from.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| rand::random_range(10_000..19_000).into());
    let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}
