//! Tells a lost database from a new one. The state directory notes which databases it has served,
//! since a server that made a lost one anew would put the starter policy in force.

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::{Context, Result, bail};
use byleave_db::{self as db, Db};
use byleave_domain::{Error, ids};
use clap::ValueEnum;

use crate::roles::{self, Role};
use byleave_state::{Home, Settings, file};

/// Holds a file for each database and role that has been served.
const SERVED: &str = "databases";
/// Why the last server ended, if it lost a database that the settings do not name.
const LOST: &str = "databases/lost";

/// One database, as a state directory knows it.
pub struct Database {
    home: Home,
    url: String,
    /// Whether the settings name it, so that a server that a client starts uses it too.
    is_configured: bool,
    roles: Vec<Role>,
}

/// What is there, for `restore`.
pub enum Condition {
    /// No server has used it yet.
    New,
    /// It holds records.
    InUse,
    /// A server used it, and it is now missing or damaged.
    Lost,
}

impl Database {
    /// No `roles` means all. A server calls this before it writes to the state directory.
    pub fn of(home: &Home, settings: &Settings, url: &str, roles: &BTreeSet<Role>) -> Result<Self> {
        let all = Role::value_variants().iter().copied();
        let roles = Vec::from_iter(all.filter(|role| roles.is_empty() || roles.contains(role)));
        let configured = settings.database(home);
        let at = |url: &str| Self {
            home: home.clone(),
            url: url.to_owned(),
            is_configured: location(home, url) == location(home, &configured),
            roles: roles.clone(),
        };
        // Version 0.1.0 kept no such notes, but its servers left these files.
        let has = |name| home.path(name).exists();
        let has_served =
            has("byleave.db.reserve") || (has("service-key") && has(file::SERVER_LOCK));
        if has_served && !has(SERVED) {
            at(&configured).note_served()?;
            if db::sqlite_file(&configured).is_some_and(|file| !file.exists()) {
                at(url).note_served()?;
            }
        }
        fs::create_dir_all(home.path(SERVED)).context("cannot write to the state directory")?;
        Ok(at(url))
    }

    /// Opens it for a server, and makes it only if it has never been served.
    pub async fn open(&self, connections: u32, autostarted: bool) -> Result<Db> {
        if autostarted {
            self.check_is_no_stand_in()?;
        }
        match self.connect(connections).await {
            Err(lost @ Error::DatabaseLost(_)) => Err(self.explain(lost.into())),
            opened => opened.context("cannot open the database; check its URL"),
        }
    }

    /// Fails if it was served and is lost.
    pub async fn check(&self) -> Result<()> {
        if self.served_roles().next().is_some() {
            self.open(db::CONNECTIONS, false).await?.close().await;
        }
        Ok(())
    }

    /// A client must not get round the loss of one database by starting a server on another.
    fn check_is_no_stand_in(&self) -> Result<()> {
        if let Some(why) = self.home.read(LOST)? {
            bail!("{why}, and then start `byleave serve` yourself");
        }
        let default = Settings::default().database(&self.home);
        let is_missing = db::sqlite_file(&default).is_some_and(|file| !file.exists());
        if self.url == default
            && is_missing
            && self.served_roles().next().is_none()
            && fs::read_dir(self.home.path(SERVED))?.next().is_some()
        {
            bail!(
                "the last server here used another database; name it in the `database` setting or \
                 to `byleave serve --database`, or make a new one with `byleave restore --empty`"
            );
        }
        Ok(())
    }

    async fn connect(&self, connections: u32) -> Result<Db, Error> {
        if self.served_roles().next().is_none() {
            let db = Db::connect_with(&self.url, connections).await;
            return db.map_err(|error| self.or_corrupt(error));
        }
        let lost = |cause: String| Err(Error::DatabaseLost(cause));
        if let Some(file) = db::sqlite_file(&self.url) {
            match file.try_exists() {
                Ok(false) => return lost(format!("{} is missing", file.display())),
                _ if fs::metadata(file).is_ok_and(|found| found.len() == 0) => {
                    return lost(format!("{} is empty", file.display()));
                }
                _ => {}
            }
        }
        let db = Db::connect_with(&self.url, connections).await.map_err(Error::or_lost)?;
        for role in self.served_roles() {
            if db.migrations(role.name()).await.map_err(Error::or_lost)?.unwrap_or(0) == 0 {
                db.close().await;
                return lost(format!("its {} tables are gone or empty", role.name()));
            }
        }
        Ok(db)
    }

