//! Which forms of a command one approval may stand for.
