//! `byleave token`

use anyhow::{Result, ensure};
use byleave_domain::ids;
use byleave_proto::v1::{
    CreateTokenRequest, GetServerInfoRequest, ListTokensRequest, RevokeTokenRequest, Role,
};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use byleave_client::{Client, local_token, names, rpc};
use byleave_output::{self as output, Format, json, record::time, table, text};
use byleave_state::TokenFile;

/// Print the local admin token, or manage tokens
#[derive(clap::Args)]
#[command(after_help = "Example:
  grpcurl -plaintext -H \"authorization: Bearer $(byleave token)\" 127.0.0.1:7420 \\
    byleave.v1.GateService/ListGates")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create a token and print its secret, which is not stored
    #[command(after_help = "Example:\n  byleave token create --role agent --name ci")]
    Create {
        /// What it may do; `policy` only reads, replays and sets policies, for CI
        #[arg(long, default_value = "agent", value_parser = role())]
        role: Role,
        /// The person whom it acts for [default: you]
        #[arg(long)]
        owner: Option<String>,
        /// What it is for
        #[arg(long)]
        name: Option<String>,
        /// End it after this long, such as 30d [default: never]
        #[arg(long, value_name = "SPAN", value_parser = super::values::seconds)]
        expires: Option<u32>,
        /// Let it reach only this project; repeat it for several
        #[arg(long = "project", value_name = "PROJECT")]
        projects: Vec<String>,
    },
    /// List tokens, without their secrets
    #[command(after_help = "Example:\n  byleave token list")]
    List,
    /// Revoke a token and what it made for its owner, or all of a person's tokens
    #[command(
        after_help = "Example:\n  byleave token revoke tok-1f8s0c4bq2mh7d9k\n  byleave token revoke --owner ada@example.com"
    )]
    Revoke {
        /// The token's id, from `byleave token list`
        #[arg(required_unless_present = "owner", conflicts_with = "owner")]
        id: Option<String>,
        /// Every token of this person
        #[arg(long)]
        owner: Option<String>,
    },
}

fn role() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(["agent", "member", "approver", "admin", "policy"]).try_map(|word| {
        Role::from_str_name(&format!("ROLE_{}", word.to_uppercase())).ok_or("there is no such role")
    })
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    match args.action {
        None => local(&client, args.format).await,
        Some(Action::Create { role, owner, name, expires, projects }) => {
            let request = CreateTokenRequest {
                request_id: ids::request_id(),
                name: name.unwrap_or_default(),
                owner: owner.unwrap_or_default(),
                role: role.into(),
                ttl_seconds: expires.unwrap_or(0),
                projects,
                session_id: String::new(),
            };
            let created = client.call(rpc!(gateway.create_token), request).await?;
            if args.format.json {
                let token = json::one(&created.token.unwrap_or_default())?;
                return json::print([("token", token), ("secret", created.secret.into())]);
            }
            if let Some(end) = created.token.and_then(|token| token.expires_at) {
                output::complain(&format!("this token expires at {}", time(Some(end))));
            }
            output::print(&created.secret)
        }
        Some(Action::List) => list(&client, args.format).await,
        Some(Action::Revoke { id, owner }) => revoke(&client, id, owner, args.format).await,
    }
}

async fn revoke(
    client: &Client,
    id: Option<String>,
    owner: Option<String>,
    format: Format,
) -> Result<()> {
    let mut request = RevokeTokenRequest { owner: owner.unwrap_or_default(), ..Default::default() };
    if let Some(id) = id {
        let known = client.list(rpc!(gateway.list_tokens), ListTokensRequest::default()).await?;
        request.token_id = names::unique(&id, known.into_iter().map(|token| token.id))?;
    }
    let ended = client.call(rpc!(gateway.revoke_token), request.clone()).await?.token_ids;
    ensure!(
        !ended.is_empty(),
        "{:?} has no token to revoke; `byleave people` lists the names",
        request.owner
    );
    if format.json {
        return json::print([("token_id", request.token_id.into()), ("token_ids", ended.into())]);
    }
    output::print(&format!("Revoked {}.", text::line(&ended.join(", "))))
}

async fn local(client: &Client, format: Format) -> Result<()> {
    ensure!(
        client.given_url().is_none(),
        "BYLEAVE_URL or `byleave login` names another server; use `byleave token create`"
    );
    // The token is of use only once a server has it.
    client.call(rpc!(gateway.get_server_info), GetServerInfoRequest {}).await?;
    let secret = local_token(client.home(), TokenFile::Person)?;
    if format.json { json::print([("secret", secret.into())]) } else { output::print(&secret) }
}

async fn list(client: &Client, format: Format) -> Result<()> {
    let tokens = client.list(rpc!(gateway.list_tokens), ListTokensRequest::default()).await?;
    if format.json {
        return json::print([("tokens", json::list(&tokens)?)]);
    }
    let rows = tokens.into_iter().map(|token| {
        let role = token.role().to_string();
        [
            token.id,
            token.owner,
            role,
            time(token.expires_at),
            time(token.last_contact_at),
            token.project_ids.join(", "),
            token.name,
        ]
    });
    let none = "No tokens. Create one with `byleave token create`.";
    output::print(&table(
        ["TOKEN", "OWNER", "ROLE", "EXPIRES", "LAST USED", "PROJECTS", "NAME"],
        rows,
        none,
    ))
}
