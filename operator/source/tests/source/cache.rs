use std::fs;
use std::path::Path;
use std::sync::Arc;

use becket_source::{Fetcher, Request};
use tokio::task::JoinSet;

use crate::*;

fn files(directory: &Path) -> Vec<String> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[tokio::test]
async fn a_thousand_releases_of_one_chart_cost_one_download() {
    let (server, fetcher) = (repository(&["1.0.0"]), Arc::new(Fetcher::new(None, 0)));
    let mut fetches = JoinSet::new();
    for _ in 0..1000 {
        let (fetcher, request) = (Arc::clone(&fetcher), web(&server.url, "1.0.0"));
        fetches.spawn(async move { fetch_with(&fetcher, &request, HOUR).await.unwrap() });
    }
    assert!(fetches.join_all().await.iter().all(|archive| archive == "web-1.0.0.tgz"));
    assert_eq!(server.take_targets(), ["/index.yaml", "/web-1.0.0.tgz"]);
}

#[tokio::test]
async fn callers_that_wait_together_share_a_failure_too() {
    let (server, fetcher) = (Server::start(|_| Reply::status(500)), Fetcher::new(None, 0));
    let request = web(&server.url, "");
    let attempt = || fetch_with(&fetcher, &request, Duration::ZERO);
    let (first, second) = tokio::join!(attempt(), attempt());
    assert_fails(first.or(second), "500");
    assert_eq!(server.take().len(), 1);
}

#[tokio::test]
async fn one_callers_login_fetches_nothing_for_another() {
    let server = Server::start(|seen| match seen.authorization() {
        Some(BASIC) => serve_index(&index(&["1.0.0"]), seen),
        _ => Reply::status(401),
    });
    let fetcher = Fetcher::new(None, 0);
    fetch_with(&fetcher, &Request { basic_auth: login(), ..web(&server.url, "") }, HOUR).await.unwrap();
    assert_fails(fetch_with(&fetcher, &web(&server.url, ""), HOUR).await, "401");
}

#[tokio::test]
async fn the_cache_outlives_a_restart_and_mends_a_corrupt_entry() {
    let (server, directory) = (repository(&["1.0.0"]), tempfile::tempdir().unwrap());
    let restart = || Fetcher::new(Some(directory.path().into()), 1000);
    let (request, digest) = (web(&server.url, ""), sha256("web-1.0.0.tgz"));
    restart().fetch(&request, HOUR).await.unwrap();
    restart().fetch(&request, HOUR).await.unwrap();
    assert_eq!(server.take_targets(), ["/index.yaml", "/web-1.0.0.tgz", "/index.yaml"]);

    fs::write(directory.path().join(format!("{digest}.tgz")), "web-1.0").unwrap();
    assert!(restart().cached(&digest).await.is_none());
    assert_eq!(fetch_with(&restart(), &request, HOUR).await.unwrap(), "web-1.0.0.tgz");
    assert!(restart().cached(&digest).await.is_some());
}

#[tokio::test]
async fn the_least_recently_used_archive_makes_room() {
    let (server, directory) = (repository(&[]), tempfile::tempdir().unwrap());
    fs::write(directory.path().join("notes.tgz"), "not the cache's own").unwrap();
    let fetcher = Fetcher::new(Some(directory.path().into()), 10);
    for file in ["a.tgz", "b.tgz", "a.tgz", "c.tgz", "larger-than-the-cache.tgz"] {
        fetcher.fetch(&at(format!("{}/{file}", server.url)), HOUR).await.unwrap();
    }
    let kept = ["a.tgz", "c.tgz"].into_iter().flat_map(|file| [".tgz", ".access"].map(|end| sha256(file) + end));
    let mut expected: Vec<_> = kept.chain(["notes.tgz".to_owned()]).collect();
    let mut found = files(directory.path());
    expected.sort();
    found.sort();
    assert_eq!(found, expected);
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_fails_no_fetch() {
    let (server, file) = (repository(&["1.0.0"]), tempfile::NamedTempFile::new().unwrap());
    let fetcher = Fetcher::new(Some(file.path().join("cache")), 1000);
    for _ in 0..2 {
        assert_eq!(fetch_with(&fetcher, &web(&server.url, ""), HOUR).await.unwrap(), "web-1.0.0.tgz");
    }
    assert_eq!(server.take().len(), 2);
}

#[tokio::test]
async fn a_failed_download_leaves_no_file() {
    let directory = tempfile::tempdir().unwrap();
    let fetcher = Fetcher::new(Some(directory.path().into()), 1000);
    for (length, cause) in [(100_u64, "the download failed"), (1 << 40, "larger than 100 MiB")] {
        let server = Server::start(move |_| Reply::ok("half").with("content-length", length));
        assert_fails(fetch_with(&fetcher, &at(format!("{}/web.tgz?s3cret", server.url)), HOUR).await, cause);
    }
    assert!(files(directory.path()).is_empty());
}
