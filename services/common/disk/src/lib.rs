//! Facts about an agent's disk, which may be on another machine: resolved paths, globs and searches.

mod assumed;
mod cached_lookup;
mod gather;
pub mod git;
mod patterns;
pub mod process;
mod search;
pub mod tracked;

use byleave_proto::v1::{Facts, Machine, NeedFacts, Process};

use byleave_domain::{Error, Result};

pub use assumed::{assume_empty_work_tree, assume_missing};
pub use gather::gather;

/// Where a service gets facts about an agent's disk.
#[derive(Clone, Debug)]
pub enum Disk {
    /// A local all-roles server reads its own disk for callers on this machine.
    Local(Machine),
    /// Callers send facts.
    Remote,
}

impl Disk {
    /// The machine that a caller means: the one it named, or else the server's own.
    pub fn machine(&self, named: Option<Machine>) -> Result<Machine> {
        match (named.filter(|machine| !machine.id.is_empty()), self) {
            (Some(machine), _) => Ok(machine),
            (None, Self::Local(own)) => Ok(own.clone()),
            (None, Self::Remote) => Err(Error::Invalid(
                "this server does not read its own disk, so `machine` must name yours".into(),
            )),
        }
    }

    /// [`Disk::machine`], for requests that name a machine by its id alone.
    pub fn machine_id(&self, named: &str) -> Result<String> {
        Ok(self.machine(Some(Machine { id: named.to_owned(), ..Machine::default() }))?.id)
    }

    /// Whether the server reads the disk of `machine` itself.
    pub fn reads(&self, machine: &str) -> bool {
        matches!(self, Self::Local(own) if own.id == machine)
    }

    /// The sent facts that count. What the server can see for itself is never taken on trust.
    pub fn trusted(&self, machine: &str, sent: Option<Facts>) -> Facts {
        sent.filter(|_| !self.reads(machine)).unwrap_or_default()
    }

    /// `process`, unless a check would mistake it for one from before a reboot. A virtual machine
    /// that shares the state directory has this machine's id and a boot of its own.
    pub fn checkable(&self, machine: &str, process: Option<Process>) -> Option<Process> {
        let is_own = machine.is_empty() || self.reads(machine);
        process.filter(|process| !is_own || process::is_of_this_boot(process))
    }

    /// Adds the answers to `need` to `facts`, or hands `need` back for the caller to answer.
    pub async fn learn(
        &self,
        machine: &str,
        mut need: NeedFacts,
        mut facts: Facts,
    ) -> Result<Result<Facts, NeedFacts>> {
        if !self.reads(machine) {
            return Ok(Err(need));
        }
        cached_lookup::learn(&mut need, &mut facts);
        if need == NeedFacts::default() {
            return Ok(Ok(facts));
        }
        let reading = tokio::task::spawn_blocking(move || {
            gather(&need, &mut facts);
            facts
        });
        reading.await.map(Ok).map_err(Error::internal)
    }
}
