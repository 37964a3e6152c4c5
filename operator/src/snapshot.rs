//! `becket snapshot`: a cluster's version, APIs and schemas, for the commands that have no cluster.

use std::process::ExitCode;

use becket_review::Snapshot;
use clap::Args;

use crate::connection::Connection;
use crate::terminal::{conclude, print_json};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Arguments { connection }: Arguments) -> ExitCode {
    conclude(
        connection
            .with(async |client| print_json(&Snapshot::take(&client).await.map_err(|error| error.with_advice())?)),
    )
}
