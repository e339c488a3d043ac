//! Moving a bound run into its project, between two turns.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use byleave_proto::v1::{Moved, Run};

use byleave_worktree::{self as worktree, Worktree};

use super::{Plan, blocking, progress, review, session::Session};

/// Moves `dir` if the run was bound or has lost its directory. Returns what to tell the agent.
pub async fn move_if_needed(
    plan: &Plan,
    session: &Session,
    dir: &mut PathBuf,
) -> Result<Option<String>> {
    let run = session.run();
    let moved = if !run.move_to.is_empty() {
        enter(plan, session, &run, &run.move_to).await
    } else if dir.is_dir() || session.checkout.is_empty() {
        return Ok(None);
    } else if run.worktrees.is_empty() {
        Ok(Moved { inherited: Vec::new(), path: session.checkout.clone(), ..Moved::default() })
    } else {
        enter(plan, session, &run, &session.checkout).await
    };
    let recorded = match moved {
        Ok(moved) => session.record_move(Ok(moved.clone())).await.map(|notice| (moved, notice)),
        Err(error) => Err(error),
    };
    match recorded {
        Ok((moved, notice)) => {
            progress::moved(&moved);
            *dir = moved.path.into();
            Ok(Some(notice))
        }
        // Its host would start in the very checkout that it was to stay out of.
        Err(error) if !run.topic && Path::new(&run.move_to) == dir => {
            Err(error.context("the run could not get a worktree"))
        }
        Err(error) => {
            progress::not_moved(&run, &error);
            session.record_move(Err(format!("{error:#}"))).await.map(Some)
        }
    }
}

/// Renames the branch of the run's worktree after the name that the agent gave the run.
pub async fn name_branch(session: &Session) -> Result<()> {
    let run = session.run();
    let renamed = review::worktree_of(&run).filter(|made| made.branch != branch(&run));
    let Some(made) = renamed else { return Ok(()) };
    let worktree = Worktree::open(session.client.home(), made.worktree.as_ref());
    // If git refuses the new name, the branch keeps its old one.
    if worktree.and_then(|it| it.rename_branch(&made.branch, &branch(&run))).is_ok() {
        session
            .record_move(Ok(Moved { inherited: Vec::new(), branch: branch(&run), ..made.clone() }))
            .await?;
    }
    Ok(())
}

/// The run's place in the project at `checkout`: a worktree or, without git, the checkout itself.
async fn enter(plan: &Plan, session: &Session, run: &Run, checkout: &str) -> Result<Moved> {
    let Some(within) = worktree::place_in_repository(Path::new(checkout))? else {
        anyhow::ensure!(!plan.wants_worktree, "{checkout} is in no git repository with a commit");
        return Ok(Moved { inherited: Vec::new(), path: checkout.to_owned(), ..Moved::default() });
    };
    let parent = plan.work_dir.join(&run.bound_project_id);
    let top = super::session::private_dir(&parent)?.join(&run.id);
    let text = |path: &Path| path.to_str().map(str::to_owned).context("`work_dir` is not UTF-8");
    let earlier = run.worktrees.iter().find(|made| Path::new(&made.worktree) == top);
    let branch = earlier.map_or_else(|| branch(run), |made| made.branch.clone());
    if earlier.is_none() && worktree::has_uncommitted_changes(checkout.as_ref()) {
        progress::notice(&format!(
            "the worktree starts without what is not committed in {checkout}"
        ));
    }
    let (home, from, to, name) =
        (session.client.home().clone(), checkout.to_owned(), top.clone(), branch.clone());
    blocking(move || Worktree::create(&home, from.as_ref(), &to, &name)).await?;
    let path: PathBuf = top.iter().chain(&within).collect();
    Ok(Moved { inherited: Vec::new(), path: text(&path)?, worktree: text(&top)?, branch })
}

fn branch(run: &Run) -> String {
    match run.name.as_str() {
        "" => format!("byleave/{}", run.id),
        name => format!(
            "byleave/{name}-{}",
            run.id.chars().skip("run-".len()).take(6).collect::<String>()
        ),
    }
}
