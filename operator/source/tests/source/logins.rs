//! What one login has fetched, the cache gives to no other.

use std::fs;

use serde_json::json;

use crate::*;

const CHART: &str = "paid for";

/// A repository and a registry in one, which tell anyone the chart's digest. `archive` answers for the chart itself.
fn publisher(archive: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Server {
    Server::start(move |seen| match seen.path() {
        "/index.yaml" => {
            let url = format!("http://{}/web.tgz", seen.headers["host"]);
            let entry = |version, url| json!({"version": version, "urls": [url], "digest": sha256(CHART)});
            let in_registry = format!("oci://{}/web:1.0.0", seen.headers["host"]);
            let entries = [entry("1.0.0", "web.tgz"), entry("2.0.0", &url), entry("3.0.0", &in_registry)];
            Reply::ok(json!({"apiVersion": "v1", "entries": {"web": entries}}).to_string())
        }
        "/v2/web/manifests/1.0.0" => {
            let layer = json!({"mediaType": "application/tar+gzip", "digest": format!("sha256:{}", sha256(CHART))});
            Reply::ok(json!({"layers": [layer]}).to_string())
        }
        _ => archive(seen),
    })
}

fn private() -> Server {
    publisher(|seen| if seen.authorization() == Some(BASIC) { Reply::ok(CHART) } else { Reply::status(401) })
}

/// Each way to name the chart.
fn requests(server: &Server, basic_auth: Option<(String, String)>) -> [Request; 5] {
    let (url, host) = (&server.url, server.host());
    [
        web(url, "1.0.0"),
        web(url, "2.0.0"),
        web(url, "3.0.0"),
        at(format!("{url}/web.tgz")),
        at(format!("oci://{host}/web:1.0.0")),
    ]
    .map(|request| Request { basic_auth: basic_auth.clone(), plain_http: true, ..request })
}

fn downloads(server: &Server) -> usize {
    server.take_targets().iter().filter(|target| target.ends_with(".tgz") || target.contains("/blobs/")).count()
}

#[tokio::test]
async fn another_login_gets_nothing_from_the_cache_or_from_a_download_under_way() {
    let (server, directory) = (private(), tempfile::tempdir().unwrap());
    let on_disk = || Fetcher::new(Some(directory.path().into()), 1000);
    for fetcher in [Fetcher::new(None, 0), on_disk(), on_disk()] {
        for stranger in [None, Some(("me".into(), "guess".into()))] {
            for (own, other) in requests(&server, login()).iter().zip(&requests(&server, stranger)) {
                let (own, meanwhile) = tokio::join!(fetch_with(&fetcher, own, HOUR), fetch_with(&fetcher, other, HOUR));
                assert_eq!(own.unwrap(), CHART);
                assert_fails(meanwhile, "401");
                assert_fails(fetch_with(&fetcher, other, Duration::ZERO).await, "401");
            }
        }
    }
}

#[tokio::test]
async fn a_login_in_the_url_of_the_repository_counts_too() {
    let (server, fetcher) = (private(), Fetcher::new(None, 0));
    for version in ["1.0.0", "2.0.0"] {
        fetch_with(&fetcher, &web(&format!("http://me:s3cret@{}", server.host()), version), HOUR).await.unwrap();
        assert_fails(fetch_with(&fetcher, &web(&server.url, version), HOUR).await, "401");
    }
}

#[tokio::test]
async fn a_copied_digest_fetches_nothing() {
    let (server, fetcher) = (private(), Fetcher::new(None, 0));
    for request in requests(&server, login()) {
        fetch_with(&fetcher, &request, HOUR).await.unwrap();
    }
    for copy in [publisher(|_| Reply::ok("anything")), publisher(|_| Reply::status(304))] {
        for request in requests(&copy, None) {
            assert_ne!(fetch_with(&fetcher, &request, HOUR).await.ok().as_deref(), Some(CHART));
        }
    }
}

#[tokio::test]
async fn an_archive_with_no_access_file_is_read_by_digest_and_downloaded_once_for_each_url() {
    let (server, directory) = (private(), tempfile::tempdir().unwrap());
    fs::write(directory.path().join(sha256(CHART) + ".tgz"), CHART).unwrap();
    let restart = || Fetcher::new(Some(directory.path().into()), 1000);
    assert!(restart().cached(&sha256(CHART)).await.is_some());
    let ([in_repository, .., in_registry], [stranger, ..]) = (requests(&server, login()), requests(&server, None));
    assert_fails(fetch_with(&restart(), &stranger, HOUR).await, "401");
    for is_first in [true, false] {
        for request in [&in_repository, &in_registry] {
            server.take();
            assert_eq!(fetch_with(&restart(), request, HOUR).await.unwrap(), CHART);
            assert_eq!(downloads(&server) > 0, is_first);
        }
    }
}
