//! The rules that apply to a call: its scopes' policies, merged and compiled once.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
};

use foldhash::HashMap;

use byleave_db as db;
use byleave_domain::{Error, ProjectId, Result, Stamp};
use byleave_policy::{Action, Layer, PolicyFile};
use byleave_proto::v1::{Place, Policy, ProjectRoot};

use crate::{scope::Scope, store::Policies, wire};

/// The merged policy of some scopes.
pub struct Rules {
    /// The compiled rules.
    pub policy: byleave_policy::Policy,
    /// Whether any of those scopes is in monitor mode.
    pub monitor: bool,
    /// The version of each scope, by name, for the record.
    pub versions: BTreeMap<String, u64>,
    has_project_scope: bool,
    /// Whether a project's own policy denies what no rule names.
    pub project_denies_by_default: bool,
    /// The files of the merged scopes as a sandbox gets them, weakest first.
    pub texts: Vec<Arc<str>>,
    /// The same for the managed policy.
    pub managed_text: Option<Arc<str>>,
}

impl Rules {
    /// Compiles the texts that a client was sent. They tell which facts a call needs, and no verdict.
    pub fn of_texts(layers: &[String], managed: &str) -> Result<Self> {
        let layer = |text: &str| -> Result<_> {
            Ok(Layer { scope: String::new(), version: 0, file: wire::policy_file(text)? })
        };
        let layers = layers.iter().map(|text| layer(text)).collect::<Result<Vec<_>>>()?;
        let mut policy = byleave_policy::Policy::compile(&layers);
        if !managed.is_empty() {
            policy = policy.with_managed(&layer(managed)?);
        }
        Ok(Self {
            policy,
            monitor: false,
            versions: BTreeMap::new(),
            has_project_scope: false,
            project_denies_by_default: false,
            texts: Vec::new(),
            managed_text: None,
        })
    }
}

/// The policy of a project that a run is not bound to, of which only the denies hold.
pub struct Inherited {
    /// The rules as a run bound to it would have them.
    pub rules: Arc<Rules>,
    /// The project and its directory.
    pub root: ProjectRoot,
}

/// Every scope's policy at one moment.
pub struct Snapshot {
    layers: HashMap<Scope, Scoped>,
    /// By the scopes that have a policy, so that projects without one share the default's.
    compiled: RwLock<HashMap<Vec<Scope>, Arc<Rules>>>,
}

#[derive(Clone)]
struct Scoped {
    layer: Arc<Layer>,
    text: Arc<str>,
    monitor: bool,
}

/// Keeps the latest snapshot.
pub struct Cache {
    policies: Policies,
    latest: tokio::sync::Mutex<Option<(i64, Arc<Snapshot>)>>,
    current: db::Cache<Arc<Snapshot>>,
}

impl Cache {
    /// An empty cache over `policies`.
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
            let key = Scope::named(&scope).ok_or_else(|| {
                Error::Internal(format!("a stored policy has the unknown scope {scope:?}"))
            })?;
            let layer = Arc::new(Layer { scope, version, file: wire::policy_file(&text)? });
            let text = byleave_policy::without_named_commands(&text).into();
            layers.insert(key, Scoped { layer, text, monitor });
        }
        let snapshot = Arc::new(Snapshot { layers, compiled: RwLock::default() });
        *latest = Some((revision, snapshot.clone()));
        Ok(snapshot)
    }
}

impl Snapshot {
    /// The same policies, with `file` as the next version of `scope`.
    pub fn with(&self, scope: &Scope, file: PolicyFile) -> Self {
        let version = self.layers.get(scope).map_or(1, |scoped| scoped.layer.version + 1);
        let layer = Arc::new(Layer { scope: scope.to_string(), version, file });
        let mut layers = self.layers.clone();
        layers.insert(scope.clone(), Scoped { layer, text: Arc::default(), monitor: false });
        Self { layers, compiled: RwLock::default() }
    }

    /// The rules for a call by `agent` under `stamp`.
    pub fn rules(&self, stamp: &Stamp, agent: Option<&str>) -> Arc<Rules> {
        self.merged(Scope::of_call(stamp.project.as_ref(), &stamp.stage, agent))
    }

    fn merged(&self, mut scopes: Vec<Scope>) -> Arc<Rules> {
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
    pub fn inherited(&self, stamp: &Stamp, agent: Option<&str>, place: &Place) -> Vec<Inherited> {
        let inherited = |root: &ProjectRoot| {
            let project = ProjectId::optional(&*root.project_id)
                .filter(|id| Some(id) != stamp.project.as_ref())?;
            let rules = self.merged(Scope::of_call(Some(&project), &stamp.stage, agent));
            (rules.has_project_scope && !rules.monitor)
                .then(|| Inherited { rules, root: root.clone() })
        };
        place.inherited.iter().filter_map(inherited).collect()
    }

    fn compile(&self, scopes: &[Scope]) -> Rules {
        let applying = |wanted: fn(&Scope) -> bool| {
            scopes
                .iter()
                .filter(move |scope| wanted(scope))
                .filter_map(|scope| self.layers.get(scope))
        };
        let merged =
            applying(|scope| *scope != Scope::Managed).map(|scoped| Layer::clone(&scoped.layer));
        let policy = byleave_policy::Policy::compile(&Vec::from_iter(merged));
        let of_project = || applying(|scope| scope.project().is_some());
        let text = |scoped: &Scoped| scoped.text.clone();
        Rules {
            texts: applying(|scope| *scope != Scope::Managed).map(text).collect(),
            managed_text: applying(|scope| *scope == Scope::Managed).map(text).next(),
            policy: applying(|scope| *scope == Scope::Managed)
                .fold(policy, |policy, managed| policy.with_managed(&managed.layer)),
            monitor: applying(|_| true).any(|scoped| scoped.monitor),
            versions: applying(|_| true)
                .map(|scoped| (scoped.layer.scope.clone(), scoped.layer.version))
                .collect(),
            has_project_scope: of_project().next().is_some(),
            project_denies_by_default: of_project()
                .any(|scoped| scoped.layer.file.fallback() == Some(Action::Deny)),
        }
    }
}
