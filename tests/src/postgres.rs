//! PostgreSQL: a database in the server that all tests share, or a server to crash and freeze.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, chown},
    path::Path,
};

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use sysinfo::Signal;
use tempfile::TempDir;
use tokio::process::Command;

use crate::{Execute, Process, eventually, free_port, tools};

const NOBODY: u32 = 65534;

/// The URL of a new, empty database in the shared server.
pub async fn postgres_database() -> String {
    let server = tools::provided("BYLEAVE_TEST_POSTGRES");
    let name = format!("e2e_{:016x}", rand::random::<u64>());
    let mut connection = PgConnection::connect(&server).await.unwrap();
    let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")));
    create.execute(&mut connection).await.unwrap();
    format!("{}/{name}", server.rsplit_once('/').unwrap().0)
}

/// A server of one test's own.
pub struct Postgres {
    /// Its one database.
    pub url: String,
    /// Its first process.
    pub process: Process,
    dir: TempDir,
}

impl Postgres {
    /// Starts it with these lines in its settings, and these files in its data directory.
    pub async fn start(settings: &str, files: &[&str]) -> Self {
        let (dir, port) = (TempDir::with_prefix("postgres-").unwrap(), free_port());
        give(dir.path());
        let flags = "--username=byleave --auth=trust --encoding=UTF8 --no-locale --no-sync";
        program(&dir, "initdb").args(flags.split(' ')).run().await.success();
        let settings = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n\
             dynamic_shared_memory_type = mmap\nmax_connections = 200\n{settings}\n"
        );
        fs::write(dir.path().join("data/postgresql.conf"), settings).unwrap();
        for file in files {
            let copy = dir.path().join("data").join(Path::new(file).file_name().unwrap());
            fs::copy(file, &copy).unwrap();
            give(&copy);
        }
        let url = format!("postgres://byleave@127.0.0.1:{port}/postgres");
        Self { process: launch(&dir, &url).await, url, dir }
    }

    /// Stops all of its processes where they are.
    pub fn freeze(&self) {
        self.process.freeze();
        self.process.signal_children(Signal::Stop);
    }

    /// Lets them go on.
    pub fn thaw(&self) {
        self.process.signal_children(Signal::Continue);
        self.process.thaw();
    }

    /// Ends it with no checkpoint, and starts it again, so that it recovers from its log.
    pub async fn crash(&mut self) {
        self.process.signal(Signal::Quit);
        eventually("the end of PostgreSQL", async || (!self.process.is_running()).then_some(()))
            .await;
        self.process = launch(&self.dir, &self.url).await;
    }
}

async fn launch(dir: &TempDir, url: &str) -> Process {
    let process = program(dir, "postgres").start();
    eventually("PostgreSQL", async || PgConnection::connect(url).await.ok()).await;
    process
}

/// PostgreSQL refuses to run as root.
fn owner() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(NOBODY)
}

fn give(path: &Path) {
    fs::set_permissions(path, fs::Permissions::from_mode(0o700)).unwrap();
    chown(path, owner(), owner()).unwrap();
}

fn program(dir: &TempDir, name: &str) -> Command {
    let mut command =
        Command::new(Path::new(&tools::provided("BYLEAVE_TEST_POSTGRES_BIN")).join(name));
    command.env_clear().current_dir(dir).args(["-D", "data"]);
    if let Some(id) = owner() {
        command.uid(id).gid(id);
    }
    command
}
