//! A team's server: who may do what, and what one person can do to another.

mod checkouts;
mod denials;
mod denies;
mod managed_policy;
mod offboarding;
mod person;
mod pinning;
mod roles;
mod round_trips;
mod runners;
mod steering;
