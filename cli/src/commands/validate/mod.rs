//! `byleave validate`

mod tracked;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use byleave_hosts::{Account, Host, Setup};
use byleave_proto::v1::{GetPolicyRequest, GetServerInfoRequest};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::install;
use byleave_client::{Client, rpc};
use byleave_hook as hook;
use byleave_output::{self as output, Format, json, text};
use byleave_sandbox::Bubblewrap;
use byleave_state::{
    Home, Settings, TokenFile,
    adapters::{Choice, Launcher, STAGES, Table, Tables},
    local_disk::LocalDisk,
};

const PROBE_TIME: Duration = Duration::from_secs(30);

/// Check the set-up, and say how to fix what is wrong
///
/// Covers the settings, each stage's binary, the server, the tokens, the policy, tracked
/// secrets, the sandbox and the hooks.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  byleave validate\n  byleave validate --config .bmad-loop/policy.toml --json"
)]
pub struct Args {
    /// Take the [adapter] tables from this file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Look for managed settings below this directory in place of /
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    /// "ok", "warning" or "problem".
    severity: &'static str,
    message: String,
    fix: String,
    detail: Value,
}

impl Finding {
    /// Every error of ours ends on what to do, after a semicolon.
    fn of(check: &'static str, result: Result<String>) -> Self {
        let (severity, said) =
            result.map_or_else(|error| ("problem", format!("{error:#}")), |said| ("ok", said));
        let (message, fix) = said.rsplit_once("; ").unwrap_or((&said, ""));
        Self { check, severity, message: message.into(), fix: fix.into(), detail: json!({}) }
    }

    fn warning(check: &'static str, said: String) -> Self {
        Self { severity: "warning", ..Self::of(check, Ok(said)) }
    }
}

pub async fn run(args: Args) -> Result<()> {
    let home = Home::from_env()?;
    let loaded = Settings::load(&home).and_then(|settings| {
        Ok((args.config.as_deref().map_or(Ok(settings.adapter.clone()), Tables::load)?, settings))
    });
    let findings = match loaded {
        Ok((tables, settings)) => {
            let mut findings = vec![Finding::of("settings", Ok("the settings can be read".into()))];
            let used = adapters(&tables, &settings, &mut findings).await;
            server(&home, &mut findings).await;
            findings.push(sandbox(&home, &settings));
            hooks(&home, &settings, &used, &mut findings)?;
            managed(args.root.as_deref().unwrap_or("/".as_ref()), &settings, &mut findings);
            findings
        }
        Err(error) => vec![Finding::of("settings", Err(anyhow!("{error:#}; correct the file")))],
    };
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    if args.format.json {
        let counts = ["ok", "warning", "problem"]
            .into_iter()
            .map(|severity| (severity, count(severity)))
            .collect();
        json::print([
            ("ok", (count("problem") == 0).into()),
            ("counts", counts),
            ("findings", serde_json::to_value(&findings)?),
        ])?;
    } else {
        for Finding { check, severity, message, fix, .. } in &findings {
            output::print(&format!("{severity:<8} {check:<16} {}", text::line(message)))?;
            if !fix.is_empty() {
                output::print(&format!("{:<25} fix: {}", "", text::line(fix)))?;
            }
        }
    }
    ensure!(
        count("problem") == 0,
        "the set-up has problems ({}); each has its fix above",
        count("problem")
    );
    Ok(())
}

/// Probes each distinct install, and returns the hosts that are in use.
async fn adapters(
    tables: &Tables,
    settings: &Settings,
    findings: &mut Vec<Finding>,
) -> Vec<&'static dyn Host> {
    let mut choices = BTreeMap::new();
    let projects = settings
        .project
        .iter()
        .map(|(name, project)| (format!(" in {name}"), project.adapter.clone()));
    for (place, own) in [(String::new(), Tables::default())].into_iter().chain(projects) {
        for stage in tables.stages.keys().chain(own.stages.keys()).map(String::as_str).chain(STAGES)
        {
            choices.insert(
                format!("{stage}{place}"),
                own.choose(tables.choose(Choice::default(), stage), stage),
            );
        }
    }
    for (name, account) in &settings.account.0 {
        let table = Table {
            name: account.host().map(|host| host.name().into()),
            account: Some(name.clone()),
            ..Table::default()
        };
        choices.insert(format!("account {name}"), Choice::default().under(&table));
    }
    let mut installs = BTreeMap::<_, (Launcher, Vec<String>)>::new();
    for (user, choice) in choices {
        match Launcher::new(&choice, settings) {
            Ok(launcher) => {
                let key =
                    (launcher.program.clone(), launcher.host.name(), launcher.account.clone());
                installs.entry(key).or_insert((launcher, Vec::new())).1.push(user);
            }
            Err(error) => findings.push(Finding::of("adapter.profile", Err(error.context(user)))),
        }
    }
    for (launcher, users) in installs.values() {
        let is_override = !launcher.adapter.binary.is_empty();
        let users = format!("{}{}", users.join(", "), if is_override { " (override)" } else { "" });
        let probed =
            probe(launcher, settings).await.map(|said| format!("{users}: {said}")).context(users);
        let detail = json!({"binary": launcher.program, "override": is_override});
        findings.push(Finding { detail, ..Finding::of("adapter.binary", probed) });
    }
    installs.values().map(|(launcher, _)| launcher.host).collect()
}

