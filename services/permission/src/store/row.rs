//! A decision as a row of its table, and back.

use prost::Message;

use byleave_db::{Key, Param, Sql, sql};
use byleave_domain::{
    Result,
    time::{self, Micros},
};
use byleave_proto::v1::{ActorKind, Decision, Stamp, Verdict};

use super::{
    contexts::swap_context,
    short_form::{self, Columns},
};

/// Takes the values of [`values`].
pub const INSERT: &str = "INSERT INTO permission_decisions
    (id, run_id, project_id, owner, verdict, source, tool, subject, pending, position, context_id, body)
    VALUES";

/// Gives a [`Row`].
pub const SELECT: &str = "SELECT position, id, audit_number, run_id, project_id, owner, tool, subject,
    context_id, (SELECT body FROM permission_contexts c WHERE c.run_id = d.run_id AND c.id = d.context_id),
    body FROM permission_decisions d";

/// The columns of [`SELECT`].
pub type Row = (
    Micros,
    String,
    Option<i64>,
    String,
    String,
    String,
    String,
    String,
    Option<i64>,
    Option<Vec<u8>>,
    Vec<u8>,
);

/// Where and how a row holds its decision.
pub struct Stored {
    pub key: Key,
    pub audit_number: Option<i64>,
    pub context_id: Option<i64>,
    pub body: Vec<u8>,
}

/// Selects the next `most` rows after `mark` and before `until`, oldest first.
pub fn after((position, id): &Key, until: Micros, most: u32) -> Sql {
    sql!(SELECT).push(
        "WHERE (position, id) > (?, ?) AND position < ? ORDER BY position, id LIMIT ?",
        [(*position).into(), id.into(), until.into(), most.into()],
    )
}

/// The row of a decision: short if its context has an id, and else whole.
pub fn values(decision: &Decision, context_id: Option<i64>) -> Vec<Param> {
    let stamp = decision.stamp.as_ref();
    vec![
        (&decision.id).into(),
        stamp.map_or("", |stamp| &stamp.run_id).into(),
        stamp.map_or("", |stamp| &stamp.bound_project_id).into(),
        stamp.map_or("", |stamp| &stamp.owner).into(),
        decision.verdict().as_str_name().into(),
        source(decision).as_str_name().into(),
        Param::Text(searchable(&decision.tool)),
        Param::Text(searchable(&decision.subject)),
        i64::from(decision.verdict() == Verdict::Ask && !decision.gate_id.is_empty()).into(),
        time::micros(decision.created_at).into(),
        context_id.into(),
        body(decision, context_id).into(),
    ]
}

/// Its `body` column.
pub fn body(decision: &Decision, context_id: Option<i64>) -> Vec<u8> {
    if context_id.is_none() {
        return decision.encode_to_vec();
    }
    let (tool, subject) = (&searchable(&decision.tool), &searchable(&decision.subject));
    short_form::encode(decision, &Columns { tool, subject })
}

/// The decision in a row.
pub fn decode(row: Row) -> Result<(Stored, Decision)> {
    let (
        position,
        id,
        audit_number,
        run_id,
        project_id,
        owner,
        tool,
        subject,
        context_id,
        context,
        body,
    ) = row;
    let decision = match context_id {
        None => Decision::decode(&*body)?,
        Some(_) => {
            let mut context = Decision::decode(&*context.unwrap_or_default())?;
            // A call that raced its run's deletion has lost its context, and so the start of its paths.
            let of_columns =
                Stamp { run_id, bound_project_id: project_id, owner, ..Stamp::default() };
            context.stamp.get_or_insert(of_columns);
            let columns = Columns { tool: &tool, subject: &subject };
            let mut decision = short_form::decode(&body, &context, &columns)?;
            swap_context(&mut decision, &mut context);
            Decision { id: id.clone(), created_at: Some(time::timestamp(position)), ..decision }
        }
    };
    Ok((Stored { key: (position, id), audit_number, context_id, body }, decision))
}

/// The same, with only its place in the log.
pub fn decode_with_key(row: Row) -> Result<(Key, Decision)> {
    decode(row).map(|(stored, decision)| (stored.key, decision))
}

/// Who or what decided.
pub fn source(decision: &Decision) -> ActorKind {
    decision.decided_by.as_ref().map_or(ActorKind::Unspecified, |by| by.kind())
}

/// The two databases fold case differently, so neither is asked to.
pub fn searchable(text: &str) -> String {
    text.to_lowercase().replace('\0', " ")
}
