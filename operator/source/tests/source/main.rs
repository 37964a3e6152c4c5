//! Fetches from servers on loopback, one of them a real registry.
#![allow(clippy::unwrap_used, clippy::panic)]

mod cache;
mod logins;
mod registry;
mod repository;
mod server;
mod transport;

use std::time::Duration;

use becket_source::{Error, Fetcher, Request};
use sha2::{Digest, Sha256};

use server::{Reply, Seen, Server};

const HOUR: Duration = Duration::from_secs(3600);
/// `me:s3cret`
const BASIC: &str = "Basic bWU6czNjcmV0";

fn login() -> Option<(String, String)> {
    Some(("me".into(), "s3cret".into()))
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Each version's archive is its own file name.
fn index(versions: &[&str]) -> String {
    let entry = |version| {
        let file = format!("web-{version}.tgz");
        format!("  - digest: {}\n    urls:\n    - {file}\n    version: {version}\n", sha256(&file))
    };
    format!("apiVersion: v1\nentries:\n  web:\n{}generated: now\n", versions.iter().map(entry).collect::<String>())
}

fn serve_index(index: &str, seen: &Seen) -> Reply {
    match seen.path().rsplit('/').next().unwrap() {
        "index.yaml" => Reply::ok(index),
        file => Reply::ok(file),
    }
}

fn repository(versions: &[&str]) -> Server {
    let index = index(versions);
    Server::start(move |seen| serve_index(&index, seen))
}

fn web(repo: &str, version: &str) -> Request {
    Request { chart: "web".into(), repo: repo.into(), version: version.into(), ..Request::default() }
}

fn at(chart: impl Into<String>) -> Request {
    Request { chart: chart.into(), ..Request::default() }
}

async fn fetch_with(fetcher: &Fetcher, request: &Request, max_age: Duration) -> Result<String, Error> {
    let archive = fetcher.fetch(request, max_age).await?;
    assert_eq!(archive.digest, sha256(&archive.bytes));
    Ok(String::from_utf8_lossy(&archive.bytes).into_owned())
}

async fn fetch(request: &Request) -> Result<String, Error> {
    fetch_with(&Fetcher::new(None, 0), request, Duration::ZERO).await
}

#[track_caller]
fn assert_fails(outcome: Result<String, Error>, part: &str) -> Error {
    let error = outcome.unwrap_err();
    let text = format!("{error} {error:?}");
    assert!(text.contains(part), "{text:?} lacks {part:?}");
    assert!(!text.contains("s3cret"), "{text:?} holds a secret");
    error
}
