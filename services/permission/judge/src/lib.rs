//! An authorizer that sends asks to a model. It defers on any failure.

mod breaker;
mod model;
mod prompt;

use std::path::PathBuf;

use serde::Deserialize;
use tonic::{Request, Response};

use byleave_domain::{Result, limits};
use byleave_proto::authorizer::v1::{
    AuthorizeRequest, AuthorizeResponse, Ruling,
    authorizer_service_server::{AuthorizerService, AuthorizerServiceServer},
};
use byleave_rpc::{Handler, Reply, serve};

use crate::{breaker::Breaker, model::Model};

/// What a policy's `authorizerChain` calls this authorizer.
pub const NAME: &str = "judge";

/// The `[judge]` table of `config.toml`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The protocol of the endpoint.
    pub api: Api,
    /// The base URL, as that API's own client libraries take it.
    pub url: String,
    /// The model's name.
    pub model: String,
    /// A file that holds the API key, if the endpoint needs one.
    pub api_key_file: Option<PathBuf>,
    /// The operator's own guidance for the model.
    #[serde(default)]
    pub instructions: String,
    /// An ask with more bytes of facts and evidence than this is deferred, never cut.
    #[serde(default = "default_budget")]
    pub budget_bytes: usize,
}

/// The protocols that the judge supports.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// Chat Completions, which most local servers also offer.
    OpenAi,
    /// Messages.
    Anthropic,
}

fn default_budget() -> usize {
    16 << 10
}

/// The handler of a judge.
pub fn start(settings: Settings) -> Result<Handler> {
    let judge = Judge { model: Model::new(&settings)?, breaker: Breaker::default(), settings };
    let server = AuthorizerServiceServer::new(judge);
    Ok(serve::service(server.max_decoding_message_size(limits::CARRIED_BYTES)))
}

struct Judge {
    settings: Settings,
    model: Model,
    breaker: Breaker,
}

#[tonic::async_trait]
impl AuthorizerService for Judge {
    async fn authorize(&self, request: Request<AuthorizeRequest>) -> Reply<AuthorizeResponse> {
        let defer = AuthorizeResponse { ruling: Ruling::Defer.into(), reason: String::new() };
        let prompt = prompt::build(request.get_ref(), &self.settings);
        let Some(prompt) = prompt.filter(|_| !self.breaker.is_open()) else {
            return Ok(Response::new(defer));
        };
        let ruled = self.model.rule(&prompt).await;
        self.breaker.note(ruled.is_ok());
        Ok(Response::new(ruled.unwrap_or_else(|failure| {
            tracing::warn!(%failure, "the judge defers");
            defer
        })))
    }
}
