//! The commands that steer a hub's propagation.

mod approve;
mod cordon;
mod orphans;
mod pause;
pub mod plan;
mod rehearse;
pub mod rollback;
mod status;
pub mod target;

use std::process::ExitCode;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum PropagationCommand {
    /// Show what applying policies or manifests to a hub would change on each member
    Plan(plan::PlanFlags),
    /// Show how far a policy's rollout is, stage by stage and cluster by cluster
    Status(status::StatusFlags),
    /// Let a stage of a rollout start, or a policy remove the copies that it holds back
    Approve(approve::ApproveFlags),
    /// Stop a hub's writes to members: those of a policy, those to a cluster, or all
    Pause(pause::PauseFlags),
    /// Let paused writes to members go on
    Resume(pause::ResumeFlags),
    /// Place no more policies on a cluster; `drain` also moves those that are there
    #[command(after_help = "Examples:\n  roadstead cordon cluster/eu")]
    Cordon(cordon::CordonFlags),
    /// Let policies be placed on a cluster again, after `cordon` or `drain`
    #[command(after_help = "Examples:\n  roadstead uncordon cluster/eu")]
    Uncordon(cordon::CordonFlags),
    /// List the copies on members that no policy keeps in step, or delete them
    Orphans(orphans::OrphansFlags),
}

pub fn run(command: &PropagationCommand) -> ExitCode {
    let outcome = match command {
        PropagationCommand::Plan(flags) => return plan::run(flags),
        PropagationCommand::Status(flags) => status::run(flags),
        PropagationCommand::Approve(flags) => approve::run(flags),
        PropagationCommand::Pause(flags) => pause::pause(flags),
        PropagationCommand::Resume(flags) => pause::resume(flags),
        PropagationCommand::Cordon(flags) => cordon::run(flags, true),
        PropagationCommand::Uncordon(flags) => cordon::run(flags, false),
        PropagationCommand::Orphans(flags) => orphans::run(flags),
    };
    crate::exit_code(outcome)
}
