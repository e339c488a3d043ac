//! `byleave console`

use anyhow::Result;
use byleave_proto::v1::CreateSignInRequest;

use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, text};

/// Open the web console, signed in through a link that works once
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave console\n  byleave console --print")]
pub struct Args {
    /// Only print the link, as for another device
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    if args.format.json {
        return json::print([("url", link(&client).await?.into())]);
    }
    output::print(&text::line(&link(&client).await?))?;
    if !args.print {
        open_browser(&client).await?;
    }
    Ok(())
}

pub async fn link(client: &Client) -> Result<String> {
    let made = client.call(rpc!(gateway.create_sign_in), CreateSignInRequest {}).await?;
    Ok(client
        .given_url()
        .map_or(made.url, |url| format!("{}{}", url.trim().trim_end_matches('/'), made.path)))
}

/// With a link of its own, so that the printed one stays good.
pub async fn open_browser(client: &Client) -> Result<()> {
    if open::that_detached(link(client).await?).is_err() {
        output::complain("no browser could be started; open the link yourself");
    }
    Ok(())
}
