//! An entry of the audit trail as an event of the Open Cybersecurity Schema Framework.

use serde_json::{Map, Value, json};

use byleave_domain::time;
use byleave_proto::v1::{AuditEntry, AuditKind};

const VERSION: &str = "1.8.0";

/// A class of events: its id, its name, and its category's name.
struct Class(u32, &'static str, &'static str);

const AUTHENTICATION: Class = Class(3002, "Authentication", "Identity & Access Management");
const ENTITY_MANAGEMENT: Class = Class(3004, "Entity Management", "Identity & Access Management");
const API_ACTIVITY: Class = Class(6003, "API Activity", "Application Activity");

/// A value of one of OCSF's enumerations: its id and its name.
type Named<'a> = (u32, &'a str);

const CREATE: Named = (1, "Create");
const UPDATE: Named = (3, "Update");
const DELETE: Named = (4, "Delete");
const OTHER: u32 = 99;

/// The event for `entry`.
pub fn event(entry: &AuditEntry) -> Value {
    let change = |activity, what| entity(entry, activity, what);
    match entry.kind() {
        AuditKind::Decision => decision(entry),
        AuditKind::SignedIn => authentication(entry, (1, "Logon")),
        AuditKind::SignedOut => authentication(entry, (2, "Logoff")),
        AuditKind::SignInLinkCreated => change(CREATE, "Sign-in link"),
        AuditKind::TokenCreated => change(CREATE, "Token"),
        AuditKind::TokenReissued => change(UPDATE, "Token"),
        AuditKind::TokenRevoked => change(DELETE, "Token"),
        AuditKind::PersonAdded => change(CREATE, "Person"),
        AuditKind::PersonRemoved => change(DELETE, "Person"),
        AuditKind::ProjectRegistered => change(CREATE, "Project"),
        AuditKind::ProjectChanged => change(UPDATE, "Project"),
        AuditKind::ProjectRemoved => change(DELETE, "Project"),
        AuditKind::MachineClaimed => change((6, "Enroll"), "Machine"),
        AuditKind::MachineReleased => change((7, "Unenroll"), "Machine"),
        AuditKind::PolicySet => change(UPDATE, "Policy"),
        AuditKind::GrantCreated => change(CREATE, "Grant"),
        AuditKind::GrantRevoked => change(DELETE, "Grant"),
        AuditKind::BudgetSet | AuditKind::BudgetRaised => change(UPDATE, "Budget"),
        AuditKind::BudgetRemoved => change(DELETE, "Budget"),
        AuditKind::PriceSet => change(UPDATE, "Price"),
        AuditKind::PriceRemoved => change(DELETE, "Price"),
        AuditKind::RunDeleted => change(DELETE, "Run"),
        AuditKind::DataPruned => change(DELETE, "Data"),
        AuditKind::BackupWritten => change((2, "Read"), "Database"),
        AuditKind::DatabaseRestored => change(UPDATE, "Database"),
        // A kind that only a newer server knows.
        AuditKind::Unspecified => change((0, "Unknown"), "Unknown"),
    }
    .into()
}

fn entity(entry: &AuditEntry, activity: Named, what: &str) -> Map<String, Value> {
    let mut event = base(entry, ENTITY_MANAGEMENT, activity, &[]);
    let name = entry.details.get("name").unwrap_or(&entry.target);
    let type_id = if what == "Policy" { 5 } else { OTHER };
    let entity = json!({"uid": entry.target, "name": name, "type": what, "type_id": type_id});
    event.insert("entity".into(), entity);
    event
}

fn authentication(entry: &AuditEntry, activity: Named) -> Map<String, Value> {
    let mut event = base(entry, AUTHENTICATION, activity, &[]);
    event.insert("user".into(), json!({"name": entry.actor}));
    event.insert("service".into(), json!({"name": "byleave"}));
    event
}

/// The actor is the agent, as its owner. Who decided is under `unmapped`.
fn decision(entry: &AuditEntry) -> Map<String, Value> {
    let detail = |key: &str| entry.details.get(key).map_or("", String::as_str);
    let (action, disposition): (Named, Named) = match (detail("verdict"), detail("source")) {
        _ if detail("monitored") == "true" => ((3, "Observed"), (17, "Logged")),
        ("allow", "person" | "host_dialog") => ((1, "Allowed"), (8, "Approved")),
        ("allow", _) => ((1, "Allowed"), (1, "Allowed")),
        ("ask", _) => ((OTHER, "Asked"), (14, "Delayed")),
        _ => ((2, "Denied"), (2, "Blocked")),
    };
    let mut event = base(entry, API_ACTIVITY, (OTHER, "Tool call"), &["security_control"]);
    let known = |key| Some(detail(key)).filter(|value| !value.is_empty()).unwrap_or("unknown");
    let fields = [
        ("action_id", action.0.into()),
        ("action", action.1.into()),
        ("disposition_id", disposition.0.into()),
        ("disposition", disposition.1.into()),
        ("actor", json!({"user": {"name": known("owner")}, "app_name": known("agent")})),
        ("api", json!({"operation": known("tool"), "request": {"uid": entry.target}})),
        ("src_endpoint", json!({"svc_name": known("agent"), "instance_uid": known("run_id")})),
        ("resources", json!([{"name": known("subject")}])),
    ];
    event.extend(fields.map(|(key, value): (&str, Value)| (key.to_owned(), value)));
    if let Some((scope, version)) = detail("policy").rsplit_once(' ') {
        let policy = json!({"name": scope, "version": version, "desc": detail("rule")});
        event.insert("policy".into(), policy);
    }
    event
}

fn base(
    entry: &AuditEntry,
    class: Class,
    activity: Named,
    profiles: &[&str],
) -> Map<String, Value> {
    let Class(class_uid, class_name, category_name) = class;
    let kind = entry.kind().to_string();
    let details = entry.details.iter().map(|(key, value)| (key.as_str(), value));
    let own = [("actor", &entry.actor), ("token_id", &entry.token_id), ("cursor", &entry.cursor)];
    let unmapped = details.chain(own).filter(|(_, value)| !value.is_empty());
    let unmapped = Value::from_iter(unmapped.map(|(key, value)| (key, value.as_str())));
    let product = json!({"name": "byleave", "vendor_name": "byleave"});
    let metadata = json!({
        "version": VERSION, "product": product, "profiles": profiles, "uid": entry.id, "event_code": kind,
    });
    let fields = [
        ("time", (time::micros(entry.at) / 1000).into()),
        ("category_uid", (class_uid / 1000).into()),
        ("category_name", category_name.into()),
        ("class_uid", class_uid.into()),
        ("class_name", class_name.into()),
        ("activity_id", activity.0.into()),
        ("activity_name", activity.1.into()),
        ("type_uid", (class_uid * 100 + activity.0).into()),
        ("severity_id", 1.into()),
        ("severity", "Informational".into()),
        ("status_id", 1.into()),
        ("status", "Success".into()),
        ("message", format!("{kind} {} by {}", entry.target, entry.actor).into()),
        ("metadata", metadata),
        ("actor", json!({"user": {"name": entry.actor}})),
        ("unmapped", unmapped),
    ];
    fields.into_iter().map(|(key, value): (&str, Value)| (key.to_owned(), value)).collect()
}
