//! The real binary, driven from outside. `cargo xtask test` installs the programs that these tests need.

#![allow(clippy::unwrap_used, reason = "a helper of a test fails the test")]

mod add_ons;
mod audit;
mod authorization;
mod backups;
mod certificates;
mod clients;
mod connect;
mod controller_rights;
mod custom;
mod differential;
mod encryption;
mod envtest;
mod events;
mod faults;
mod fleet;
mod formats;
mod harness;
mod housekeeping;
mod identity;
mod jobs;
mod join;
mod kopf;
mod lifecycle;
mod limits;
mod oidc;
mod operations;
mod pod_security;
mod pods;
mod policies;
mod propagation;
mod quotas;
mod reading;
mod replicas;
mod room;
mod service_accounts;
mod services;
mod serving;
mod shaping;
mod simulation;
mod stock_components;
mod webhooks;
mod workloads;
mod writing;
