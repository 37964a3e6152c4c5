//! `becket run`: the operator's flags and its signals.

pub mod endpoints;
mod memory_budget;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use becket_api::parse_duration;
use becket_cluster::AdminClient;
use becket_controller::{Ending, Metrics, Settings};
use becket_notify::Receiver;
use becket_sops::Keys;
use clap::Args;
use indicatif::ProgressBar;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;

use crate::allocator;
use crate::connection::Connection;
use crate::log;
use crate::operator_args::{OperatorArgs, period};
use crate::sources;
use crate::terminal::{fail, remark};

/// As clap exits for a flag that it refuses.
const USAGE: u8 = 2;
const RESYNCS_PER_REFRESH: u32 = 5;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    operator: OperatorArgs,
    /// How often to check all files and objects, in case a watch has missed a change
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = period)]
    resync: Duration,
    /// How often to look up a version range or an OCI tag again [default: five times --resync]
    #[arg(long, value_name = "DURATION", value_parser = period)]
    refresh: Option<Duration>,
    /// How long a prune or an uninstall waits for another owner to take the objects over
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    grace: Duration,
    /// Apply everything and exit, with 0 if every HelmChart and Addon is Ready, and otherwise 1
    #[arg(long)]
    once: bool,
    /// How many revisions to keep of each release; 0 for all
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    max_history: usize,
    /// The memory that all archives and renders share [default: 512Mi, or half of the pod's limit if that is less]
    #[arg(long, value_name = "SIZE", value_parser = memory_budget::parse)]
    memory_budget: Option<usize>,
    /// Serve /healthz, /readyz and /metrics at this address
    #[arg(long, value_name = "ADDR:PORT", value_parser = endpoints::address)]
    listen: Option<SocketAddr>,
    /// Tell this URL of failures, recoveries, reinstalls and retained data. A prefix chooses the service: slack+, ntfy+,
    /// github+, gitlab+ or heartbeat+. May be repeated
    #[arg(long, value_name = "URL")]
    notify: Vec<String>,
    /// A file with one such URL to a line, or a folder of such files. May be repeated
    #[arg(long, value_name = "FILE")]
    notify_file: Vec<PathBuf>,
    /// The site's name in notifications [default: that of --node-name]
    #[arg(long, value_name = "NAME")]
    site: Option<String>,
    /// How to write the log, on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: log::Format,
    /// The lowest level to log: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(arguments: Arguments) -> ExitCode {
    let Arguments {
        operator,
        resync,
        refresh,
        grace,
        once,
        max_history,
        listen,
        log_format,
        log_level,
        connection,
        ..
    } = arguments;
    let mut settings = Settings { resync, grace, once, ..operator.into_settings(Keys::None) };
    if let Err(message) = sources::prepare(&mut settings) {
        return fail(&message, USAGE);
    }
    settings.notify = match receivers(&arguments.notify, &arguments.notify_file) {
        Ok(receivers) => {
            let site = arguments.site.unwrap_or_else(|| settings.node_name.clone());
            becket_notify::Settings { receivers, site, heartbeat_period: resync }
        }
        Err(message) => return fail(&message, USAGE),
    };
    settings.release.refresh = refresh.unwrap_or(resync.saturating_mul(RESYNCS_PER_REFRESH));
    settings.release.max_history = max_history;
    let is_text = log_format == log::Format::Text;
    let bar = if once && is_text { log::progress_bar() } else { ProgressBar::hidden() };
    log::start(log_format, log_level, &bar);
    settings.memory_budget = memory_budget::choose(arguments.memory_budget, becket_memory::cgroup_limit());
    let ending = connection.with(async |client| operate(client, settings, listen, bar.clone()).await);
    bar.finish_and_clear();
    let complaints = match ending {
        Ok(Ending::Stopped) if once => vec!["stopped before all was applied; another run goes on from here".into()],
        Ok(Ending::Stopped) => Vec::new(),
        Ok(Ending::Finished(unready)) => {
            let complain = |(owner, reason)| format!("{owner} is not Ready: {reason}; `becket status` gives the cause");
            unready.into_iter().map(complain).collect()
        }
        Err(message) => vec![message],
    };
    for complaint in &complaints {
        if is_text {
            fail(complaint, 1);
        } else {
            tracing::error!("{complaint}");
        }
    }
    ExitCode::from(u8::from(!complaints.is_empty()))
}

/// clap is not left to parse these, as it would quote a faulty one with its token.
fn receivers(urls: &[String], files: &[PathBuf]) -> Result<Vec<Receiver>, String> {
    let given =
        urls.iter().map(|url| Receiver::parse(url).map(|one| vec![one]).map_err(|cause| format!("--notify: {cause}")));
    let read = |file: &PathBuf| {
        let warn = |all: &Vec<_>| all.is_empty().then(|| remark(format!("warning: {} has no URL", file.display())));
        Receiver::read_all(file).inspect(|all| _ = warn(all))
    };
    Ok(given.chain(files.iter().map(read)).collect::<Result<Vec<_>, _>>()?.concat())
}

async fn operate(
    client: AdminClient,
    settings: Settings,
    address: Option<SocketAddr>,
    bar: ProgressBar,
) -> Result<Ending, String> {
    let listen = |kind| signal(kind).map_err(|error| format!("cannot listen for signals: {error}"));
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let metrics = Arc::new(Metrics::new(&client));
    if let Some(address) = address {
        endpoints::start(address, metrics.clone()).await?;
    }
    tokio::spawn(log::show_progress(bar, metrics.clone()));
    tokio::spawn(allocator::hand_memory_back());
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    becket_controller::run(client, settings, metrics, stop).await.map_err(|error| error.to_string())
}
