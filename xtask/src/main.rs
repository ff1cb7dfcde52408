//! Chores of the Roadstead project.

fn main() {}
