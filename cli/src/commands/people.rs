//! `byleave people`

use std::collections::BTreeMap;

use anyhow::Result;
use byleave_domain::time::micros;
use byleave_proto::v1::{ListTokensRequest, Role, Token};
use serde_json::json;

use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, record::time, table};

/// List when each person and their agents were last in contact
///
/// Also shows which client they used.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave people")]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let mut tokens =
        Client::admin()?.list(rpc!(gateway.list_tokens), ListTokensRequest::default()).await?;
    tokens.sort_by_key(|token| micros(token.last_contact_at));
    let agents: BTreeMap<_, _> = tokens
        .iter()
        .filter(|token| token.role() == Role::Agent)
        .map(|token| (&token.owner, token.last_contact_at))
        .collect();
    let latest: BTreeMap<_, _> = tokens.iter().map(|token| (&token.owner, token)).collect();
    let rows = latest.into_values().map(|Token { owner, last_contact_at, client, .. }| {
        [
            owner.clone(),
            time(*last_contact_at),
            client.clone(),
            time(agents.get(owner).copied().flatten()),
        ]
    });
    if args.format.json {
        let person = |[name, at, client, agent]: [String; 4]| json!({"name": name, "last_contact_at": at, "client": client, "last_agent_contact_at": agent});
        return json::print([("people", rows.map(person).collect())]);
    }
    output::print(&table(
        ["PERSON", "LAST CONTACT", "CLIENT", "LAST BY AN AGENT"],
        rows,
        "Nobody has a token.",
    ))
}
