//! The commands that steer a hub's propagation.

mod approve;
mod orphans;
mod pause;
pub mod plan;
mod rehearse;
mod target;

use std::process::ExitCode;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum PropagationCommand {
    /// Show what applying policies or manifests to a hub would change on each member
    Plan(plan::PlanFlags),
    /// Let a policy remove the copies that it holds back
    Approve(approve::ApproveFlags),
    /// Stop a hub's writes to members: those of a policy, those to a cluster, or all
    Pause(pause::PauseFlags),
    /// Let paused writes to members go on
    Resume(pause::ResumeFlags),
    /// List the copies on members that no policy keeps in step, or delete them
    Orphans(orphans::OrphansFlags),
}

pub fn run(command: &PropagationCommand) -> ExitCode {
    let outcome = match command {
        PropagationCommand::Plan(flags) => return plan::run(flags),
        PropagationCommand::Approve(flags) => approve::run(flags),
        PropagationCommand::Pause(flags) => pause::pause(flags),
        PropagationCommand::Resume(flags) => pause::resume(flags),
        PropagationCommand::Orphans(flags) => orphans::run(flags),
    };
    crate::exit_code(outcome)
}
