//! `becket vendor`: every chart of a directory, fetched into a store and pinned.

use std::process::ExitCode;

use becket_chart::{Chart, Randomness};
use becket_controller::Settings;
use becket_review::Site;
use becket_sops::Keys;
use becket_source::{Archive, VendorStore, Vendoring};
use clap::Args;

use crate::offline::StandIn;
use crate::operator_args::OperatorArgs;
use crate::sources;
use crate::terminal::{conclude, print, printable, remark};

#[derive(Args)]
pub struct Arguments {
    /// Move each pin to what its source offers now
    #[arg(long)]
    update: bool,
    /// Remove the charts that these directories do not need, although another site may
    #[arg(long)]
    remove_unused: bool,
    #[command(flatten)]
    operator: OperatorArgs,
    #[command(flatten)]
    stand_in: StandIn,
}

pub fn run(Arguments { update, remove_unused, operator, stand_in }: Arguments) -> ExitCode {
    conclude(fill(operator.into_settings(Keys::StandIns), &stand_in, update, remove_unused))
}

fn fill(mut settings: Settings, stand_in: &StandIn, updates: bool, removes_unused: bool) -> Result<(), String> {
    let store = VendorStore::new(settings.release.vendor.take().ok_or("name the folder to fill with --vendor")?);
    let (snapshot, _trees) = (stand_in.load(&settings)?, sources::fetch(&mut settings)?);
    let vendoring =
        Vendoring::new(store, settings.release.fetcher(), updates, describe).map_err(|error| error.to_string())?;
    let mut site = Site::read(&settings, &snapshot);
    // Only a render shows the HelmCharts that a chart makes.
    let faults = sources::runtime()?.block_on(async {
        site.render(&vendoring, Randomness::Fixed).await;
        site.fetch_rest(&vendoring).await
    });
    let paused = site.first_paused().filter(|_| removes_unused);
    let changes =
        vendoring.finish(removes_unused && faults.is_empty() && paused.is_none()).map_err(|error| error.to_string())?;
    print(&changes.iter().map(|line| printable(line) + "\n").collect::<String>())?;
    faults.iter().for_each(remark);
    match paused {
        _ if !faults.is_empty() => {
            Err("the store may lack charts; correct what is named above, and run this again".into())
        }
        Some(path) => {
            Err(format!("nothing is removed, as {} is empty or skipped, and may need charts", path.display()))
        }
        None => Ok(()),
    }
}

fn describe(archive: &Archive) -> Result<(String, String), String> {
    let chart = Chart::from_archive(&archive.bytes).map_err(|error| format!("the chart cannot be read: {error}"))?;
    Ok((chart.name().to_owned(), chart.version().to_owned()))
}
