//! `byleave backup` and `byleave restore`

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use byleave_runtime::{Db, db};
use tempfile::TempDir;

use crate::{
    client::local,
    output::{self, text},
    roles::open_migrated,
    state::{Home, Settings, keep_private},
};

#[derive(clap::Args)]
pub struct Args {
    /// The backup, which is an SQLite file
    file: PathBuf,
    /// postgres://… or sqlite://PATH [default: the local server's]
    #[arg(long, value_name = "URL", env = "BYLEAVE_DATABASE", hide_env_values = true)]
    database: Option<String>,
}

impl Args {
    fn database(&self, home: &Home) -> Result<String> {
        self.database
            .clone()
            .filter(|url| !url.is_empty())
            .map_or_else(|| Ok(Settings::load(home)?.database(home)), Ok)
    }
}

fn url(file: &Path) -> String {
    format!("sqlite://{}", file.display())
}

pub async fn backup(args: Args) -> Result<()> {
    keep_private();
    let (file, database) = (std::path::absolute(&args.file)?, args.database(&Home::from_env()?)?);
    ensure!(!file.exists(), "{} exists; name a new file", file.display());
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
        source.copy_into(&copy).await?;
        copy.snapshot(&whole).await?;
    }
    fs::File::open(&whole)?.sync_all()?;
    fs::rename(whole, &file)?;
    output::print(&text::line(&format!("Wrote {}.", file.display())))
}

pub async fn restore(args: Args) -> Result<()> {
    keep_private();
    let home = Home::from_env()?;
    ensure!(
        args.database(&home)? != Settings::load(&home)?.database(&home)
            || !local::is_running(&home).await?,
        "the local server is running; end it with `byleave shutdown`"
    );
    // An older backup is migrated, which must not change the file itself.
    let scratch = TempDir::new_in(home.dir())?;
    let copy = scratch.path().join("copy.db");
    let bytes = std::io::copy(
        &mut fs::File::open(&args.file)
            .with_context(|| format!("cannot read {}", args.file.display()))?,
        &mut fs::File::create(&copy)?,
    )?;
    let source = open_migrated(&url(&copy))
        .await
        .and_then(|source| Some(source).filter(|_| bytes > 0).context("it is empty"));
    let source = source.map_err(|cause| {
        anyhow!("{} is not a backup that this version can read: {cause}", args.file.display())
    })?;
    let target = open_migrated(&args.database(&home)?)
        .await
        .context("cannot open the database; check its URL")?;
    source.copy_into(&target).await?;
    target.close().await;
    output::print("Restored.")
}
