//! `byleave policy import`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use byleave_policy::{
    PolicyFile,
    import::{self, ClaudeSettings, Converted, Destination, Note},
};
use byleave_proto::v1::{Policy, Scope};
use serde_json::{Value, json};

use super::{
    ScopeArgs,
    discover::{Places, agent_of},
    file, stored,
};
use crate::{
    client::Client,
    output::{self, Format, json, text},
};

/// Bring in pi-permission-system's files, or convert Claude Code's permissions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave policy import --dry-run\n  \
    byleave policy import ~/.claude/settings.json .claude/settings.json")]
pub struct Args {
    /// pi's config.json or agent files, or Claude Code's settings; each goes to the scope that its
    /// place suggests [default: pi's files in your home and the current directory]
    paths: Vec<PathBuf>,
    /// Print the policies and set nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    scope: ScopeArgs,
}

enum Source {
    Policy(String),
    Claude(Vec<ClaudeSettings>),
}

/// The files that go to one scope.
struct Group {
    scope: Scope,
    files: Vec<String>,
    source: Source,
}

pub async fn run(args: Args, format: Format) -> Result<()> {
    let (client, places) = (Client::admin()?, Places::from_env()?);
    let (chosen, searching) = (args.scope.resolve(&client).await?, args.paths.is_empty());
    ensure!(!searching || chosen.is_none(), "name the file to import into that scope");
    let paths = if searching { places.pi_files()? } else { args.paths };

    // Everything is read before anything is set, so that one bad file changes nothing.
    let (mut groups, mut skipped) = (Vec::new(), Vec::new());
    for path in paths {
        let name = path.display().to_string();
        let source =
            read(&path, &places).with_context(|| format!("nothing was imported: {name}"))?;
        let Some(source) = source else {
            ensure!(searching, "{name} has no `permission` in its front matter; leave it out");
            continue;
        };
        match scope_of(&client, &places, &path, chosen.clone()).await? {
            Some(scope) => gather(&mut groups, Group { scope, files: vec![name], source })?,
            None if searching => skipped.push(name),
            None => bail!("{name} {UNREGISTERED}, or name a scope"),
        }
    }
    ensure!(
        !(groups.is_empty() && skipped.is_empty()),
        "pi has no rules in {} or ./.pi; name a file, such as ~/.claude/settings.json",
        places.pi().display()
    );
    groups.sort_by_key(|group| group.scope != Scope::default());
    let policies = convert(&client, &groups).await?;

    let mut report = Vec::new();
    for (group, converted) in groups.iter().zip(&policies) {
        let (scope, text) = (Some(group.scope.clone()), converted.text.clone());
        let policy = match args.dry_run {
            true => None,
            false => Some(stored::store(&client, scope, text, None).await?),
        };
        match format.json {
            true => report.push(entry(group, converted, policy.as_ref())?),
            false => output::print(&describe(group, converted, policy.as_ref()))?,
        }
    }
    if format.json {
        return json::print([("imports", report.into()), ("skipped", skipped.into())]);
    }
    let skip = |name| output::print(&text::line(&format!("Skipped: {name} {UNREGISTERED}.")));
    skipped.iter().try_for_each(skip)
}

const UNREGISTERED: &str = "is in no registered project; add one with `byleave project add PATH`";

fn read(path: &Path, places: &Places) -> Result<Option<Source>> {
    let text = file::read(path)?;
    if agent_of(path).is_some() {
        return Ok(import::pi_agent(&text)?.map(Source::Policy));
    }
    if let Some(settings) = ClaudeSettings::parse(text.as_bytes(), &places.claude_root(path))? {
        return Ok(Some(Source::Claude(vec![settings])));
    }
    let is_settings = path.ends_with("settings.json") || path.ends_with("settings.local.json");
    match PolicyFile::parse(text.as_bytes()) {
        Ok(file) if !is_settings || file.rule_count() > 0 => Ok(Some(Source::Policy(text))),
        Err(error) if !is_settings => Err(error.into()),
        _ => bail!("it has no `permissions`; leave it out"),
    }
}

/// `None` for a file of a project that is not registered, which must not pass for the default.
async fn scope_of(
    client: &Client,
    places: &Places,
    path: &Path,
    chosen: Option<Scope>,
) -> Result<Option<Scope>> {
    let agent = agent_of(path).unwrap_or_default().to_owned();
    match chosen {
        Some(scope)
            if !scope.project_id.is_empty() && scope.agent.is_empty() && scope.stage.is_empty() =>
        {
            return Ok(Some(Scope { agent, ..scope }));
        }
        Some(scope) => return Ok(Some(scope)),
        None => {}
    }
    let Some(directory) = places.project_of(path) else {
        return Ok(Some(Scope { agent, ..Scope::default() }));
    };
    let path = directory.to_str().context("the path is not UTF-8; rename the directory")?;
    let checkout = client.checkout_holding(path).await?;
    Ok(checkout.map(|(project_id, _)| Scope { project_id, agent, ..Scope::default() }))
}

