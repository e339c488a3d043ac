//! Works out on the agent's machine which facts a server would ask for, and looks them up.
//!
//! It runs the server's own evaluation, and throws the verdict away. So rules that are out of date
//! only make the server ask after all.

use std::sync::Arc;

use byleave_disk::Disk;
use byleave_domain::Result;
use byleave_proto::v1::{Call, Facts, InheritedRules, Place, ProjectRoot, RunRules, Safeguards};

use crate::{
    call::Submission,
    evaluation::{Evaluation, rules_digest},
    policy_cache::{Inherited, Rules},
    workload::Cost,
};

/// The facts to send with `call`, unless it is too large to be analysed twice.
pub async fn early_facts(
    sent: RunRules,
    call: &Call,
    safeguards: Safeguards,
) -> Result<Option<Facts>> {
    if Cost::of(Some(call)) == Cost::Large {
        return Ok(None);
    }
    let Submission { call, .. } = call.clone().try_into()?;
    let policy = &Rules::of_texts(&sent.layers, &sent.managed)?.policy;
    let compile = |project: &InheritedRules| {
        let root = ProjectRoot { dir: project.root.clone(), ..ProjectRoot::default() };
        Ok(Inherited { rules: Arc::new(Rules::of_texts(&project.layers, &sent.managed)?), root })
    };
    let inherited = sent.inherited.iter().map(compile).collect::<Result<Vec<_>>>()?;
    let place = Place { safeguards: Some(safeguards), ..sent.place.unwrap_or_default() };
    let disk = Disk::Local(place.machine.clone().unwrap_or_default());
    let evaluated = Evaluation::of(policy, &inherited, &call, &place, &disk, None).await?;
    Ok(evaluated.ok().map(|evaluation| Facts {
        answers_searches: true,
        rules_digest: rules_digest(policy, &inherited),
        ..evaluation.facts
    }))
}