async fn probe(launcher: &Launcher, settings: &Settings) -> Result<String> {
    let (executable, about) = (launcher.declared(settings)?.executable, launcher.host.about());
    let mut command = launcher.command("/".as_ref())?;
    let help = timeout(PROBE_TIME, command.arg("--help").stdin(Stdio::null()).output()).await;
    let said = help
        .ok()
        .and_then(Result::ok)
        .map(|help| [help.stdout, help.stderr].concat())
        .unwrap_or_default();
    if !String::from_utf8_lossy(&said).contains(about.signature) {
        bail!(
            "{} ({executable}) does not answer as {}; set `binary` to a program that does",
            launcher.program,
            about.name
        );
    }
    Ok(format!("{} is {} ({executable})", launcher.program, about.name))
}

async fn server(home: &Home, findings: &mut Vec<Finding>) {
    let info = async |token| {
        let client = Client::from_env(home.clone(), token)?;
        anyhow::Ok((
            client.call(rpc!(gateway.get_server_info), GetServerInfoRequest {}).await?,
            client,
        ))
    };
    let (caller, client) = match info(TokenFile::Person).await {
        Ok(reached) => reached,
        Err(error) => {
            let is_refused = error
                .downcast_ref::<byleave_client::Error>()
                .is_some_and(|error| error.is_unauthenticated());
            return findings
                .push(Finding::of(if is_refused { "token" } else { "server" }, Err(error)));
        }
    };
    findings.push(Finding::of("server", Ok(format!("version {} answers", caller.version))));
    let accepted = info(TokenFile::Agent).await.map(|_| {
        format!("you are {}, as {}, and the hooks' token is accepted", caller.owner, caller.role())
    });
    findings.push(Finding::of("token", accepted));
    findings.push(match client.call(rpc!(permission.get_policy), GetPolicyRequest::default()).await {
        Ok(found) => {
            let policy = found.policy.unwrap_or_default();
            match byleave_policy::lint(policy.text.as_bytes()).map(|warnings| warnings.len()) {
                Ok(0) if policy.text == byleave_policy::CAREFUL => Finding::of("policy", Ok("the careful policy is in force; `byleave policy reset` lets agents work unasked in the sandbox".into())),
                Ok(0) if policy.version == 0 => Finding::of("policy", Ok("the starter policy is in force".into())),
                Ok(0) => Finding::of("policy", Ok(format!("version {} is in force", policy.version))),
                _ => Finding::warning("policy", "some rules do not do what they seem to; see `byleave policy show | byleave policy lint -`".into()),
            }
        }
        Err(error) => Finding::warning("policy", format!("it cannot be read: {error}; use a member's token")),
    });
    findings.extend(tracked::findings(&client).await);
}

/// Without a sandbox nothing is unsafe, but the commands that it would have held ask.
fn sandbox(home: &Home, settings: &Settings) -> Finding {
    match byleave_sandbox::probe_again(home, settings) {
        Ok(Bubblewrap { path, overlays }) => {
            let caches =
                if overlays { "" } else { ", with no overlays, so most caches start empty" };
            let found = Finding::of("sandbox", Ok(format!("{path} confines commands{caches}")));
            Finding { detail: json!({"bubblewrap": path, "overlays": overlays}), ..found }
        }
        Err(why) => Finding::warning("sandbox", format!("`confine` asks, because {why}")),
    }
}

fn managed(root: &Path, settings: &Settings, findings: &mut Vec<Finding>) {
    for &host in byleave_hosts::ALL {
        let is_installed = install::is_managed(host, root);
        let ignored = install::managed_ignored(host, root, &settings.account.dirs(host));
        if is_installed && ignored.is_empty() {
            let said = format!("{}'s managed settings call byleave", host.name());
            findings.push(Finding::of("hooks.managed", Ok(said)));
        }
        findings.extend(ignored.into_iter().map(|said| match is_installed {
            true => Finding::of("hooks.managed", Err(anyhow!(said))),
            false => Finding::warning("hooks.managed", said),
        }));
    }
}

fn hooks(
    home: &Home,
    settings: &Settings,
    used: &[&dyn Host],
    findings: &mut Vec<Finding>,
) -> Result<()> {
    for &host in byleave_hosts::ALL {
        let hook = hook::command(host, home, settings.ask_timeout_seconds, None)?;
        let fix = format!("run `byleave install {}`", host.name());
        for dir in settings.account.dirs(host) {
            let is_done =
                |hook| install::changes(host, &dir, hook).map(|changes| changes.is_empty());
            let place = format!("{} in {}", host.name(), dir.display());
            let is_installed = is_done(None).is_ok_and(|absent| !absent);
            let setup = Setup {
                account: Account { config_dir: &dir, env: &byleave_state::env, disk: &LocalDisk },
                cwd: &std::env::current_dir().unwrap_or_default(),
                args: &[],
                hook: &hook,
                is_default_home: true,
                has_runner: !is_installed,
            };
            if (is_installed || used.iter().any(|other| other.name() == host.name()))
                && byleave_sandbox::probe(home, settings).is_ok()
                && let Err(obstacle) = host.can_confine(&setup)
            {
                let said = format!("{place} asks where it could confine, since {obstacle}");
                findings.push(Finding::warning("sandbox.host", said));
            }
            findings.push(
                match is_done(None).and_then(|absent| Ok((absent, is_done(Some(&hook))?))) {
                    Ok((true, _)) if used.iter().all(|other| other.name() != host.name()) => {
                        continue;
                    }
                    Ok((true, _)) => Finding::warning(
                        "hooks",
                        format!("{place} calls byleave only under `run`; {fix}"),
                    ),
                    Ok((_, true)) => Finding::of(
                        "hooks",
                        install::check_switched_on(host, &dir)
                            .map(|()| format!("{place} calls byleave")),
                    ),
                    Ok(_) => Finding::of(
                        "hooks",
                        Err(anyhow!("{place} has hooks that are incomplete or out of date; {fix}")),
                    ),
                    Err(error) => Finding::of("hooks", Err(error)),
                },
            );
        }
    }
    Ok(())
}
