//! `byleave login` and `byleave logout`

use std::{fs, io, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use axum::{Router, extract::Path, routing::get};
use byleave_domain::ids;
use byleave_proto::v1::{CreateTokenRequest, GetServerInfoRequest, RevokeTokenRequest, Role};
use byleave_rpc::Transport;
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

use byleave_client::{Client, rpc};
use byleave_output::{self as output, text};
use byleave_state::{Home, TokenFile, file};

/// The ids of the tokens that the login made, one on each line, for `logout` to revoke.
const MADE: &str = "tokens/team-made";
const PATIENCE: Duration = Duration::from_secs(300);

/// Point this machine's commands and hooks at a team's server
#[derive(clap::Args)]
#[command(after_help = "Example:
  byleave login https://byleave.example
  byleave login https://byleave.example --with-token < token.txt")]
pub struct Args {
    /// The server
    url: String,
    /// Read a token from standard input, in place of single sign-on in a browser
    #[arg(long)]
    with_token: bool,
    /// The authority of the server's certificate, if this system does not know it
    #[arg(long, value_name = "FILE", env = "BYLEAVE_CA")]
    ca: Option<PathBuf>,
}

pub async fn login(args: Args) -> Result<()> {
    let (home, url) = (Home::from_env()?, args.url.trim().trim_end_matches('/'));
    let has_path = url.parse::<reqwest::Url>().is_ok_and(|url| url.path() != "/");
    ensure!(!has_path, "give the server's URL without a path");
    let ca = args
        .ca
        .as_ref()
        .map(|path| {
            fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        })
        .transpose()?;
    let server = Transport::connect_trusting(url, args.ca.as_deref())?;
    let secret = if args.with_token {
        io::read_to_string(io::stdin())?.trim_start_matches('\u{feff}').trim().to_owned()
    } else {
        single_sign_on(url, ca.as_deref()).await?
    };
    ensure!(!secret.is_empty(), "no token came on standard input");
    let mut gateway = server.with_bearer(&secret)?.gateway();
    let refused = |status: tonic::Status| anyhow!("{}; {}", status.message(), hint(&status));
    let caller =
        gateway.get_server_info(GetServerInfoRequest {}).await.map_err(refused)?.into_inner();
    ensure!(caller.role() != Role::Policy, "that is a policy token; put it in BYLEAVE_TOKEN");
    ensure!(caller.role() >= Role::Member, "that is an agent's token; log in with your own");
    // The same request id replaces this machine's earlier agent token.
    let request = CreateTokenRequest {
        request_id: home.machine_id()?,
        name: "byleave login".into(),
        role: Role::Agent.into(),
        ..Default::default()
    };
    let agent = gateway.create_token(request).await.map_err(refused)?.into_inner();

    ca.map_or_else(|| home.remove(file::TEAM_CA), |pem| home.write(file::TEAM_CA, &pem))?;
    home.write(TokenFile::Person.team_file(), &secret)?;
    home.write(TokenFile::Agent.team_file(), &agent.secret)?;
    let own = if args.with_token { "" } else { &caller.token_id };
    home.write(MADE, &format!("{}\n{own}", agent.token.unwrap_or_default().id))?;
    home.write(file::TEAM, url)?;
    output::print(&text::line(&format!(
        "Logged in to {url} as {}, with the role {}.",
        caller.owner,
        caller.role()
    )))
}

fn hint(status: &tonic::Status) -> &'static str {
    match status.message() {
        _ if status.code() == tonic::Code::Unauthenticated => "check the token",
        cause if cause.contains("CaUsedAsEndEntity") => {
            "the server's certificate is marked as an authority; make it with `basicConstraints=CA:FALSE`"
        }
        cause if cause.contains("UnknownIssuer") => {
            "name the certificate's authority with --ca FILE"
        }
        _ => "check the URL, and whether it should start with https://",
    }
}

/// Sends the person to their browser, which comes back to a loopback port with a single-use link.
async fn single_sign_on(url: &str, ca: Option<&str>) -> Result<String> {
    let mut http = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(Duration::from_secs(20));
    for certificate in reqwest::Certificate::from_pem_bundle(ca.unwrap_or_default().as_bytes())? {
        http = http.add_root_certificate(certificate);
    }
    let (http, listener, echo) = (
        http.build()?,
        TcpListener::bind("127.0.0.1:0").await?,
        ids::digest(&[&ids::secret("login")]),
    );
    let start = format!(
        "{url}{}?port={}&state={echo}",
        byleave_console::SINGLE_SIGN_ON_PATH,
        listener.local_addr()?.port()
    );
    let offered = http
        .get(&start)
        .send()
        .await
        .with_context(|| format!("cannot reach {url}"))?
        .status()
        .is_redirection();
    ensure!(
        offered,
        "{url} offers no single sign-on now; get a token from its admin, and pass --with-token"
    );
    output::print(&format!("Sign in at {start}"))?;
    let _ = open::that_detached(&start);

    let (sender, mut arrived) = mpsc::channel(1);
    let arrive = async move |Path(link): Path<String>| {
        let _ = sender.send(link).await;
        "You are signed in. Go back to the terminal."
    };
    tokio::spawn(
        axum::serve(listener, Router::new().route(&format!("/{echo}/{{link}}"), get(arrive)))
            .into_future(),
    );
    let link = timeout(PATIENCE, arrived.recv())
        .await
        .ok()
        .flatten()
        .context("nobody signed in; try again")?;
    Ok(http
        .post(format!("{url}{}", byleave_gateway::LOGIN_PATH))
        .body(link)
        .send()
        .await?
        .error_for_status()?
        .text()
        .await?)
}

pub async fn logout() -> Result<()> {
    let home = Home::from_env()?;
    for token_id in home.read(MADE)?.unwrap_or_default().lines() {
        let request = RevokeTokenRequest { token_id: token_id.to_owned(), ..Default::default() };
        if Client::admin()?.call(rpc!(gateway.revoke_token), request).await.is_err() {
            output::complain(&format!(
                "the server did not revoke {token_id}, a token of this login"
            ));
        }
    }
    let files = [
        file::TEAM,
        file::TEAM_CA,
        MADE,
        TokenFile::Person.team_file(),
        TokenFile::Agent.team_file(),
    ];
    files.into_iter().try_for_each(|name| home.remove(name))?;
    home.remove_older(file::CONNECTIONS, Duration::ZERO);
    output::print("Commands and hooks use the local server.")
}
