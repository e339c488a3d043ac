//! `byleave backup` and `byleave restore`

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use byleave_db::{self as db, AuditRecord, Db, Trail};
use byleave_domain::Caller;
use byleave_proto::v1::AuditKind;
use tempfile::TempDir;
use tokio::time::sleep;

use byleave_client::local;
use byleave_output::{self as output, text};
use byleave_server::{
    database::{Condition, Database},
    roles::open_migrated,
};
use byleave_state::{Home, Settings, keep_private};

#[derive(clap::Args)]
pub struct Args {
    /// The backup, which is an SQLite file
    file: PathBuf,
    #[command(flatten)]
    database: DatabaseFlag,
}

#[derive(clap::Args)]
pub struct Restore {
    /// The backup, which is an SQLite file
    #[arg(required_unless_present = "empty")]
    file: Option<PathBuf>,
    /// With no backup, replace a lost database by an empty one, with the starter policy
    #[arg(long, conflicts_with = "file")]
    empty: bool,
    #[command(flatten)]
    database: DatabaseFlag,
}

#[derive(clap::Args)]
struct DatabaseFlag {
    /// postgres://… or sqlite://PATH [default: the local server's]
    #[arg(long, value_name = "URL", env = "BYLEAVE_DATABASE", hide_env_values = true)]
    database: Option<String>,
}

impl DatabaseFlag {
    fn url(&self, home: &Home) -> Result<String> {
        self.database
            .clone()
            .filter(|url| !url.is_empty())
            .map_or_else(|| Ok(Settings::load(home)?.database(home)), Ok)
    }
}

fn url(file: &Path) -> String {
    format!("sqlite://{}", file.display())
}

/// These commands open the database themselves, with no token, so the actor is the system's user.
fn audit_record(kind: AuditKind, file: Option<&Path>) -> AuditRecord {
    let user = whoami::username().unwrap_or_else(|_| "unknown".to_owned());
    let machine = whoami::hostname().unwrap_or_default();
    AuditRecord::new(&Caller::member(format!("os:{user}")), kind, "database")
        .with("file", file.map(|file| file.display().to_string()).unwrap_or_default())
        .with("hostname", machine)
}

pub async fn backup(args: Args) -> Result<()> {
    keep_private();
    let home = Home::from_env()?;
    let (file, database) = (std::path::absolute(&args.file)?, args.database.url(&home)?);
    ensure!(!file.exists(), "{} exists; name a new file", file.display());
    // A backup of a lost database would pass for a good one.
    Database::of(&home, &Settings::load(&home)?, &database, &BTreeSet::new())?.check().await?;
    ensure!(
        db::sqlite_file(&database).is_none_or(Path::exists),
        "there is no database yet; name one with --database"
    );
    let source = Db::connect(&database).await.context("cannot open the database; check its URL")?;
    // It gets its name only once it is whole.
    let scratch = TempDir::new_in(file.parent().unwrap_or(&file))
        .map_err(|error| anyhow!("cannot write {}: {}", file.display(), error.kind()))?;
    let [copy, whole] = ["copy.db", "whole.db"].map(|name| scratch.path().join(name));
    if source.is_sqlite() {
        source.snapshot(&whole).await?;
    } else {
        let copy = open_migrated(&url(&copy)).await?;
        source.copy_into(&copy, None).await?;
        copy.snapshot(&whole).await?;
    }
    fs::File::open(&whole)?.sync_all()?;
    fs::rename(whole, &file)?;
    // A standby, a full disk or a user who may only read must not prevent a backup.
    let record = audit_record(AuditKind::BackupWritten, Some(&file));
    if let Err(error) = source.execute(record.insert_into(Trail::Gateway)).await {
        output::complain(&format!("the backup is whole, but not in the audit trail: {error}"));
    }
    output::print(&text::line(&format!("Wrote {}.", file.display())))
}

pub async fn restore(args: Restore) -> Result<()> {
    keep_private();
    let home = Home::from_env()?;
    let (settings, target) = (Settings::load(&home)?, args.database.url(&home)?);
    ensure!(
        target != settings.database(&home) || has_no_server(&home).await?,
        "the local server is running; end it with `byleave shutdown`"
    );
    let scratch = TempDir::new_in(home.dir())?;
    let copy = scratch.path().join("copy.db");
    let source = match &args.file {
        Some(file) => open_backup(file, &copy).await?,
        None => open_migrated(&url(&copy)).await?,
    };
    let database = Database::of(&home, &settings, &target, &BTreeSet::new())?;
    match database.condition().await? {
        Condition::InUse if args.empty => {
            bail!("the database is not lost; to start again all the same, move it away first")
        }
        Condition::Lost => {
            for place in database.set_aside(&source).await? {
                output::print(&text::line(&format!("Kept what was left of it in {place}.")))?;
            }
        }
        Condition::New | Condition::InUse => {}
    }
    let target = open_migrated(&target).await.context("cannot open the database; check its URL")?;
    let file = args.file.as_deref().map(std::path::absolute).transpose()?;
    let record = audit_record(AuditKind::DatabaseRestored, file.as_deref());
    source.copy_into(&target, Some(record)).await?;
    target.close().await;
    database.note_served()?;
    output::print(match args.file {
        Some(_) => "Restored.",
        None => "Made an empty database. The starter policy is in force until you set your own.",
    })
}

/// A server that has lost its database needs a moment to notice, and to end.
async fn has_no_server(home: &Home) -> Result<bool> {
    for _ in 0..30 {
        if !local::is_running(home).await? {
            return Ok(true);
        }
        sleep(Duration::from_millis(100)).await;
    }
    Ok(false)
}

/// An older backup is migrated, which must not change the file itself.
async fn open_backup(file: &Path, copy: &Path) -> Result<Db> {
    let bytes = std::io::copy(
        &mut fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?,
        &mut fs::File::create(copy)?,
    )?;
    let source = open_migrated(&url(copy))
        .await
        .and_then(|source| Some(source).filter(|_| bytes > 0).context("it is empty"));
    source.map_err(|cause| {
        anyhow!("{} is not a backup that this version can read: {cause}", file.display())
    })
}
