//! `byleave policy`

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use byleave_proto::v1::{GetPolicyRequest, SetPolicyRequest};
use byleave_runtime::{ids, limits::MESSAGE_BYTES};

use crate::{
    client::{Client, rpc},
    output::{self, Format, json, text},
};

/// Set and show the rules for tool calls
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  byleave policy show > policy.jsonc\n  byleave policy set policy.jsonc"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Replace the policy from the next call on; after an invalid file the old one stays
    #[command(after_help = "Example:\n  byleave policy set policy.jsonc")]
    Set {
        /// JSON with comments, or `-` for standard input
        file: PathBuf,
    },
    /// Print the policy in force, as it was set
    #[command(after_help = "Example:\n  byleave policy show > policy.jsonc")]
    Show,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let policy = match &args.action {
        Action::Set { file } => {
            let text = read(file).with_context(|| format!("cannot read {}", file.display()))?;
            let request =
                SetPolicyRequest { request_id: ids::request_id(), text, ..Default::default() };
            let response = client.call(rpc!(permission.set_policy), request).await;
            response.with_context(|| format!("{} was not set", file.display()))?.policy
        }
        Action::Show => {
            client.call(rpc!(permission.get_policy), GetPolicyRequest::default()).await?.policy
        }
    };
    let policy = policy.unwrap_or_default();
    match args.action {
        _ if args.format.json => json::print([("policy", json::one(&policy)?)]),
        Action::Set { .. } => {
            output::print(&format!("Policy version {} is in force.", policy.version))
        }
        Action::Show if io::stdout().is_terminal() => {
            let plain = policy.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            output::print(&text::block("", &plain))
        }
        Action::Show => output::write(&policy.text),
    }
}

fn read(file: &Path) -> Result<String> {
    let source: Box<dyn Read> =
        if file == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MESSAGE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MESSAGE_BYTES,
        "it is over the limit on a message, {MESSAGE_BYTES} bytes"
    );
    String::from_utf8(bytes).ok().context("it is not UTF-8; save it in that encoding")
}
