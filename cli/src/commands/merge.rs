//! `byleave merge`

use anyhow::{Context, Result, bail, ensure};
use byleave_domain::{ids, prelude::*};
use byleave_proto::v1::{event::Body, *};
use byleave_worktree::Merged;

use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, change, json, record, text};
use byleave_runner::{
    background,
    review::{self, LocalChange},
    terminal,
};

/// How far from its end a journal is searched for the last reply.
const RECENT_EVENTS: u64 = 100;

/// Review a run's change, and merge it into its project's checkout
///
/// The change becomes one commit on the checkout's branch. Nothing is pushed.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  byleave merge last\n  byleave merge run-1f8s0c4bq2mh7d9k --yes"
)]
pub struct Args {
    /// The run's id, from `byleave status`, or `last`
    run: String,
    /// Merge without asking, if the change is still the one that its card or `byleave diff` showed
    #[arg(long, short)]
    yes: bool,
    /// Send a conflict to the agent without asking
    #[arg(long)]
    send_conflict: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let run = client.run(&args.run).await?;
    let (change, reply) = (local_change(&client, &run).await?, last_reply(&client, &run).await?);
    let (worktree, _) = change.mergeable.as_ref().context("the run has no worktree")?;
    // A kill can come between a merge and its record.
    if let Some(recorded) = run.change.as_ref().filter(|_| run.review.is_none())
        && let Some(commit) = worktree.merged_as(&recorded.id)
    {
        return record(&client, &run, recorded, commit.to_owned(), args.format).await;
    }
    ensure!(!change.files.is_empty(), "{} has no change that is still to be merged", run.id);
    ensure!(
        !change.summary.target.is_empty(),
        "the project's checkout is on no branch; switch it to one"
    );
    let is_asked = !args.format.json && terminal::is_attended();
    if args.yes {
        let is_shown = worktree.shown().is_none_or(|id| id == change.summary.id);
        ensure!(
            is_shown && run.change.as_ref() == Some(&change.summary),
            "its change is not the one that was shown last; see it with `byleave diff {}`",
            run.id
        );
    } else {
        ensure!(
            is_asked,
            "nobody is here to review it; see `byleave diff {}`, then add --yes",
            run.id
        );
        change.record(&client, &run).await?;
        match choose(&run, &change, &reply).await? {
            Choice::Merge => {}
            Choice::Discard => {
                return record(&client, &run, &change.summary, String::new(), args.format).await;
            }
            Choice::Changes(asked) => {
                return send(&client, &run, format!("{asked}\n\n{SAY_WHEN_READY}")).await;
            }
        }
    }
    let conflict = match change.merge(&run, &reply).await.context("nothing was merged")? {
        Merged::Commit(commit) => {
            return record(&client, &run, &change.summary, commit, args.format).await;
        }
        Merged::Conflict(conflict) => conflict,
    };
    let target = &change.summary.target;
    let problem =
        text::line(&format!("it conflicts with {target} in {}", conflict.paths.join(", ")));
    let question = format!("Not merged: {problem}. Send that to the agent?");
    let is_wanted = args.send_conflict || (is_asked && terminal::agrees(&question, true).await?);
    if !is_wanted {
        bail!("nothing was merged: {problem}; --send-conflict has the agent resolve that");
    }
    send(&client, &run, conflict.instructions(target)).await?;
    bail!("nothing was merged yet: {problem}, which the agent is to resolve")
}

async fn local_change(client: &Client, run: &Run) -> Result<LocalChange> {
    let id = &run.id;
    ensure!(
        review::worktree_of(run).is_some(),
        "{id} has no worktree of its own, so what it changed is in {} already",
        run.dir
    );
    ensure!(
        run.machine_id() == client.home().machine_id()?,
        "the worktree of {id} is on another machine; answer its card, or run this command there"
    );
    ensure!(
        run.running_sessions().all(|session| !session.in_turn),
        "{id} is still at work; wait for its turn to end, or run `byleave stop {id}`"
    );
    LocalChange::read(client.home(), run)
        .await?
        .with_context(|| format!("the worktree of {id} is gone"))
}

async fn last_reply(client: &Client, run: &Run) -> Result<String> {
    let after_seq = run.last_seq.saturating_sub(RECENT_EVENTS);
    let request = ListEventsRequest {
        run_id: run.id.clone(),
        after_seq,
        with_text: true,
        ..Default::default()
    };
    let events = client.list(rpc!(session.list_events), request).await?;
    let last = events.into_iter().rfind(|event| matches!(event.body, Some(Body::TurnEnd(_))));
    Ok(last.map(|event| event.text).unwrap_or_default())
}

enum Choice {
    Merge,
    Changes(String),
    Discard,
}

async fn choose(run: &Run, change: &LocalChange, reply: &str) -> Result<Choice> {
    output::print(&format!("{}\n\n{}", change::whole(&change.files), record::heading(run)))?;
    if !review::summary(reply).is_empty() {
        output::print(&text::block("│ ", review::summary(reply)))?;
    }
    let Change { target, .. } = &change.summary;
    let question = text::line(&format!(
        "Merge {} into {target}? [m]erge, ask for [c]hanges, [d]iscard, or [N]othing: ",
        change.summary.size()
    ));
    match terminal::ask(&question).await?.to_lowercase().as_str() {
        "m" | "merge" => return Ok(Choice::Merge),
        "d" | "discard" => return Ok(Choice::Discard),
        "c" | "changes" => match terminal::ask("What is to change? ").await? {
            asked if asked.is_empty() => {}
            asked => return Ok(Choice::Changes(asked)),
        },
        _ => {}
    }
    bail!("nothing was merged")
}

/// Sends the agent a message, and resumes its run in the background if that has ended.
async fn send(client: &Client, run: &Run, text: String) -> Result<()> {
    let request =
        SendMessageRequest { request_id: ids::request_id(), run_id: run.id.clone(), text };
    if !client.call(rpc!(gateway.send_message), request).await?.run.unwrap_or_default().is_live() {
        background::start(["--resume".into(), run.id.clone().into()])?;
    }
    output::complain(&format!(
        "sent to the agent; `byleave log {} --follow` shows its work",
        run.id
    ));
    Ok(())
}

/// An empty `commit` means that the change is discarded.
async fn record(
    client: &Client,
    run: &Run,
    change: &Change,
    commit: String,
    format: Format,
) -> Result<()> {
    let review = Some(Review { change: Some(change.clone()), commit, by: None });
    let request = RecordReviewRequest { run_id: run.id.clone(), review };
    let run =
        client.patient().call(rpc!(gateway.record_review), request).await?.run.unwrap_or_default();
    if format.json {
        return json::print([("run", json::one(&run)?)]);
    }
    let sentence = run.review.clone().unwrap_or_default().sentence();
    output::print(&text::line(&format!(
        "{sentence}. `byleave clean {}` removes its worktree.",
        run.id
    )))
}
