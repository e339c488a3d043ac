//! `byleave policy import`

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use byleave_hosts::{
    ALL, Host,
    import::{self, Converted, Destination, Note, Origin, Source},
};
use byleave_policy::PolicyFile;
use byleave_proto::v1::{Policy, Scope};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};

use super::{
    ScopeArgs,
    discover::{Owner, Places, agent_of, real},
    file, stored,
};
use byleave_client::Client;
use byleave_output::{self as output, Format, json, text};

/// The arguments of `byleave policy import`.
#[derive(clap::Args)]
#[command(about = format!("Bring in the rules of {}", byleave_hosts::choices(|host| host.title)))]
#[command(after_help = "Example:\n  byleave policy import --dry-run\n  \
    byleave policy import ~/.claude/settings.json .claude/settings.json ~/.codex/rules/*.rules")]
pub struct Args {
    /// The hosts' files; each goes to the scope that its place suggests [default: pi's files in
    /// your home and the current directory]
    paths: Vec<PathBuf>,
    /// Whose files they are, where neither name nor content says
    #[arg(long, value_name = "HOST", requires = "paths", value_parser = host_parser())]
    from: Option<&'static dyn Host>,
    /// Print the policies and set nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    scope: ScopeArgs,
}

fn host_parser() -> impl TypedValueParser<Value = &'static dyn Host> {
    PossibleValuesParser::new(ALL.iter().map(|host| host.name()))
        .try_map(|name| byleave_hosts::parse(&name))
}

/// The files that go to one scope.
struct Group {
    scope: Scope,
    files: Vec<String>,
    sources: Vec<Source>,
    notes: Vec<Note>,
}

pub async fn run(args: Args, format: Format) -> Result<()> {
    let (client, places) = (Client::admin()?, Places::from_env()?);
    let (chosen, searching) = (args.scope.resolve(&client).await?, args.paths.is_empty());
    ensure!(!searching || chosen.is_none(), "name the file to import into that scope");
    let paths = if searching { places.default_files()? } else { args.paths };

    // Everything is read before anything is set, so that one bad file changes nothing.
    let (mut groups, mut skipped) = (Vec::new(), Vec::new());
    for path in paths {
        let name = path.display().to_string();
        let read = read(&path, &places, args.from);
        let Some((source, owner)) =
            read.with_context(|| format!("nothing was imported: {name}"))?
        else {
            ensure!(searching, "{name} has no `permission` in its front matter; leave it out");
            continue;
        };
        match scope_of(&client, &path, owner, chosen.clone()).await? {
            Some(scope) => gather(&mut groups, scope, &name, source),
            None if searching => skipped.push(name),
            None => bail!("{name} {UNREGISTERED}, or name a scope"),
        }
    }
    ensure!(
        !(groups.is_empty() && skipped.is_empty()),
        "{}; name a file, such as ~/.claude/settings.json",
        places.nothing_found()
    );
    groups.sort_by_key(|group| {
        (
            !group.scope.agent.is_empty(),
            !group.scope.stage.is_empty(),
            !group.scope.project_id.is_empty(),
        )
    });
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

fn read(
    path: &Path,
    places: &Places,
    from: Option<&'static dyn Host>,
) -> Result<Option<(Source, Owner)>> {
    let text = file::read(path)?;
    // Standard input has no place, so only its content can say whose it is.
    let place = if path == Path::new("-") { path.to_owned() } else { path::absolute(path)? };
    let dir = place.parent().map(real);
    let origin = Origin {
        path: &place.to_string_lossy(),
        stated: from,
        placed: places.host_of(&place),
        in_project: matches!(places.owner_of(&place, None), Owner::Project(_)),
        dir: dir.as_deref(),
        home: Some(places.home()),
    };
    let source = Source::read(&text, origin)?;
    Ok(source.map(|source| {
        let owner = places.owner_of(&place, Some(source.host()));
        (source, owner)
    }))
}

/// `None` for a file of a project that is not registered, which must not pass for the default.
async fn scope_of(
    client: &Client,
    path: &Path,
    owner: Owner,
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
    let users = Scope { agent, ..Scope::default() };
    let (Owner::Project(directory) | Owner::ProjectIfAny(directory)) = &owner else {
        return Ok(Some(users));
    };
    let path = directory.to_str().context("the path is not UTF-8; rename the directory")?;
    Ok(match client.checkout_holding(path).await? {
        Some((project_id, _)) => Some(Scope { project_id, ..users }),
        None => matches!(owner, Owner::ProjectIfAny(_)).then_some(users),
    })
}

/// Adds a file to the group for its scope, and its rules for single agents to theirs.
fn gather(groups: &mut Vec<Group>, scope: Scope, name: &str, source: Source) {
    let mut notes = Vec::new();
    for (agent, own) in source.agents() {
        if scope.managed || !scope.agent.is_empty() || !scope.stage.is_empty() {
            let message = "left out: this scope has none for agents within it".to_owned();
            notes.push(Note { entry: format!("agent {agent}"), message });
        } else {
            add(groups, Scope { agent, ..scope.clone() }, name, own, Vec::new());
        }
    }
    add(groups, scope, name, source, notes);
}

fn add(groups: &mut Vec<Group>, scope: Scope, name: &str, source: Source, notes: Vec<Note>) {
    let Some(group) = groups.iter_mut().find(|group| group.scope == scope) else {
        return groups.push(Group {
            scope,
            files: vec![name.into()],
            sources: vec![source],
            notes,
        });
    };
    group.files.push(name.into());
    group.files.dedup();
    group.sources.push(source);
    group.notes.extend(notes);
}

/// The policy for each group. Those of wider scopes come first.
async fn convert(client: &Client, groups: &[Group]) -> Result<Vec<Converted>> {
    let parse =
        |text: Option<String>| text.map(|text| PolicyFile::parse(text.as_bytes())).transpose();
    let mut policies: Vec<Converted> = Vec::new();
    for Group { scope, files, sources, notes } in groups {
        let (mut wider, mut wider_sources) = (Vec::new(), Vec::new());
        for scope in wider_than(scope) {
            let text = match groups.iter().zip(&policies).find(|(group, _)| group.scope == scope) {
                Some((group, converted)) => {
                    wider_sources.extend(&group.sources);
                    Some(converted.text.clone())
                }
                None => stored::text_in(client, scope).await?,
            };
            wider.extend(parse(text)?);
        }
        let replaced = parse(stored::text_in(client, scope.clone()).await?)?;
        let destination = Destination {
            is_default: *scope == Scope::default(),
            replaced: replaced.as_ref(),
            wider: &wider,
            wider_sources: &wider_sources,
        };
        let mut converted = import::convert(&Vec::from_iter(sources), destination)
            .with_context(|| format!("nothing was imported: {}", files.join(" and ")))?;
        converted.notes.extend(notes.iter().cloned());
        policies.push(converted);
    }
    Ok(policies)
}

/// The scopes that apply wherever `scope` does, weakest first.
fn wider_than(scope: &Scope) -> Vec<Scope> {
    let project = Scope { project_id: scope.project_id.clone(), ..Scope::default() };
    let in_any_project = Scope { project_id: String::new(), ..scope.clone() };
    let mut wider = Vec::new();
    for one in [Scope::default(), project, in_any_project] {
        if one != *scope && !scope.managed && !wider.contains(&one) {
            wider.push(one);
        }
    }
    wider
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
    let mut hosts: Vec<_> =
        group.sources.iter().map(|source| source.host().about().title).collect();
    hosts.sort();
    hosts.dedup();
    let files = text::line(&format!("{} ({})", group.files.join(", "), hosts.join(", ")));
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
