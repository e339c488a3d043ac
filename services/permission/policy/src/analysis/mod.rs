//! Turns a call into findings: the commands it would run and the paths it would touch.

pub(crate) mod foreign;
mod network;
mod tools;

use crate::{Analysis, CallRef, LimitError, Place, Policy};

impl Policy {
    /// Works out what a call would do. What cannot be parsed becomes an ask, not an error.
    pub fn analyse(&self, call: CallRef, place: Place) -> Result<Analysis, LimitError> {
        let mut analysis = Analysis::at(place);
        tools::analyse(self, call, place.cwd, &mut analysis)?;
        if let Some(managed) = &self.managed {
            analysis.managed = Some(Box::new(managed.analyse(call, place)?));
        }
        Ok(analysis)
    }
}
