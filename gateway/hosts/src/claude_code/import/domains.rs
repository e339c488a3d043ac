//! Domain rules: `WebFetch(domain:…)`, and the lists under `sandbox.network`.

use crate::import::draft::Draft;
use crate::import::{Loss, Note};
use byleave_policy::Action;
use byleave_policy::syntax::json::{Fault, Field};
use byleave_policy::syntax::{HostPattern, NETWORK};

const LEFT_TO_THE_HOST: Loss = Loss::LeftOut("of the sandbox, only its lists of domains are read");

/// The domains that the `sandbox` key allows and denies. Its other settings get a note.
pub(super) fn read_sandbox(
    sandbox: Field,
    notes: &mut Vec<Note>,
) -> Result<Vec<(Action, String)>, Fault> {
    let (mut domains, mut has_more) = (Vec::new(), false);
    for setting in sandbox.members()? {
        has_more |= setting.key != "network";
        for list in if setting.key == "network" { setting.members()? } else { Vec::new() } {
            let action = match list.key {
                "allowedDomains" => Action::Allow,
                "deniedDomains" => Action::Deny,
                _ => {
                    has_more = true;
                    continue;
                }
            };
            domains.extend(list.names()?.into_iter().map(|domain| (action, domain)));
        }
    }
    notes.extend(has_more.then(|| LEFT_TO_THE_HOST.note("sandbox")));
    Ok(domains)
}

/// Adds the rule for one domain, which may have a port.
pub(super) fn add(draft: &mut Draft, domain: &str, action: Action) -> Result<(), Loss> {
    let domain = domain.trim();
    let below = domain.strip_prefix("*.").unwrap_or(domain);
    match (HostPattern::parse(domain), action) {
        (Some(_), Action::Allow) if domain != "*" && below.contains(['*', '?']) => {
            return Err(Loss::LeftOut("its wildcard would cross dots here"));
        }
        (None, Action::Allow) => return Err(Loss::LeftOut("it is not a domain")),
        (None, _) => {
            draft.add(&["web_fetch"], &["*"], action);
            return Err(Loss::Widened {
                to: "all of `web_fetch`".into(),
                why: "it is not a domain",
            });
        }
        (Some(_), _) => draft.add(&[NETWORK], &[domain], action),
    }
    Ok(())
}
