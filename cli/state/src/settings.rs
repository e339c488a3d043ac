//! `config.toml` in the state directory.

use std::{
    collections::BTreeMap,
    env, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use byleave_gateway::{Oidc, Receiver, Retention, Webhook};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::{Home, last_good};
use crate::adapters::{Accounts, Profile, Tables};

/// The comment on a field is its help on the settings screen.
#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The server's address. Port 0 picks one.
    pub listen: String,
    /// sqlite://PATH, from the state directory, or postgres://…
    database: String,
    /// Where scratch directories and worktrees go.
    work_dir: Option<PathBuf>,
    /// An unanswered ask expires as a deny after this long.
    pub ask_timeout_seconds: u32,
    /// A question expires after this long. Zero means never.
    gate_timeout_seconds: u32,
    /// Autopilot's countdown.
    autopilot_seconds: u32,
    /// How many turns in a row may end on a question.
    max_rounds: u32,
    /// If set, binding outside these directories needs a person.
    project_roots: Vec<String>,
    /// Under `run`, repositories in these folders may load their own hooks, servers and env files.
    pub trusted_folders: Vec<String>,
    /// Whether a turn waits for its answer when a person is at the host's terminal.
    pub hold_gates_at_terminal: bool,
    /// Unset, an ask shows in the host's dialog and the inbox. With false, in the inbox alone. With
    /// true, one that cannot show in both goes to the dialog alone.
    pub ask_in_host: Option<bool>,
    /// Whether commands run in a sandbox where this machine has one: "auto" or "off".
    pub sandbox: SandboxMode,
    /// Where browsers reach the server, for links. By default, its own address.
    pub public_url: String,
    /// Whether a local server sends its notifications to the desktop.
    pub desktop_notifications: bool,
    /// In your own sessions, a turn that took this long notifies you when it ends.
    unattended_seconds: u32,
    /// A working run is marked as silent after this long without a sign of life. Zero means never.
    silent_seconds: u32,
    webhook: BTreeMap<String, Webhook>,
    /// Whether prompts and final replies are kept, with secrets masked.
    keep_text: bool,
    /// Days for which prompts, replies and a settled gate's evidence are kept. Zero means for ever.
    evidence_days: u32,
    /// Days after which a run that has ended goes, with its decisions. Zero means never.
    run_days: u32,
    /// Days for which a run can be undone after its last change. Zero means for ever.
    pub snapshot_days: u32,
    /// How many calls a server works on at once before it sheds. Waiters do not count.
    pub max_calls: usize,
    /// How many calls a second a person's agents may make while someone else's are at work.
    calls_per_second: u32,
    oidc: Option<Oidc>,
    /// Which host, binary and model to run.
    pub adapter: Tables,
    /// The sign-ins of each host.
    pub account: Accounts,
    /// Named ways to start a host.
    pub profile: BTreeMap<String, Profile>,
    /// What differs for one project.
    pub project: BTreeMap<String, ProjectSettings>,
    judge: Option<byleave_judge::Settings>,
    /// The URL of a link in the authorizer chain.
    authorizers: BTreeMap<String, String>,
}

/// The `sandbox` setting. Without a sandbox, the action `confine` asks.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the schema would then list no plain choices")]
pub enum SandboxMode {
    Auto,
    Off,
}

/// `[project.NAME]`, by the project's id or name.
#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectSettings {
    /// The files that git ignores and each new worktree gets a copy of: paths or globs.
    pub copy: Vec<String>,
    /// The shell command that is run once in each new worktree, such as `npm ci`.
    pub setup: String,
    pub adapter: Tables,
}

