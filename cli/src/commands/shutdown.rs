//! `byleave shutdown`

use std::time::Duration;

use anyhow::{Context, Result};
use byleave_proto::v1::{GetServerInfoRequest, ShutdownRequest};
use tokio::time::{sleep, timeout};

use byleave_client::{Client, local, rpc};
use byleave_output as output;
use byleave_state::{self as state, Home, TokenFile};

const PATIENCE: Duration = Duration::from_secs(30);

/// End the server; open gates stay open
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave shutdown")]
pub struct Args {}

pub async fn run() -> Result<()> {
    let client = Client::admin()?;
    if state::env("BYLEAVE_URL").is_some() {
        let info = || client.call(rpc!(gateway.get_server_info), GetServerInfoRequest {});
        end(&client, async || Ok(info().await.is_ok())).await?;
    } else if !local::is_running(client.home()).await? {
        return output::print("No local server is running.");
    } else if client.given_token().is_some() {
        end(&client, async || local::is_running(client.home()).await).await?;
    } else {
        end_local(client.home()).await?;
    }
    output::print("The server has ended.")
}

/// Ends the server that runs in `home`, whatever the environment or a login says.
pub async fn end_local(home: &Home) -> Result<()> {
    let client = Client::of_running(home, TokenFile::Person)?;
    end(&client, async || local::is_running(home).await).await
}

async fn end(client: &Client, is_still_there: impl AsyncFn() -> Result<bool>) -> Result<()> {
    client.call(rpc!(gateway.shutdown), ShutdownRequest {}).await?;
    let gone = async {
        while is_still_there().await? {
            sleep(Duration::from_millis(20)).await;
        }
        anyhow::Ok(())
    };
    timeout(PATIENCE, gone).await.ok().context("a server is still running; end its process")?
}
