//! `becket ui`: a read-only page about the fleet, served from the user's own machine with the user's own rights.
//!
//! Each view is plain HTML at an address of its own. `assets/page.js` fetches that address again and again, and puts what
//! has changed in the page.

mod badge;
mod graph;
mod grid;
mod guard;
mod page;
mod release;
mod site;

use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Router, middleware};
use clap::Args;
use tokio::net::TcpListener;

use self::guard::Guard;
use crate::connection::{Connection, block_on};
use crate::fleet::Fleet;
use crate::owners::Scope;
use crate::run::endpoints::address;
use crate::terminal::{conclude, print, remark};

const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/style.css", "text/css; charset=utf-8", include_str!("../assets/style.css")),
    ("/assets/page.js", "text/javascript; charset=utf-8", include_str!("../assets/page.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

#[derive(Args)]
pub struct Arguments {
    /// Where to serve the page. Port 0 is any free one
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:0", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Arguments { listen, scope, connection }: Arguments) -> ExitCode {
    conclude(block_on(async {
        let fleet = Arc::new(Fleet::new(connection.into_contexts(true)?));
        let unusable = |error| format!("cannot listen on {listen}: {error}; give --listen another address or port");
        let listener = TcpListener::bind(listen).await.map_err(unusable)?;
        let mut address = listener.local_addr().map_err(unusable)?;
        if !address.ip().is_loopback() {
            remark("warning: other machines can reach the page, and it has no TLS; an SSH tunnel is safer");
        }
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let guard = Arc::new(Guard::new(address.port())?);
        print(&format!("http://{address}/?token={}\n", guard.token))?;
        remark("Open that address in a browser. Ctrl-C stops the page.");
        let serving = axum::serve(listener, routes(fleet.clone(), guard)).into_future();
        fleet.follow_during(&scope, serving).await.map_err(|error| error.to_string())
    }))
}

fn routes(fleet: Arc<Fleet>, guard: Arc<Guard>) -> Router {
    let pages = Router::new()
        .route("/", get(grid::show))
        .route("/sites/{context}", get(site::show))
        .route("/sites/{context}/{kind}/{namespace}/{name}", get(release::objects))
        .route("/sites/{context}/{kind}/{namespace}/{name}/history", get(release::history))
        .route("/sites/{context}/{kind}/{namespace}/{name}/values", get(release::values))
        .fallback(async || page::not_found("There is no such page."));
    let with_asset = |router: Router<_>, (path, media_type, text): (_, &'static str, &'static str)| {
        router.route(path, get(async move || ([(CONTENT_TYPE, media_type)], text)))
    };
    ASSETS
        .into_iter()
        .fold(pages, with_asset)
        .layer(middleware::from_fn_with_state(guard, guard::check))
        .with_state(fleet)
}
