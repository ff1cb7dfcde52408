//! How much is written to standard error.

use clap::Args;
use tracing::Level;

use crate::standard_error::StandardError;

#[derive(Args)]
#[command(next_help_heading = "Logging")]
pub struct LoggingFlags {
    /// Verbosity; from 3 on, the log says why connections and credentials are refused
    #[arg(short = 'v', long = "v", value_name = "LEVEL", default_value_t = 0)]
    verbosity: u8,
}

impl LoggingFlags {
    pub fn install(&self) {
        use tracing_subscriber::prelude::*;

        // What libraries write below a warning can hold the headers of a request.
        let own = if self.verbosity >= 3 { Level::DEBUG } else { Level::INFO };
        let filter = tracing_subscriber::filter::Targets::new().with_default(Level::WARN).with_target("roadstead", own);
        let lines = tracing_subscriber::fmt::layer().with_writer(|| StandardError).with_target(false);
        tracing_subscriber::registry().with(lines.log_internal_errors(false)).with(filter).init();
    }
}
