//! `byleave price`

mod formats;

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use byleave_client::{Client, rpc};
use byleave_domain::{limits::MESSAGE_BYTES, time};
use byleave_output::{self as output, Format, csv, json, table, text};
use byleave_proto::v1::{ListPricesRequest, Price, SetPricesRequest};

/// List and set the prices by which cost is estimated
///
/// Prices are in US dollars for a million tokens. One that an admin sets comes before the host's own
/// and the built-in one, for tokens from then on.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  byleave price list\n  byleave price set our-model --input 3 --output 15"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the prices in force
    #[command(after_help = "Example:\n  byleave price list opus")]
    List {
        /// Only models with this in their name
        model: Option<String>,
        /// Print CSV, which `load` reads
        #[arg(long)]
        csv: bool,
    },
    /// Set a model's price
    #[command(
        after_help = "Example:\n  byleave price set our-model --input 3 --output 15 --cache-read 0.3"
    )]
    Set {
        /// As `byleave usage --by model` names it
        model: String,
        /// For input tokens
        #[arg(long, value_name = "USD")]
        input: f64,
        /// For output tokens
        #[arg(long, value_name = "USD")]
        output: f64,
        /// For tokens read from the cache; as for input by default
        #[arg(long, value_name = "USD")]
        cache_read: Option<f64>,
        /// For tokens written to the cache; as for input by default
        #[arg(long, value_name = "USD")]
        cache_creation: Option<f64>,
    },
    /// Set the prices in a file: CSV, or the data.json of pydantic's genai-prices
    #[command(
        after_help = "Example:\n  byleave price load prices.csv\n  byleave price load data.json --provider deepseek"
    )]
    Load {
        /// The file
        file: PathBuf,
        /// Whose prices to take from a data.json. Of two for one model, the first counts
        #[arg(long, value_delimiter = ',', default_value = "anthropic,openai,google")]
        provider: Vec<String>,
        /// Remove every other price that was set
        #[arg(long)]
        replace: bool,
    },
    /// Remove prices that were set, so that the host's or the built-in one applies
    #[command(after_help = "Example:\n  byleave price remove our-model")]
    Remove {
        /// The models
        #[arg(required_unless_present = "all", value_name = "MODEL")]
        models: Vec<String>,
        /// Remove every price that was set
        #[arg(long, conflicts_with = "models")]
        all: bool,
    },
}

pub async fn run(args: Args) -> Result<()> {
    let request = match args.action {
        Action::List { model, csv } => return list(model, csv, args.format).await,
        Action::Set { model, input, output, cache_read, cache_creation } => {
            let price = Price { model, input, output, cache_read, cache_creation, built_in: false };
            SetPricesRequest { prices: vec![price], ..Default::default() }
        }
        Action::Load { file, provider, replace } => {
            let prices = load(&file, &provider);
            let prices = prices.with_context(|| format!("cannot load {}", file.display()))?;
            SetPricesRequest { prices, replace_all: replace, ..Default::default() }
        }
        Action::Remove { models, all } => {
            SetPricesRequest { remove: models, replace_all: all, ..Default::default() }
        }
    };
    let (set, named) = (request.prices.len(), request.remove.join(", "));
    let removed = Client::admin()?.call(rpc!(session.set_prices), request).await?.removed;
    ensure!(
        named.is_empty() || removed > 0,
        "no price was set for {}; `byleave price list` shows which were",
        text::line(&named)
    );
    if args.format.json {
        return json::print([("set", set.into()), ("removed", removed.into())]);
    }
    output::print(&format!(
        "Prices set: {set}, removed: {removed}. They apply to tokens from now on."
    ))
}

fn load(path: &Path, providers: &[String]) -> Result<Vec<Price>> {
    let mut text = String::new();
    File::open(path)?.take(MESSAGE_BYTES as u64 + 1).read_to_string(&mut text)?;
    ensure!(text.len() <= MESSAGE_BYTES, "it is over the limit, which is 16 MiB");
    formats::parse(&text, providers, &time::date(time::now()))
}

async fn list(model: Option<String>, as_csv: bool, format: Format) -> Result<()> {
    let mut listed = Client::admin()?.call(rpc!(session.list_prices), ListPricesRequest {}).await?;
    let wanted = model.unwrap_or_default().to_lowercase();
    listed.prices.retain(|price| price.model.contains(&wanted));
    if format.json {
        let date = listed.built_in_date.into();
        return json::print([("prices", json::list(&listed.prices)?), ("built_in_date", date)]);
    }
    let rows = listed.prices.iter().map(|price| {
        let cached = |rate: Option<f64>| rate.unwrap_or(price.input).to_string();
        [
            price.model.clone(),
            price.input.to_string(),
            price.output.to_string(),
            cached(price.cache_read),
            cached(price.cache_creation),
            if price.built_in { "built-in" } else { "admin" }.to_owned(),
        ]
    });
    let header = ["model", "input", "output", "cache_read", "cache_creation", "source"];
    if as_csv {
        return output::write(&csv::sheet(header, rows)?);
    }
    let header = header.map(str::to_uppercase);
    let none = "No such model has a price. `byleave price set` gives it one.";
    output::print(&format!(
        "{}\n\nUS dollars for a million tokens. The built-in prices are of {}.",
        table(header.each_ref().map(String::as_str), rows, none),
        text::line(&listed.built_in_date)
    ))
}
