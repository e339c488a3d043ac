//! The self-hosted control plane for coding agents: its command line, which parses arguments and prints.

mod commands;
mod help;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

/// One policy, one inbox, one registry of projects and one record for all your coding agents.
#[derive(Parser)]
#[command(name = "byleave", version, max_term_width = 100)]
#[command(
    after_help = "Example:\n  byleave init\n  byleave run --topic \"Fix the rounding in billing\""
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// These run for every tool call, so they do not wait for the other commands to be described.
#[derive(Parser)]
#[command(name = "byleave")]
enum PerCall {
    Hook(byleave_hook::Args),
    Shell(byleave_hook::shell::Args),
    Confine(byleave_sandbox::Args),
}

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    let result = match PerCall::try_parse() {
        Ok(PerCall::Hook(args)) => byleave_hook::run(&args),
        Ok(PerCall::Shell(args)) => byleave_hook::shell::run(&args),
        Ok(PerCall::Confine(args)) => byleave_sandbox::confine(&args),
        Err(_) => run_any_command(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            byleave_output::complain(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// Kept apart, since its stack frame has room for every command and takes 50 page faults to open.
#[inline(never)]
fn run_any_command() -> anyhow::Result<()> {
    let matches = help::grouped(Cli::command()).try_get_matches();
    match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli.command.run(),
        Err(usage) => match byleave_hook::named_host().filter(|_| usage.use_stderr()) {
            Some(host) => byleave_hook::misconfigured(host, &usage),
            None => usage.exit(),
        },
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_well_formed_and_has_an_example() {
        fn check(command: &clap::Command) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.contains("byleave "), "{} has no example", command.get_name());
            command.get_subcommands().filter(|command| !command.is_hide_set()).for_each(check);
        }
        super::Cli::command().debug_assert();
        check(&super::Cli::command());
    }
}
