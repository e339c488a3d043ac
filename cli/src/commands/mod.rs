//! One module for each command.

mod answer;
mod audit;
mod backup;
mod budget;
mod check;
mod clean;
mod completions;
mod console;
mod control;
mod decisions;
mod demo;
mod detach;
mod diff;
mod file;
mod grant;
mod hold;
mod inbox;
mod init;
mod install;
mod log;
mod login;
mod merge;
mod pause;
mod people;
mod policy;
mod price;
mod project;
mod prune;
mod run;
mod serve;
mod show;
mod shutdown;
mod status;
mod token;
mod undo;
mod unenforced;
mod uninstall;
mod usage;
mod validate;
mod values;

use anyhow::Result;
use byleave_client::connection_keeper;
use byleave_hook::{self as hook, lease_keeper};
use byleave_process::{on_all_cores, on_this_thread};
use byleave_state::{Home, Settings};

#[derive(clap::Subcommand)]
pub enum Command {
    Init(init::Args),
    Demo(demo::Args),
    Run(run::Args),
    Inbox(inbox::Args),
    Console(console::Args),
    /// Watch runs, answer gates and change settings, in the terminal
    #[command(after_help = "Example:\n  byleave top")]
    Top,
    Show(show::Args),
    Answer(answer::Args),
    Hold(hold::Args),
    Status(status::Args),
    Log(log::Args),
    Send(control::Send),
    Stop(control::Stop),
    Bind(control::Bind),
    Diff(diff::Args),
    Undo(undo::Args),
    Merge(merge::Args),
    Clean(clean::Args),
    Audit(audit::Args),
    Decisions(decisions::Args),
    Usage(usage::Args),
    Price(price::Args),
    Budget(budget::Args),
    Project(project::Args),
    Policy(policy::Args),
    Check(check::Args),
    Grant(grant::Args),
    /// Put your own sessions of one host under byleave
    ///
    /// Installs the hooks in every account of that host.
    #[command(after_help = "Example:\n  byleave install claude-code --dry-run")]
    Install(install::Args),
    Uninstall(uninstall::Args),
    Pause(pause::Args),
    Validate(validate::Args),
    Token(token::Args),
    People(people::Args),
    Login(login::Args),
    /// Go back to the local server, and revoke this machine's agent token
    #[command(after_help = "Example:\n  byleave logout")]
    Logout,
    /// Copy the database as of one moment, also while it is in use
    #[command(after_help = "Example:\n  byleave backup byleave-backup.db")]
    Backup(backup::Args),
    /// Fill a new or lost database from a backup
    ///
    /// SQLite and PostgreSQL take each other's backups.
    #[command(
        after_help = "Example:\n  byleave restore byleave-backup.db --database postgres://db/byleave\n  byleave restore --empty"
    )]
    Restore(backup::Restore),
    Prune(prune::Args),
    Serve(serve::Args),
    Shutdown(shutdown::Args),
    Hook(hook::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Confine(byleave_sandbox::Args),
    #[command(hide = true)]
    Detach,
    #[command(hide = true)]
    Keep(lease_keeper::Args),
    #[command(hide = true)]
    KeepConnection(connection_keeper::Args),
}

impl Command {
    pub fn run(self) -> Result<()> {
        self.warn_of_settings();
        match self {
            Self::Demo(args) => on_this_thread(demo::run(args)),
            Self::Console(args) => on_this_thread(console::run(args)),
            Self::Top => on_this_thread(byleave_dashboard::run()),
            Self::Completions(args) => completions::run(&args),
            Self::Run(args) => on_this_thread(run::run(args)),
            Self::Inbox(args) => on_this_thread(inbox::run(args)),
            Self::Show(args) => on_this_thread(show::run(args)),
            Self::Answer(args) => on_this_thread(answer::run(args)),
            Self::Status(args) => on_this_thread(status::run(args)),
            Self::Log(args) => on_this_thread(log::run(args)),
            Self::Hold(args) => on_this_thread(hold::run(args)),
            Self::Send(args) => on_this_thread(control::send(args)),
            Self::Stop(args) => on_this_thread(control::stop(args)),
            Self::Bind(args) => on_this_thread(control::bind(args)),
            Self::Diff(args) => on_this_thread(diff::run(args)),
            Self::Merge(args) => on_this_thread(merge::run(args)),
            Self::Undo(args) => on_this_thread(undo::run(args)),
            Self::Clean(args) => on_this_thread(clean::run(args)),
            Self::Keep(args) => on_this_thread(lease_keeper::run(args)),
            Self::KeepConnection(args) => on_this_thread(connection_keeper::run(args)),
            Self::Audit(args) => on_this_thread(audit::run(args)),
            Self::Decisions(args) => on_this_thread(decisions::run(args)),
            Self::Project(args) => on_this_thread(project::run(args)),
            Self::Policy(args) => on_this_thread(policy::run(args)),
            Self::Check(args) => on_this_thread(check::run(args)),
            Self::Budget(args) => on_this_thread(budget::run(args)),
            Self::Grant(args) => on_this_thread(grant::run(args)),
            Self::Token(args) => on_this_thread(token::run(args)),
            Self::Serve(args) => on_all_cores(serve::run(args)),
            Self::Shutdown(_) => on_this_thread(shutdown::run()),
            Self::Usage(args) => on_this_thread(usage::run(args)),
            Self::Price(args) => on_this_thread(price::run(args)),
            Self::Init(args) => on_this_thread(init::run(args)),
            Self::Install(args) => install::run(args.host, &args.options, true),
            Self::Uninstall(args) => on_this_thread(uninstall::run(args)),
            Self::Pause(args) => pause::run(&args),
            Self::Validate(args) => on_this_thread(validate::run(args)),
            Self::People(args) => on_this_thread(people::run(args)),
            Self::Login(args) => on_this_thread(login::login(args)),
            Self::Logout => on_this_thread(login::logout()),
            Self::Backup(args) => on_this_thread(backup::backup(args)),
            Self::Restore(args) => on_this_thread(backup::restore(args)),
            Self::Prune(args) => on_this_thread(prune::run(args)),
            Self::Hook(args) => hook::run(&args),
            Self::Confine(args) => byleave_sandbox::confine(&args),
            Self::Detach => detach::run(),
        }
    }

    /// These commands work on despite a mistake in the settings, so they name it.
    fn warn_of_settings(&self) {
        if let Self::Status(_)
        | Self::Inbox(_)
        | Self::Answer(_)
        | Self::Console(_)
        | Self::Check(_)
        | Self::Clean(_)
        | Self::Shutdown(_) = self
            && let Some(warning) = Home::from_env().ok().and_then(|home| Settings::warning(&home))
        {
            byleave_output::complain(&warning);
        }
    }
}
