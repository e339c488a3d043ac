//! Whose machine it is. Only its owner or an admin may register its directories or run on it.

use byleave_db::{AuditRecord, Trail, sql};
use byleave_domain::{Caller, Error, MachineId, Owner, Result, Visibility, limits};
use byleave_proto::v1::{AuditKind, ListProjectsRequest, Role};

use crate::registry::Registry;

impl Registry {
    /// Makes `machine` the caller's, as when a session starts on it, unless it is someone else's.
    pub async fn claim(&self, caller: &Caller, machine: &str) -> Result<()> {
        limits::check("the bytes in a machine id", machine, limits::NAME_BYTES)?;
        // Everyone who reaches a local server is on its machine.
        if self.disk.reads(machine) {
            return Ok(());
        }
        let mut owner = self.owner_of(machine).await?;
        if owner.is_none() {
            let insert =
                "INSERT INTO registry_machines (id, owner) VALUES (?, ?) ON CONFLICT DO NOTHING";
            let mut tx = self.store.0.write().await?;
            if tx.execute(sql!(insert, machine, &caller.owner)).await? > 0 {
                let record = AuditRecord::new(caller, AuditKind::MachineClaimed, machine);
                tx.audit(Trail::Registry, record).await?;
            }
            tx.commit().await?;
            owner = self.owner_of(machine).await?;
        }
        match owner.filter(|owner| *owner != caller.owner && caller.role < Role::Admin) {
            Some(owner) => Err(Error::Forbidden(format!(
                "the machine {machine} belongs to {owner}; if it is yours now, ask an admin to run \
                 `byleave project release {machine}`"
            ))),
            None => Ok(()),
        }
    }

    /// The same, before a change to its checkouts. An admin may be setting it up for someone else.
    pub async fn claim_for_checkouts(&self, caller: &Caller, machine: &str) -> Result<()> {
        if caller.role == Role::Admin || self.disk.reads(machine) {
            return Ok(());
        }
        if self.owner_of(machine).await?.is_none() {
            let request = ListProjectsRequest { machine: machine.to_owned(), ..Default::default() };
            let projects = self.store.list(&request, &Visibility::everything()).await?.0.items;
            let checkouts = projects.iter().flat_map(|project| &project.checkouts);
            let mut added_by = checkouts.filter(|it| it.machine == machine).map(|it| &it.added_by);
            if let Some(first) = added_by.clone().next()
                && !added_by.any(|name| *name == caller.owner)
            {
                return Err(Error::Forbidden(format!(
                    "{first} registered the machine {machine}; if it is yours, start a session on it first"
                )));
            }
        }
        self.claim(caller, machine).await
    }

    /// Frees the machines with this id and this owner, and says how many.
    pub async fn release(
        &self,
        by: &Caller,
        machine: Option<MachineId>,
        owner: Option<Owner>,
    ) -> Result<u64> {
        if machine.is_none() && owner.is_none() {
            return Err(Error::missing("machine"));
        }
        let delete = sql!("DELETE FROM registry_machines WHERE TRUE");
        let delete =
            delete.filter_by("id = ?", machine.as_ref()).filter_by("owner = ?", owner.as_ref());
        let mut tx = self.store.0.write().await?;
        let freed: Vec<(String, String)> = tx.rows(delete.push("RETURNING id, owner", [])).await?;
        for (machine, owner) in &freed {
            let record = AuditRecord::new(by, AuditKind::MachineReleased, machine);
            tx.audit(Trail::Registry, record.with("owner", owner)).await?;
        }
        tx.commit().await.map(|()| freed.len() as u64)
    }

    async fn owner_of(&self, machine: &str) -> Result<Option<String>> {
        let select = sql!("SELECT owner FROM registry_machines WHERE id = ?", machine);
        Ok(self.store.0.read().await?.texts(select).await?.pop())
    }
}
