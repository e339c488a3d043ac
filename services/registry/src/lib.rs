//! The registry service: projects and their checkouts.
