//! The web console: pages rendered on the server from the public API, as the person who signed in.
//!
//! `signed_in_user` authenticates a request, `pages` has a module for each screen, and `view` what they share.

mod failure;
mod names;
mod pages;
mod sign_in;
mod signed_in_user;
mod view;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    middleware,
    response::{Redirect, Response},
    routing::{any, get, post},
};
use http::{HeaderValue, header};

use byleave_domain::{Result, limits};
use byleave_rpc::Transport;

use crate::pages::{
    audit, budgets, change, charts, decisions, grants, inbox, policies, policy_editor, projects,
    runs, suggestions,
};

pub use failure::Failure;
pub use signed_in_user::cookie;

const STYLE: &str = concat!(
    include_str!("../assets/style/base.css"),
    include_str!("../assets/style/frame.css"),
    include_str!("../assets/style/inbox.css"),
    include_str!("../assets/style/record.css"),
    include_str!("../assets/style/change.css"),
    include_str!("../assets/style/phone.css"),
);

const SCRIPTS: [(&str, &str); 7] = [
    ("/console/comments.js", include_str!("../assets/comments.js")),
    ("/console/cards.js", include_str!("../assets/cards.js")),
    ("/console/console.js", include_str!("../assets/console.js")),
    ("/console/editor.js", include_str!("../assets/editor.js")),
    ("/console/inbox.js", include_str!("../assets/inbox.js")),
    ("/console/keys.js", include_str!("../assets/keys.js")),
    ("/console/requests.js", include_str!("../assets/requests.js")),
];

/// Where a single-use code signs a browser in.
pub const SIGN_IN_PATH: &str = "/console/sign-in";

/// Where the gateway starts a single sign-on.
pub const SINGLE_SIGN_ON_PATH: &str = "/console/oidc/start";

/// The path of a gate's card.
pub fn card_path(gate_id: &str) -> String {
    view::link("gates", gate_id)
}

/// The gateway's record of who has signed in.
#[tonic::async_trait]
pub trait SignIns: Send + Sync {
    /// Makes `cookie` stand for the person behind a single-use code or a token.
    async fn begin(&self, proof: &str, cookie: &str) -> Result<()>;

    /// Makes `cookie` stand for nobody.
    async fn end(&self, cookie: &str) -> Result<()>;

    /// The API, as the person whom `cookie` stands for.
    fn api(&self, cookie: &str) -> Result<Transport>;
}

#[derive(Clone)]
struct Console {
    sign_ins: Arc<dyn SignIns>,
    /// Whether browsers reach it over TLS.
    secure: bool,
    single_sign_on: bool,
}

/// Everything under `/console`, and a redirect to it from `/`.
pub fn routes(sign_ins: Arc<dyn SignIns>, secure: bool, single_sign_on: Option<Router>) -> Router {
    let asset = |kind: &'static str, body: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], body))
    };
    let home = || get(async || Redirect::to("/console/inbox"));
    let whole_policy = DefaultBodyLimit::max(limits::MESSAGE_BYTES);
    SCRIPTS
        .into_iter()
        .fold(Router::new(), |all, (path, text)| all.route(path, asset("text/javascript", text)))
        .route("/", home())
        .route("/console", home())
        .route("/console/", home())
        .route("/console/console.css", asset("text/css", STYLE))
        .route("/console/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
        .route(SIGN_IN_PATH, get(sign_in::page).post(sign_in::begin))
        .route("/console/sign-out", post(sign_in::end))
        .route("/console/inbox", get(inbox::page))
        .route("/console/inbox/live", get(inbox::live))
        .route("/console/inbox/count", get(inbox::count))
        .route("/console/gates/{id}", get(inbox::one))
        .route("/console/gates/{id}/card", get(inbox::card))
        .route("/console/gates/{id}/answer", post(inbox::answer))
        .route("/console/gates/{id}/hold", post(inbox::hold))
        .route("/console/runs", get(runs::list))
        .route("/console/runs/{id}", get(runs::one))
        .route("/console/runs/{id}/stop", post(runs::stop))
        .route("/console/runs/{id}/change", get(change::page))
        .route("/console/runs/{id}/comment", post(change::comment))
        .route("/console/runs/{id}/send", post(runs::send))
        .route("/console/budgets", get(budgets::page).post(budgets::set))
        .route("/console/budgets/{id}/remove", post(budgets::remove))
        .route("/console/projects", get(projects::list))
        .route("/console/grants", get(grants::list))
        .route("/console/grants/{id}/revoke", post(grants::revoke))
        .route("/console/policies", get(policies::page))
        .route("/console/policies/try", post(policies::try_command))
        .route("/console/policies/edit", get(policy_editor::page))
        .route("/console/policies/review", post(policy_editor::review).layer(whole_policy))
        .route("/console/policies/save", post(policy_editor::save).layer(whole_policy))
        .route("/console/audit", get(audit::list))
        .route("/console/decisions", get(decisions::list))
        .route("/console/decisions/{id}", get(decisions::one))
        .route("/console/charts", get(charts::page))
        .route("/console/charts/allow", post(suggestions::add))
        .route("/console/{*unknown}", any(failure::no_such_page))
        .with_state(Console { sign_ins, secure, single_sign_on: single_sign_on.is_some() })
        .merge(single_sign_on.unwrap_or_default())
        .layer(middleware::map_response(failure::in_words))
        .layer(middleware::map_response(protect))
}

async fn protect(mut response: Response) -> Response {
    const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
        connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