    /// A damaged file is lost wherever it came from, but a PostgreSQL database that was never
    /// served is more likely misnamed.
    fn or_corrupt(&self, error: Error) -> Error {
        if db::sqlite_file(&self.url).is_some() { error.or_lost() } else { error }
    }

    /// Adds what to do to a loss that ends a server, and keeps it for the clients that come later.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let error = match error.downcast_ref() {
            Some(Error::Database(_)) => {
                error.downcast().map_or_else(|same| same, |error| self.or_corrupt(error).into())
            }
            _ => error,
        };
        if self.is_configured || !is_loss(&error) {
            return error;
        }
        let why = format!("{error}. Give either the same --database as the server");
        let _ = self.home.write(LOST, &why);
        anyhow::Error::msg(why)
    }

    /// Notes that it now has the tables of its roles.
    pub fn note_served(&self) -> Result<()> {
        let location = location(&self.home, &self.url);
        for note in self.roles.iter().map(|role| self.note(*role)) {
            if !self.home.path(&note).exists() {
                self.home.write(&note, &location)?;
            }
        }
        self.home.remove(LOST)
    }

    fn served_roles(&self) -> impl Iterator<Item = Role> {
        self.roles.iter().copied().filter(|role| self.home.path(&self.note(*role)).exists())
    }

    fn note(&self, role: Role) -> String {
        format!("{SERVED}/{}", ids::derived(role.name(), &[&location(&self.home, &self.url)]))
    }

    /// Looks through all of it.
    pub async fn condition(&self) -> Result<Condition> {
        let examined = async {
            let db = self.connect(db::CONNECTIONS).await?;
            let condition = self.examine(&db).await;
            db.close().await;
            condition
        };
        match examined.await.map_err(Error::or_lost) {
            Err(Error::DatabaseLost(_)) => Ok(Condition::Lost),
            examined => examined.context("cannot open the database; check its URL"),
        }
    }

    async fn examine(&self, db: &Db) -> Result<Condition, Error> {
        let mut applied = Vec::new();
        for role in &self.roles {
            applied.extend(db.migrations(role.name()).await?);
        }
        if applied.is_empty() {
            return Ok(Condition::New);
        }
        if applied.contains(&0) {
            return Ok(Condition::Lost);
        }
        db.check_pages().await?;
        roles::migrate(db).await.map(|()| Condition::InUse)
    }

    /// Moves what is left of a lost one out of the way, and says where. `like` has every table.
    pub async fn set_aside(&self, like: &Db) -> Result<Vec<String>> {
        if let Some(file) = db::sqlite_file(&self.url) {
            return db::set_file_aside(file)
                .with_context(|| format!("cannot rename {}", file.display()));
        }
        let db = Db::connect(&self.url)
            .await
            .context("cannot open the database; if it was dropped, create it again first")?;
        let mut has_tables = false;
        for role in &self.roles {
            has_tables |= db.migrations(role.name()).await?.is_some();
        }
        Ok(match has_tables {
            true => vec![format!("the schema {}", db.set_tables_aside(like).await?)],
            false => Vec::new(),
        })
    }
}

fn is_loss(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::DatabaseLost(_)))
}

/// Where a database is, in words that outlast a new password or a move of the state directory.
fn location(home: &Home, url: &str) -> String {
    if let Some(file) = db::sqlite_file(url) {
        let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        return file.strip_prefix(home.dir()).map_or(&*file, Path::new).display().to_string();
    }
    reqwest::Url::parse(url).map_or_else(
        |_| ids::digest(&[url]),
        |url| {
            let (host, port) = (url.host_str().unwrap_or_default(), url.port().unwrap_or(5432));
            format!("postgres://{host}:{port}{}", url.path())
        },
    )
}
