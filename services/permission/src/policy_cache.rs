//! The rules that apply to a call: its scopes' policies, merged and compiled once.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
};

use foldhash::HashMap;

use byleave_db as db;
use byleave_domain::{Error, Result};
use byleave_policy::{Action, Layer, PolicyFile};
use byleave_proto::v1::{Place, Policy, ProjectRoot, Stamp};

use crate::{scope, store::Policies};

/// The merged policy of some scopes.
pub struct Rules {
    pub policy: byleave_policy::Policy,
    /// Whether any of those scopes is in monitor mode.
    pub monitor: bool,
    pub versions: BTreeMap<String, u64>,
}

/// The policy of a project that a run is not bound to, of which only the denies hold.
pub struct Inherited {
    pub rules: Arc<Rules>,
    pub root: ProjectRoot,
    /// Whether the project itself denies what no rule names.
    pub denies_by_default: bool,
}

/// Every scope's policy at one moment.
pub struct Snapshot {
    layers: HashMap<String, Scoped>,
    /// By the scopes that have a policy, so that projects without one share the default's.
    compiled: RwLock<HashMap<Vec<String>, Arc<Rules>>>,
}

#[derive(Clone)]
struct Scoped {
    layer: Arc<Layer>,
    monitor: bool,
}

/// Keeps the latest snapshot.
pub struct Cache {
    policies: Policies,
    latest: tokio::sync::Mutex<Option<(i64, Arc<Snapshot>)>>,
    current: db::Cache<Arc<Snapshot>>,
}

pub fn parse(text: &str) -> Result<PolicyFile> {
    PolicyFile::parse(text.as_bytes()).map_err(|error| Error::InvalidPolicy(error.to_string()))
}

impl Cache {
    pub fn new(policies: Policies) -> Self {
        Self {
            policies,
            latest: tokio::sync::Mutex::default(),
            current: db::Cache::new(db::REPLICA_LAG),
        }
    }

    /// The policies in force: at once after a change here, and a moment later on other replicas.
    pub async fn snapshot(&self) -> Result<Arc<Snapshot>> {
        if let Some(snapshot) = self.current.get("") {
            return Ok(snapshot);
        }
        let changes = self.policies.0.subscribe(Policies::CHANGED);
        let snapshot = self.read().await?;
        self.current.put("", changes, snapshot.clone());
        Ok(snapshot)
    }

    async fn read(&self) -> Result<Arc<Snapshot>> {
        let revision = self.policies.revision().await?;
        let mut latest = self.latest.lock().await;
        if let Some((_, snapshot)) = latest.as_ref().filter(|(known, _)| *known >= revision) {
            return Ok(snapshot.clone());
        }
        let mut layers = HashMap::default();
        for Policy { scope, version, text, monitor, .. } in self.policies.in_force().await? {
            let layer = Arc::new(Layer { scope: scope.clone(), version, file: parse(&text)? });
            layers.insert(scope, Scoped { layer, monitor });
        }
        let snapshot = Arc::new(Snapshot { layers, compiled: RwLock::default() });
        *latest = Some((revision, snapshot.clone()));
        Ok(snapshot)
    }
}

impl Snapshot {
    /// The same policies, with `file` as the next version of `scope`.
    pub fn with(&self, scope: &str, file: PolicyFile) -> Self {
        let version = self.layers.get(scope).map_or(1, |scoped| scoped.layer.version + 1);
        let layer = Arc::new(Layer { scope: scope.to_owned(), version, file });
        let mut layers = self.layers.clone();
        layers.insert(scope.to_owned(), Scoped { layer, monitor: false });
        Self { layers, compiled: RwLock::default() }
    }

    /// The rules for a call by `agent` under `stamp`.
    pub fn rules(&self, stamp: &Stamp, agent: &str) -> Arc<Rules> {
        let mut scopes = scope::of_call(stamp, agent);
        scopes.retain(|scope| self.layers.contains_key(scope));
        if let Some(rules) =
            self.compiled.read().unwrap_or_else(PoisonError::into_inner).get(&scopes)
        {
            return rules.clone();
        }
        let mut compiled = self.compiled.write().unwrap_or_else(PoisonError::into_inner);
        compiled.entry(scopes).or_insert_with_key(|scopes| Arc::new(self.compile(scopes))).clone()
    }

    /// The policies of the other projects whose denies hold at `place`.
    pub fn inherited(&self, stamp: &Stamp, agent: &str, place: &Place) -> Vec<Inherited> {
        let others =
            place.inherited.iter().filter(|root| root.project_id != stamp.bound_project_id);
        let inherited = others.filter_map(|root| {
            let (bound_project_id, stage) = (root.project_id.clone(), stamp.stage.clone());
            let rules = self.rules(&Stamp { bound_project_id, stage, ..Stamp::default() }, agent);
            let own = rules.versions.keys().filter(|scope| scope::project_of(scope).is_some());
            let files =
                Vec::from_iter(own.filter_map(|scope| Some(&self.layers.get(scope)?.layer.file)));
            let denies_by_default = files.iter().any(|file| file.fallback() == Some(Action::Deny));
            (!files.is_empty() && !rules.monitor).then(|| Inherited {
                rules: rules.clone(),
                root: root.clone(),
                denies_by_default,
            })
        });
        inherited.collect()
    }

    fn compile(&self, scopes: &[String]) -> Rules {
        let applying = || scopes.iter().filter_map(|scope| self.layers.get(scope));
        let layers = applying().map(|scoped| Layer::clone(&scoped.layer));
        let (managed, merged): (Vec<_>, Vec<_>) =
            layers.partition(|layer| layer.scope == scope::MANAGED);
        let policy = byleave_policy::Policy::compile(&merged);
        Rules {
            policy: managed.iter().fold(policy, byleave_policy::Policy::with_managed),
            monitor: applying().any(|scoped| scoped.monitor),
            versions: applying()
                .map(|scoped| (scoped.layer.scope.clone(), scoped.layer.version))
                .collect(),
        }
    }
}
