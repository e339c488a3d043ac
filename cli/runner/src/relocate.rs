//! Moving a bound run into its project, between two turns.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use byleave_proto::v1::{Moved, Run};

use super::{Plan, progress, session::Session};
use crate::worktree;

/// Moves `dir` if the run was bound or has lost its directory. Returns what to tell the agent.
pub async fn move_if_needed(
    plan: &Plan,
    session: &Session,
    dir: &mut PathBuf,
) -> Result<Option<String>> {
    let run = session.run();
    let moved = if !run.move_to.is_empty() {
        enter(plan, &run, &run.move_to).await
    } else if dir.is_dir() || session.checkout.is_empty() {
        return Ok(None);
    } else if run.worktrees.is_empty() {
        Ok(Moved { inherited: Vec::new(), path: session.checkout.clone(), ..Moved::default() })
    } else {
        enter(plan, &run, &session.checkout).await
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
        Err(error) => {
            progress::not_moved(&run, &error);
            session.record_move(Err(format!("{error:#}"))).await.map(Some)
        }
    }
}

/// Renames the branch of the run's worktree after the name that the agent gave the run.
pub async fn name_branch(session: &Session) -> Result<()> {
    let run = session.run();
    let here = run.worktrees.last().filter(|made| made.path == run.dir && run.move_to.is_empty());
    let Some(made) = here.filter(|made| made.branch != branch(&run)) else { return Ok(()) };
    // If git refuses the new name, the branch keeps its old one.
    if worktree::rename_branch(Path::new(&made.worktree), &made.branch, &branch(&run)).await.is_ok()
    {
        session
            .record_move(Ok(Moved { inherited: Vec::new(), branch: branch(&run), ..made.clone() }))
            .await?;
    }
    Ok(())
}

/// The run's place in the project at `checkout`: a worktree or, without git, the checkout itself.
async fn enter(plan: &Plan, run: &Run, checkout: &str) -> Result<Moved> {
    let Some(within) = worktree::place_in_repository(Path::new(checkout)).await? else {
        return Ok(Moved { inherited: Vec::new(), path: checkout.to_owned(), ..Moved::default() });
    };
    let parent = plan.work_dir.join(&run.bound_project_id);
    let top = super::session::private_dir(&parent)?.join(&run.id);
    let text = |path: &Path| path.to_str().map(str::to_owned).context("`work_dir` is not UTF-8");
    let earlier = run.worktrees.iter().find(|made| Path::new(&made.worktree) == top);
    let branch = earlier.map_or_else(|| branch(run), |made| made.branch.clone());
    worktree::add(Path::new(checkout), &top, &branch).await?;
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
