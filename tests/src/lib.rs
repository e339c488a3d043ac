//! End-to-end tests of the byleave binary.
