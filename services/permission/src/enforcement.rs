//! What the agent's machine is told to do when it runs a call.

use byleave_domain::{Result, Stamp};
use byleave_policy::syntax::NETWORK;
use byleave_proto::v1::{
    Decision, Enforcement, GrantPattern, InheritedRules, Place, RunRules, Verdict,
};

use crate::{
    evaluation::Evaluation,
    grant_paths,
    policy_cache::{Inherited, Rules},
    service::Permissions,
};

impl Permissions {
    /// The enforcement of a committed decision. A retry runs as the first try's card said.
    pub async fn enforcement(
        &self,
        decision: &Decision,
        evaluation: &Evaluation<'_>,
        stamp: &Stamp,
        (rules, inherited): (&Rules, &[Inherited]),
    ) -> Result<Enforcement> {
        let (wanted, confined) = (&evaluation.verdict.enforcement, decision.confined);
        if decision.verdict() == Verdict::Deny || !(confined || wanted.snapshot) {
            return Ok(Enforcement::default());
        }
        let grants = self.anchored_grants(evaluation, stamp).await?.into_iter();
        let grants = grants
            .filter(|grant| grant.surface == NETWORK || grant_paths::is_about_paths(&grant.surface))
            .map(|grant| GrantPattern { surface: grant.surface, pattern: grant.pattern });
        let rules = RunRules {
            grants: grants.collect(),
            agent: evaluation.call.agent.clone().unwrap_or_default(),
            lineage: evaluation.call.lineage.clone(),
            ..run_rules(stamp, evaluation.place.clone(), rules, inherited)
        };
        Ok(Enforcement {
            confined,
            snapshot: wanted.snapshot,
            rules: Some(rules),
            open_secrets: if confined { wanted.open_secrets.clone() } else { Vec::new() },
        })
    }
}

/// The rules of a run at `place`, as its machine gets them.
pub fn run_rules(stamp: &Stamp, place: Place, rules: &Rules, inherited: &[Inherited]) -> RunRules {
    let texts = |rules: &Rules| Vec::from_iter(rules.texts.iter().map(ToString::to_string));
    let of_project = |project: &Inherited| InheritedRules {
        root: project.root.dir.clone(),
        layers: texts(&project.rules),
    };
    RunRules {
        run_id: stamp.run.as_deref().unwrap_or_default().to_owned(),
        session_id: stamp.session.as_deref().unwrap_or_default().to_owned(),
        place: Some(place),
        layers: texts(rules),
        managed: rules.managed_text.as_deref().unwrap_or_default().to_owned(),
        inherited: inherited.iter().map(of_project).collect(),
        ..RunRules::default()
    }
}
