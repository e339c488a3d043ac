//! The server against the table of roles in `docs/access.md`.

mod calls;
mod work;

use std::{collections::BTreeMap, fs};

use byleave_domain::error;
use byleave_proto::v1::Role;
use byleave_tests::{Cluster, tools};

use self::work::Work;
use crate::access::refusal;

const ROLES: [Role; 5] = [Role::Agent, Role::Member, Role::Approver, Role::Admin, Role::Policy];

/// After one of these has worked, the next call needs work that is untouched.
const SPOILERS: [&str; 14] = [
    "RecordReview",
    "ReportMerge",
    "AnswerGate",
    "AttachCheckout",
    "BindRun",
    "EndSession",
    "MoveCheckout",
    "ReleaseMachines",
    "RemoveProject",
    "RevokeGrant",
    "RevokeToken",
    "SetPolicy",
    "StopRun",
    "Withdraw",
];

/// Each RPC that the table names, with its cell for each of `ROLES`.
fn table() -> BTreeMap<String, Vec<String>> {
    let doc = fs::read_to_string(tools::repository("docs/access.md")).unwrap();
    let head = "| Action | `agent` | `member` | `approver` | `admin` | `policy` | RPCs |";
    let rows = doc.lines().skip_while(|line| *line != head).skip(2);
    let mut table = BTreeMap::new();
    for row in rows.take_while(|line| line.starts_with('|')) {
        let cells = Vec::from_iter(row.split('|').map(|cell| cell.trim().to_owned()));
        for rpc in cells[7].split(", ") {
            let earlier = table.insert(rpc.trim_matches('`').to_owned(), cells[2..7].to_vec());
            assert_eq!(earlier, None, "{rpc} is in two rows");
        }
    }
    assert!(!table.is_empty(), "docs/access.md has no table that starts with {head}");
    table
}

#[tokio::test]
async fn an_rpc_is_in_one_row_or_is_refused_to_an_admin() {
    let (cluster, mut table) = (Cluster::start(None).await, table());
    let pool = byleave_rpc::methods::descriptors().unwrap();
    for service in pool.services().filter(|service| service.package_name() == "byleave.v1") {
        for method in service.methods().filter(|method| table.remove(method.name()).is_none()) {
            let path = format!("/{}/{}", service.full_name(), method.name());
            let refusal = refusal(&cluster.admin, &path).await;
            assert_eq!(refusal.as_deref(), Some("FORBIDDEN"), "{path} is open and in no row");
        }
    }
    assert_eq!(table, BTreeMap::new(), "these are no RPCs");
}

async fn does_what_its_column_says(role: Role) {
    let cluster = Cluster::start(None).await;
    let column = ROLES.iter().position(|known| *known == role).unwrap();
    let mut table = Vec::from_iter(table());
    table.sort_by_key(|(rpc, _)| (rpc == "Shutdown", SPOILERS.contains(&rpc.as_str())));
    let mut wrong = Vec::new();
    for is_own in [false, true] {
        let mut unspoilt = None;
        for (rpc, cells) in &table {
            let expected = match cells[column].as_str() {
                // The server can be shut down only once.
                "yes" if rpc == "Shutdown" && !is_own => continue,
                "no" => false,
                "own" => is_own,
                "all" | "yes" => true,
                cell => panic!("{rpc} has the cell {cell:?}"),
            };
            let work = match unspoilt.take() {
                Some(work) => work,
                None => Box::pin(Work::new(&cluster.admin)).await,
            };
            let caller =
                cluster.admin.issue(role, if is_own { &work.owner } else { "other" }).await;
            let result = Box::pin(calls::call(&caller, rpc, &work)).await;
            let worked = match &result {
                Ok(reached) => Some(*reached),
                Err(status) => error::reason(status)
                    .filter(|reason| ["FORBIDDEN", "NOT_FOUND"].contains(&reason.as_str()))
                    .map(|_| false),
            };
            if worked != Some(expected) {
                let whose = if is_own { "its own" } else { "someone else's" };
                wrong.push(format!("{rpc} on {whose} is {:?}, but gave {result:?}", cells[column]));
            }
            let is_spoilt = worked != Some(false) && SPOILERS.contains(&rpc.as_str());
            unspoilt = Some(work).filter(|_| !is_spoilt);
        }
    }
    assert!(wrong.is_empty(), "{role:?}:\n{}", wrong.join("\n"));
}

#[tokio::test]
async fn an_agent_does_what_its_column_says() {
    does_what_its_column_says(Role::Agent).await;
}

#[tokio::test]
async fn a_member_does_what_its_column_says() {
    does_what_its_column_says(Role::Member).await;
}

#[tokio::test]
async fn an_approver_does_what_its_column_says() {
    does_what_its_column_says(Role::Approver).await;
}

#[tokio::test]
async fn an_admin_does_what_its_column_says() {
    does_what_its_column_says(Role::Admin).await;
}

#[tokio::test]
async fn a_policy_token_does_what_its_column_says() {
    does_what_its_column_says(Role::Policy).await;
}