fn gather(groups: &mut Vec<Group>, new: Group) -> Result<()> {
    let Some(group) = groups.iter_mut().find(|group| group.scope == new.scope) else {
        groups.push(new);
        return Ok(());
    };
    group.files.extend(new.files);
    match (&mut group.source, new.source) {
        (Source::Claude(all), Source::Claude(more)) => all.extend(more),
        _ => bail!("{} would replace each other; import one", group.files.join(" and ")),
    }
    Ok(())
}

/// The policy for each group. The default scope's group, if any, comes first.
async fn convert(client: &Client, groups: &[Group]) -> Result<Vec<Converted>> {
    let mut policies: Vec<Converted> = Vec::new();
    let mut users: &[ClaudeSettings] = &[];
    for Group { scope, files, source } in groups {
        let converted = match source {
            Source::Policy(text) => Converted { text: text.clone(), notes: Vec::new() },
            Source::Claude(settings) if *scope == Scope::default() => {
                users = settings;
                import::claude_code(settings, Destination::Default)
            }
            Source::Claude(settings) => {
                let mut weaker = Vec::new();
                for wider in wider_than(scope) {
                    let new = groups.iter().zip(&policies).find(|(group, _)| group.scope == wider);
                    let text = match new {
                        Some((_, converted)) => Some(converted.text.clone()),
                        None => stored::text_in(client, wider).await?,
                    };
                    weaker.extend(text.map(|text| PolicyFile::parse(text.as_bytes())).transpose()?);
                }
                above(settings, users, &weaker)
            }
        };
        let warnings = byleave_policy::lint(converted.text.as_bytes())
            .with_context(|| format!("nothing was imported: {}", files.join(", ")))?;
        let dead = warnings.into_iter().filter(|_| matches!(source, Source::Policy(_)));
        let dead = dead.map(|warning| Note { entry: warning.message, message: warning.hint });
        policies.push(Converted {
            notes: converted.notes.into_iter().chain(dead).collect(),
            ..converted
        });
    }
    Ok(policies)
}

fn wider_than(scope: &Scope) -> Vec<Scope> {
    let project = Scope { project_id: scope.project_id.clone(), ..Scope::default() };
    let mut wider = vec![Scope::default(), project];
    wider.dedup();
    wider.retain(|wider| wider != scope && !scope.managed);
    wider
}

/// In Claude Code the user's denies beat a project's allows, so they are stated again after them.
fn above(own: &[ClaudeSettings], users: &[ClaudeSettings], weaker: &[PolicyFile]) -> Converted {
    let destination = Destination::Above(weaker);
    let mut notes = import::claude_code(own, destination).notes;
    if users.is_empty() && !weaker.is_empty() {
        let message = "these allows override the denies of wider scopes; to keep the denies of your \
            own settings on top, name ~/.claude/settings.json in the same command";
        notes.push(Note { entry: "scope".to_owned(), message: message.to_owned() });
    }
    Converted { text: import::claude_code(&[users, own].concat(), destination).text, notes }
}

fn entry(group: &Group, converted: &Converted, policy: Option<&Policy>) -> Result<Value> {
    let note = |note: &Note| json!({"entry": note.entry, "message": note.message});
    Ok(json!({
        "files": group.files,
        "scope": json::one(&group.scope)?,
        "text": converted.text,
        "notes": converted.notes.iter().map(note).collect::<Value>(),
        "version": policy.map(|policy| policy.version),
    }))
}

fn describe(group: &Group, converted: &Converted, policy: Option<&Policy>) -> String {
    let files = text::line(&group.files.join(", "));
    let mut lines = vec![match policy {
        Some(policy) => format!("Imported {files}. {}", stored::in_force(policy)),
        None => {
            let (scope, policy) =
                (text::line(&words(&group.scope)), stored::printable(&converted.text));
            format!("{files} would replace the policy of {scope} with:\n{policy}")
        }
    }];
    let note = |Note { entry, message }: &Note| text::line(&format!("  {entry}: {message}"));
    lines.extend(converted.notes.iter().map(note));
    lines.join("\n")
}

fn words(scope: &Scope) -> String {
    let parts = [("project", &scope.project_id), ("agent", &scope.agent), ("stage", &scope.stage)];
    let named = parts.into_iter().filter(|(_, name)| !name.is_empty());
    let named: Vec<_> = named.map(|(kind, name)| format!("{kind} {name}")).collect();
    match named.is_empty() {
        true if scope.managed => "the managed scope".to_owned(),
        true => "the default scope".to_owned(),
        false => named.join(", "),
    }
}
