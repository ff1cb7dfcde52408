//! What differs between the releases of Kubernetes that Roadstead serves.

mod admission;
mod beta;
mod certificates;
mod configuration;
mod controllers;
mod custom;
mod devices;
mod fields;
mod fixtures;
mod impersonation;
mod meeting;
mod migration;
mod mutating;
mod roles;
mod serving;
