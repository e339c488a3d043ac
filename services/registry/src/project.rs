//! How a project is named, and the changes that it can go through. Pure.

use byleave_disk::git;
use byleave_domain::{Caller, Error, Result, ids, limits, time};
use byleave_proto::v1::{Checkout, Project, Role};

use crate::directory::Directory;

const CHECKOUTS: usize = 10_000;
const REMOTES: usize = 100;
const ACCOUNTS: usize = 20;

/// A project for `directory`, named `name` or else after the directory.
pub fn new(directory: &Directory, name: &str, caller: &Caller) -> Result<Project> {
    limits::check("the bytes in a project's name", name, limits::NAME_BYTES)?;
    let checkout = checkout(directory, caller);
    let folder = checkout.path.rsplit('/').next().map(|folder| folder.trim_end_matches(".git"));
    let folder = folder.filter(|folder| !folder.is_empty());
    let name = Some(name.trim()).filter(|name| !name.is_empty()).or(folder).unwrap_or("root");
    Ok(Project {
        id: id(name),
        name: name.to_owned(),
        checkouts: vec![checkout],
        created_at: Some(time::timestamp(time::now())),
        created_by: caller.owner.clone(),
        ..Project::default()
    })
}

pub fn checkout(directory: &Directory, caller: &Caller) -> Checkout {
    Checkout {
        machine: directory.machine.clone(),
        path: directory.identity(),
        added_by: caller.owner.clone(),
    }
}

/// The newest checkout comes first, so that it is the one a bind on its machine uses.
pub fn attach(project: &mut Project, checkout: Checkout) -> Result<()> {
    if project.checkouts.len() >= CHECKOUTS {
        return Err(Error::Limit { name: "a project's checkouts", limit: CHECKOUTS });
    }
    if position(project, &checkout.machine, &checkout.path).is_none() {
        project.checkouts.insert(0, checkout);
    }
    Ok(())
}

/// Puts `to` in place of the checkout at `from`, or of the only one on its machine.
pub fn relocate(project: &mut Project, from: &str, to: Checkout, caller: &Caller) -> Result<()> {
    let here = project.checkouts.iter().filter(|checkout| checkout.machine == to.machine);
    let here: Vec<_> = here.map(|checkout| checkout.path.clone()).collect();
    let arrived = here.contains(&to.path);
    let from = match (from, here.as_slice()) {
        ("", [only]) => only,
        // A retry finds the move done.
        _ if arrived && !from.is_empty() && !here.iter().any(|path| path == from) => return Ok(()),
        ("", []) => {
            return Err(Error::Conflict(format!(
                "project {} has no checkout on this machine; attach one",
                project.id
            )));
        }
        ("", several) => {
            return Err(Error::Invalid(format!(
                "say which checkout moved: {}",
                several.join(", ")
            )));
        }
        (from, _) => from,
    };
    detach(project, &to.machine, from, caller)?;
    attach(project, to)
}

/// Whether `directory` is a clone that has one of the project's declared remotes.
pub fn declares(project: &Project, directory: &Directory) -> bool {
    directory.remotes().iter().any(|remote| project.remotes.contains(remote))
}

pub fn detach(project: &mut Project, machine: &str, path: &str, caller: &Caller) -> Result<()> {
    let index =
        position(project, machine, path).ok_or_else(|| Error::not_found("checkout", path))?;
    may_change(caller, &project.checkouts.remove(index).added_by)
}

pub fn remove(project: &mut Project, caller: &Caller) -> Result<()> {
    may_change(caller, &project.created_by)?;
    if caller.role < Role::Admin && !project.remotes.is_empty() {
        // Its denies would no longer reach a new clone.
        return Err(Error::Forbidden(
            "it has declared remotes, so removing it takes an admin".into(),
        ));
    }
    project.checkouts.drain(..).try_for_each(|checkout| may_change(caller, &checkout.added_by))?;
    project.remotes.clear();
    project.removed_at = Some(time::timestamp(time::now()));
    Ok(())
}

pub fn set_remotes(project: &mut Project, urls: &[String]) -> Result<()> {
    if urls.len() > REMOTES {
        return Err(Error::Limit { name: "a project's remotes", limit: REMOTES });
    }
    let remote = |url: &String| {
        limits::check("the bytes in a remote", url, limits::NAME_BYTES)?;
        git::remote(url).ok_or_else(|| {
            Error::Invalid(
                "a remote must name a host and a path, as in git@host:team/api.git".into(),
            )
        })
    };
    project.remotes = urls.iter().map(remote).collect::<Result<_>>()?;
    project.remotes.sort();
    project.remotes.dedup();
    Ok(())
}

pub fn set_accounts(project: &mut Project, accounts: Vec<String>) -> Result<()> {
    if accounts.len() > ACCOUNTS {
        return Err(Error::Limit { name: "a project's accounts", limit: ACCOUNTS });
    }
    for name in &accounts {
        limits::check("the bytes in an account's name", name, limits::NAME_BYTES)?;
        if name.trim().is_empty() {
            return Err(Error::Invalid("an account's name cannot be blank".into()));
        }
    }
    project.required_accounts = accounts;
    Ok(())
}

fn position(project: &Project, machine: &str, path: &str) -> Option<usize> {
    project.checkouts.iter().position(|known| known.machine == machine && known.path == path)
}

/// Taking a directory out of a project also takes it from under that project's rules.
fn may_change(caller: &Caller, added_by: &str) -> Result<()> {
    if caller.role == Role::Admin || caller.owner == added_by {
        return Ok(());
    }
    Err(Error::Forbidden(format!("{added_by} added that, so changing it takes them or an admin")))
}

/// Readable, safe in any command line, and free of the path, so that it survives a move.
fn id(name: &str) -> String {
    const RANDOM_CHARS: usize = 8;
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String =
        words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(24).collect();
    let slug = if slug.is_empty() { "project" } else { slug.trim_end_matches('-') };
    ids::random(slug).chars().take(slug.len() + 1 + RANDOM_CHARS).collect()
}
