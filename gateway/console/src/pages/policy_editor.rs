//! Editing a scope's policy: its text, a review of the change, and saving it.

use axum::{Form, extract::Query};
use maud::{Markup, html};
use serde::Deserialize;

use byleave_domain::Error;
use byleave_policy::{CAREFUL, ParseError, STARTER};
use byleave_proto::v1::SetPolicyRequest;

use super::{
    policies::{fetch, origin},
    replay,
};
use crate::{
    failure::Reply,
    names,
    signed_in_user::SignedInUser,
    view::{self, encoded, evidence::changes, scope},
};

const BUILT_IN: [(&str, &str); 2] = [("starter", STARTER), ("careful", CAREFUL)];

/// What to edit.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Start {
    scope: String,
    /// With `name`, narrows the scope: "stage" or "agent".
    kind: String,
    name: String,
    /// An earlier version to start from.
    version: u64,
    /// A built-in policy to start from.
    from: String,
}

impl Start {
    fn scope(&self) -> String {
        match (self.scope.as_str(), self.name.trim()) {
            (scope, "") => scope.to_owned(),
            ("" | scope::DEFAULT, name) => format!("{}:{name}", self.kind),
            (scope, name) => format!("{scope}/{}:{name}", self.kind),
        }
    }
}

fn require_admin(user: &SignedInUser) -> Result<(), Error> {
    user.is_admin()
        .then_some(())
        .ok_or(Error::Forbidden("only an admin can change a policy".into()))
}

pub async fn page(user: SignedInUser, Query(start): Query<Start>) -> Reply {
    require_admin(&user)?;
    let in_force = fetch(&user, &start.scope(), 0).await?;
    let text = match BUILT_IN.iter().find(|(name, _)| *name == start.from) {
        Some((_, text)) => (*text).to_owned(),
        None if start.version > 0 => fetch(&user, &in_force.scope, start.version).await?.text,
        None => in_force.text.clone(),
    };
    let label = scope::label(&in_force.scope, &names::of(&user, Vec::new()).await?);
    let body = html! {
        div.heading {
            h1 { "Edit the " (view::Text(label)) }
            a.button href=(scope::path(&in_force.scope)) { "Cancel" }
        }
        p #in-force .muted data-live { "In force: " (origin(&in_force)) }
        form #editor method="post" action="/console/policies/review" data-check[text != in_force.text] {
            input type="hidden" name="scope" value=(in_force.scope);
            input type="hidden" name="base" value=(in_force.version);
            // A browser drops the first line feed of a text area.
            textarea.mono name="text" aria-label="The policy" spellcheck="false" autocapitalize="off" autocomplete="off" wrap="off" { "\n" (text) }
            div.row {
                button #check .primary { "Review the change" }
                @if in_force.scope == scope::DEFAULT {
                    @for (name, _) in BUILT_IN { a.button href={ "?scope=" (encoded(&in_force.scope)) "&from=" (name) } { "Start from the " (name) " policy" } }
                }
            }
            div #review aria-live="polite" {}
        }
        script type="module" src="/console/editor.js" {}
    };
    Ok(view::page(&user, "Policies", body))
}

#[derive(Deserialize)]
pub struct Draft {
    scope: String,
    text: String,
    /// The version that was in force when the editor opened.
    base: u64,
}

/// What saving would do, and the only way to the button that does it.
pub async fn review(user: SignedInUser, Form(draft): Form<Draft>) -> Reply {
    require_admin(&user)?;
    let text = draft.text.replace("\r\n", "\n");
    let warnings = match byleave_policy::lint(text.as_bytes()) {
        Ok(warnings) => warnings,
        Err(error) => {
            let problem = html! { section.panel { h2.failed { "This is not a valid policy" } (problems(&[error])) } };
            return Ok(view::fragment(problem));
        }
    };
    let in_force = fetch(&user, &draft.scope, 0).await?;
    if text == in_force.text {
        return Ok(view::fragment(html! { p.panel { "This is the policy that is in force." } }));
    }
    let is_overtaken = in_force.version != draft.base;
    let replayed = replay::compare(&user, &in_force, &text).await?;
    Ok(view::fragment(html! {
        section.panel {
            @if is_overtaken {
                p #overtaken .unread {
                    "The policy changed while you edited: " (origin(&in_force)) ". Saving replaces that, so "
                    "copy into your text whatever you want to keep of the lines marked − below."
                }
            }
            (changes("From the policy in force to yours", &in_force.text, &text))
            h2 { @if warnings.is_empty() { "Lint finds nothing" } @else { "Lint has " (view::counted(warnings.len(), "warning")) } }
            (problems(&warnings))
            (replayed)
            button #save .primary[!is_overtaken].danger[is_overtaken] formaction="/console/policies/save" name="replaces" value=(in_force.version) {
                @if is_overtaken { "Replace version " (in_force.version) } @else { "Save as version " (in_force.version + 1) }
            }
        }
    }))
}

fn problems(problems: &[ParseError]) -> Markup {
    html! {
        ul.problems {
            @for ParseError { line, message, hint, .. } in problems {
                li { button.quiet type="button" data-line=(line) { "Line " (line) } div { (view::prose(message)) small { (view::prose(hint)) } } }
            }
        }
    }
}

#[derive(Deserialize)]
pub struct Reviewed {
    scope: String,
    text: String,
    /// The version that the review compared it with.
    replaces: u64,
}

/// Replies with the page to go to.
pub async fn save(user: SignedInUser, Form(reviewed): Form<Reviewed>) -> Reply<String> {
    let request = SetPolicyRequest {
        scope: Some(scope::parse(&reviewed.scope)?),
        text: reviewed.text.replace("\r\n", "\n"),
        replaces_version: Some(reviewed.replaces),
        ..Default::default()
    };
    user.api.permission().set_policy(request).await?;
    Ok(scope::path(&reviewed.scope))
}
