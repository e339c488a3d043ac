//! `byleave shutdown`

use std::time::Duration;

use anyhow::{Context, Result};
use byleave_proto::v1::{GetServerInfoRequest, ShutdownRequest};
use tokio::time::{sleep, timeout};

use byleave_client::{Client, local, rpc};
use byleave_output as output;
use byleave_state::{self as state, TokenFile};

const PATIENCE: Duration = Duration::from_secs(30);

/// End the server; open gates stay open
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave shutdown")]
pub struct Args {}

pub async fn run() -> Result<()> {
    let mut client = Client::admin()?;
    let home = client.home().clone();
    let remote = state::env("BYLEAVE_URL").is_some();
    if !remote && !local::is_running(&home).await? {
        return output::print("No local server is running.");
    }
    if client.given_token().is_none() {
        client = Client::of_running(&home, TokenFile::Person)?;
    }
    client.call(rpc!(gateway.shutdown), ShutdownRequest {}).await?;
    let still_there = async || match remote {
        true => {
            Ok(client.call(rpc!(gateway.get_server_info), GetServerInfoRequest {}).await.is_ok())
        }
        false => local::is_running(&home).await,
    };
    let gone = async {
        while still_there().await? {
            sleep(Duration::from_millis(20)).await;
        }
        output::print("The server has ended.")
    };
    timeout(PATIENCE, gone).await.ok().context("a server is still running; end its process")?
}