/// The links of the authorizer chain.
pub struct Authorizers {
    /// The model judge, which runs in this process.
    pub judge: Option<byleave_judge::Settings>,
    /// The URL of each other link, by name.
    pub remote: BTreeMap<String, String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:7420".into(),
            database: "sqlite://byleave.db".into(),
            work_dir: None,
            ask_timeout_seconds: 24 * 60 * 60,
            gate_timeout_seconds: 0,
            autopilot_seconds: 10,
            max_rounds: 5,
            project_roots: Vec::new(),
            trusted_folders: Vec::new(),
            hold_gates_at_terminal: false,
            ask_in_host: None,
            sandbox: SandboxMode::Auto,
            public_url: String::new(),
            desktop_notifications: true,
            webhook: BTreeMap::new(),
            unattended_seconds: 30,
            silent_seconds: 600,
            keep_text: true,
            evidence_days: 30,
            run_days: 0,
            snapshot_days: 14,
            max_calls: 1024,
            calls_per_second: 500,
            oidc: None,
            adapter: Tables::default(),
            account: Accounts::default(),
            profile: BTreeMap::new(),
            project: BTreeMap::new(),
            judge: None,
            authorizers: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// Reads the settings file, or gives the defaults if there is none.
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.settings_file();
        let text = match fs::read_to_string(&path) {
            Ok(text) => text,
            // A file that was named must be there.
            Err(error)
                if error.kind() == ErrorKind::NotFound && path == home.path("config.toml") =>
            {
                String::new()
            }
            Err(error) => {
                return Err(error).with_context(|| format!("cannot read {}", path.display()));
            }
        };
        let settings = Self::parse(&text).with_context(|| format!("fix {}", path.display()))?;
        last_good::keep(home, &text);
        Ok(settings)
    }

    /// The same, but while the file has a mistake, the last settings that had none. It never falls
    /// back on the defaults, which may be looser.
    pub fn in_force(home: &Home) -> Result<Self> {
        Self::load(home).or_else(|mistake| Self::last_good(home).ok_or(mistake))
    }

    /// What to tell the person while [`Self::in_force`] passes over a mistake in the file.
    pub fn warning(home: &Home) -> Option<String> {
        let mistake = Self::load(home).err()?;
        Self::last_good(home)?;
        let mistake = format!("{mistake:#}");
        // `byleave validate` has the list of all keys.
        let mistake = mistake.split(", expected one of").next().unwrap_or_default();
        Some(format!("{mistake}. Until then, the last settings that could be read hold."))
    }

    fn last_good(home: &Home) -> Option<Self> {
        Self::parse(&last_good::text(home)?).ok()
    }

    /// Parses and checks the text of a settings file.
    pub fn parse(text: &str) -> Result<Self> {
        let settings: Self = parse_toml(text)?;
        ensure!(settings.ask_timeout_seconds > 0, "`ask_timeout_seconds` must be at least 1");
        ensure!(settings.max_calls > 0, "`max_calls` must be at least 1");
        ensure!(settings.calls_per_second > 0, "`calls_per_second` must be at least 1");
        ensure!(settings.autopilot_seconds > 0, "`autopilot_seconds` must be at least 1");
        for (name, dirs) in [
            ("project_roots", &settings.project_roots),
            ("trusted_folders", &settings.trusted_folders),
        ] {
            ensure!(
                dirs.iter().all(|dir| dir.starts_with('/') || dir.starts_with("~/")),
                "each of `{name}` must start with / or ~/"
            );
        }
        let urls = settings
            .webhook
            .values()
            .map(|webhook| &webhook.url)
            .chain(Some(&settings.public_url).filter(|url| !url.is_empty()));
        let is_url = |url: &String| {
            url.parse::<tonic::transport::Uri>()
                .is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")))
        };
        ensure!(
            urls.into_iter().all(is_url),
            "`public_url` and each webhook's `url` must start with http:// or https://"
        );
        settings.webhook.values().try_for_each(Webhook::check)?;
        settings.oidc.iter().try_for_each(Oidc::check)?;
        ensure!(
            settings.listen.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()),
            "`listen` must be HOST:PORT"
        );
        settings.check_installs().map(|()| settings)
    }

    /// A relative path would start from wherever `run` is typed, and so from a repository.
    fn check_installs(&self) -> Result<()> {
        let is_absolute =
            |path: &str| path.starts_with('/') || path.starts_with("~/") || path == "~";
        for (name, account) in &self.account.0 {
            ensure!(
                account.host().is_some(),
                "the `host` of [account.{name}] is not one that byleave knows"
            );
            ensure!(
                !account.is_too_deep(),
                "the `config_dir` of [account.{name}] must be the parent of that directory"
            );
            ensure!(
                is_absolute(&account.config_dir),
                "the `config_dir` of [account.{name}] must start with / or ~/"
            );
        }
        let tables = self.project.values().map(|project| &project.adapter).chain([&self.adapter]);
        let accounts = self.account.0.values().map(|account| account.binary.as_str());
        let profiles = self.profile.values().map(|profile| profile.binary.as_str());
        for binary in tables.flat_map(Tables::binaries).chain(accounts).chain(profiles) {
            ensure!(
                is_absolute(binary.trim()) || !binary.contains('/'),
                "the binary {binary:?} must be a name, or start with / or ~/"
            );
        }
        Ok(())
    }

    /// The `[project.…]` table with this id, or else with this name.
    pub fn of_project(&self, id: &str, name: &str) -> Option<&ProjectSettings> {
        self.project.get(id).or_else(|| self.project.get(name))
    }

    /// What the gateway takes from them.
    pub fn gateway(&self) -> byleave_gateway::Settings {
        // Paths are compared with their links followed.
        let resolved = |root: &String| {
            Some(fs::canonicalize(expand_home(root.as_ref())).ok()?.to_str()?.to_owned())
        };
        byleave_gateway::Settings {
            first_tokens: byleave_gateway::FirstTokens::Local(Vec::new()),
            retention: Retention { evidence_days: self.evidence_days, run_days: self.run_days },
            oidc: self.oidc.clone().map(|mut oidc| {
                oidc.client_secret = super::env("BYLEAVE_OIDC_SECRET").or(oidc.client_secret);
                oidc
            }),
            public_url: self.public_url.trim_end_matches('/').to_owned(),
            receivers: self
                .webhook
                .iter()
                .map(|(name, webhook)| {
                    (format!("webhook.{name}"), Receiver::Webhook(webhook.clone()))
                })
                .collect(),
            ask_timeout_seconds: self.ask_timeout_seconds,
            max_rounds: self.max_rounds,
            unattended_seconds: self.unattended_seconds,
            silent_seconds: self.silent_seconds,
            keep_text: self.keep_text,
            max_calls: self.max_calls,
            calls_per_second: self.calls_per_second,
            gate_timeout_seconds: self.gate_timeout_seconds,
            autopilot_seconds: self.autopilot_seconds,
            project_roots: self
                .project_roots
                .iter()
                .filter_map(resolved)
                .chain(self.project_roots.clone())
                .collect(),
        }
    }

    /// The database's URL. A relative SQLite path starts from the state directory.
    pub fn database(&self, home: &Home) -> String {
        match self.database.strip_prefix("sqlite://") {
            Some(path) => format!("sqlite://{}", home.path(path).display()),
            None => self.database.clone(),
        }
    }

    /// The links of the authorizer chain. A relative key file starts from the state directory.
    pub fn authorizers(&self, home: &Home) -> Authorizers {
        let judge = self.judge.clone().map(|judge| byleave_judge::Settings {
            api_key_file: judge.api_key_file.as_ref().map(|file| home.dir().join(file)),
            ..judge
        });
        Authorizers { judge, remote: self.authorizers.clone() }
    }

    /// Where scratch directories and worktrees go: beside the state directory, since agents may not touch that.
    pub fn work_dir(&self, home: &Home) -> PathBuf {
        let Some(dir) = &self.work_dir else {
            let mut sibling = home.dir().as_os_str().to_owned();
            sibling.push("-work");
            return sibling.into();
        };
        home.dir().join(expand_home(dir))
    }
}

/// Reads TOML, with the line of a mistake in the error.
pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count();
        let key = text
            .lines()
            .nth(line)
            .and_then(|line| line.split_once('='))
            .map(|(key, _)| format!(" (at `{}`)", key.trim()));
        anyhow!("line {}: {}{}", line + 1, error.message().trim(), key.unwrap_or_default())
    })
}

/// `path` with the user's home directory for a leading `~`.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(user)) => user.join(rest),
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_an_editor_saves_it_reads_like_a_clean_one() {
        let clean = Settings::parse("listen = \"[::1]:0\"\n[adapter]\nmodel = \"opus\"\n").unwrap();
        let saved = "\u{feff}# mine\r\nlisten = \"[::1]:0\"\r\n\r\n[adapter]\r\nmodel = \"opus\"";
        assert_eq!(Settings::parse(saved).unwrap(), clean);
        assert_eq!(clean.adapter.base.model.unwrap(), "opus");
    }

    #[test]
    fn an_unknown_key_is_named_with_its_line() {
        let error = Settings::parse("\n[adapter]\nbinray = \"x\"\n").unwrap_err().to_string();
        assert!(error.starts_with("line 3: ") && error.contains("`binray`"), "{error}");
    }
}
