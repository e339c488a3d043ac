//! `byleave completions`

use anyhow::Result;
use clap::CommandFactory;

use crate::Cli;
use byleave_output as output;

/// Print the script that completes byleave's commands in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:
  source <(byleave completions bash)
  byleave completions fish > ~/.config/fish/completions/byleave.fish")]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "byleave", &mut script);
    output::write(&String::from_utf8(script)?)
}
