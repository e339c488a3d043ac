//! The session service: runs, sessions, the journal and control entries.
