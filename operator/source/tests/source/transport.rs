use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use becket_source::{Fetcher, Request};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use crate::*;

type Authority = CertifiedIssuer<'static, KeyPair>;

fn authority(name: &str, adjust: impl FnOnce(&mut CertificateParams)) -> Authority {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    adjust(&mut params);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn issue(authority: &Authority, name: &str) -> (rcgen::Certificate, KeyPair) {
    let key = KeyPair::generate().unwrap();
    (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, authority).unwrap(), key)
}

fn https(certificate: &rcgen::Certificate, key: &KeyPair, clients_of: Option<&Authority>) -> Server {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = clients_of.map_or_else(WebPkiClientVerifier::no_client_auth, |authority| {
        let mut roots = RootCertStore::empty();
        roots.add(authority.der().clone()).unwrap();
        WebPkiClientVerifier::builder_with_provider(Arc::new(roots), Arc::clone(&provider)).build().unwrap()
    });
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients)
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    Server::with_tls(Some(config.unwrap()), |seen| serve_index(&index(&["1.0.0"]), seen))
}

fn trusting(server: &Server, authority: &Authority) -> Request {
    Request { ca_pem: authority.pem().into(), ..web(&server.url, "") }
}

#[tokio::test]
async fn a_server_needs_a_trusted_certificate_for_its_own_name() {
    let (ours, theirs) = (authority("ours", |_| ()), authority("theirs", |_| ()));
    let (certificate, key) = issue(&ours, "127.0.0.1");
    let server = https(&certificate, &key, None);
    assert_fails(fetch(&web(&server.url, "")).await, "UnknownIssuer");
    assert_fails(fetch(&trusting(&server, &theirs)).await, "UnknownIssuer");
    fetch(&Request { ca_pem: (theirs.pem() + &ours.pem()).into(), ..web(&server.url, "") }).await.unwrap();
    fetch(&Request { insecure_skip_tls_verify: true, ..web(&server.url, "") }).await.unwrap();

    let (certificate, key) = issue(&ours, "charts.test");
    assert_fails(fetch(&trusting(&https(&certificate, &key, None), &ours)).await, "not valid for name");
}

#[tokio::test]
async fn a_self_signed_server_is_trusted_by_its_own_certificate_while_that_is_valid() {
    let serve = |own: &Authority| https(own.as_ref(), own.key(), None);
    let (own, other) = (authority("127.0.0.1", |_| ()), authority("127.0.0.1", |_| ()));
    fetch(&trusting(&serve(&own), &own)).await.unwrap();
    assert_fails(fetch(&trusting(&serve(&other), &own)).await, "invalid peer certificate");

    let expired = authority("127.0.0.1", |params| params.not_after = rcgen::date_time_ymd(2001, 1, 1));
    assert_fails(fetch(&trusting(&serve(&expired), &expired)).await, "expired");
    let misnamed = authority("charts.test", |_| ());
    assert_fails(fetch(&trusting(&serve(&misnamed), &misnamed)).await, "not valid for name");
}

#[tokio::test]
async fn a_certificate_that_is_itself_trusted_needs_no_issuer() {
    let unknown = authority("unknown", |_| ());
    let [(certificate, key), (other, other_key)] = [(); 2].map(|()| issue(&unknown, "127.0.0.1"));
    let request = |server: &Server| Request { ca_pem: certificate.pem().into(), ..web(&server.url, "") };
    fetch(&request(&https(&certificate, &key, None))).await.unwrap();
    assert_fails(fetch(&request(&https(&other, &other_key, None))).await, "UnknownIssuer");
}

#[tokio::test]
async fn an_archive_is_asked_for_with_helms_headers() {
    let server = repository(&[]);
    fetch(&at(format!("{}/web.tgz", server.url))).await.unwrap();
    let headers = &server.take()[0].headers;
    assert_eq!(headers["accept"], "application/gzip,application/octet-stream");
    assert!(headers["user-agent"].starts_with("Helm/"), "{headers:?}");
}

#[tokio::test]
async fn a_client_certificate_is_presented() {
    let ours = authority("ours", |_| ());
    let (certificate, key) = issue(&ours, "127.0.0.1");
    let server = https(&certificate, &key, Some(&ours));
    assert_fails(fetch(&trusting(&server, &ours)).await, "/index.yaml: ");
    let (certificate, key) = issue(&ours, "becket");
    let client_identity_pem = Some((certificate.pem() + &key.serialize_pem()).into());
    fetch(&Request { client_identity_pem, ..trusting(&server, &ours) }).await.unwrap();
}

#[tokio::test]
async fn redirects_are_followed_without_taking_credentials_elsewhere() {
    let storage = repository(&[]);
    let storage_url = storage.url.clone();
    let server = Server::start(move |seen| match seen.path() {
        "/old.tgz" => Reply::status(301).with("location", "/new.tgz"),
        "/new.tgz" => Reply::status(307).with("location", format!("{storage_url}/web.tgz?signed")),
        path => Reply::status(302).with("location", path),
    });
    let request =
        Request { basic_auth: login(), pass_credentials: true, ..at(format!("{}/old.tgz?s3cret", server.url)) };
    assert_eq!(fetch(&request).await.unwrap(), "web.tgz");
    assert!(server.take().iter().all(|seen| seen.authorization() == Some(BASIC)));
    let seen = format!("{:?}", storage.take());
    assert!(!seen.contains("authorization") && !seen.contains("s3cret"), "{seen}");
    assert_fails(fetch(&at(format!("{}/circle.tgz", server.url))).await, "redirects more than");
}

#[tokio::test]
async fn retry_after_pauses_every_request_to_that_server() {
    let later = jiff::Timestamp::now() + Duration::from_secs(600);
    let date = jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&later).unwrap();
    for (status, header, seconds) in [(429, "600".to_owned(), 600), (503, date, 600), (429, u64::MAX.to_string(), 3600)]
    {
        let (server, fetcher) =
            (Server::start(move |_| Reply::status(status).with("retry-after", &header)), Fetcher::new(None, 0));
        for version in ["1.0.0", "2.0.0"] {
            let error = assert_fails(fetch_with(&fetcher, &web(&server.url, version), HOUR).await, "retry later");
            assert!((seconds - 120..=seconds).contains(&error.retry_after().unwrap().as_secs()));
        }
        assert_eq!(server.take().len(), 1);
    }
}

#[tokio::test]
async fn requests_resume_when_the_pause_is_over() {
    let busy = AtomicBool::new(true);
    let server = Server::start(move |_| match busy.swap(false, Ordering::Relaxed) {
        true => Reply::status(429).with("retry-after", 1),
        false => Reply::ok("chart"),
    });
    let (fetcher, request) = (Fetcher::new(None, 0), at(format!("{}/web.tgz", server.url)));
    tokio::time::sleep(fetcher.fetch(&request, HOUR).await.unwrap_err().retry_after().unwrap()).await;
    assert_eq!(fetch_with(&fetcher, &request, HOUR).await.unwrap(), "chart");
}

#[tokio::test]
async fn a_hanging_host_times_out_and_holds_up_no_other() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let hanging = web(&format!("http://{}", silent.local_addr().unwrap()), "");
    let (server, fetcher) = (repository(&["1.0.0"]), Fetcher::new(None, 0));
    let (impatient, sound) =
        (Request { timeout: Some(Duration::from_millis(200)), ..hanging.clone() }, web(&server.url, ""));
    tokio::select! {
        biased;
        outcome = fetcher.fetch(&hanging, HOUR) => panic!("{outcome:?}"),
        () = async {
            fetcher.fetch(&sound, HOUR).await.unwrap();
            assert_fails(fetch_with(&fetcher, &impatient, HOUR).await, "timed out after 200ms");
        } => {}
    }
}

/// The proxy comes from the environment, so the test runs itself again in a process that has one.
#[tokio::test]
async fn the_proxy_variables_apply_except_to_loopback() {
    const CHILD: &str = "BECKET_TEST_BEHIND_PROXY";
    if std::env::var_os(CHILD).is_some() {
        fetch(&web("http://charts.invalid", "")).await.unwrap();
        fetch(&web(&repository(&["2.0.0"]).url, "2.0.0")).await.unwrap();
        return;
    }
    let proxy = repository(&["1.0.0"]);
    let child = Command::new(std::env::current_exe().unwrap())
        .arg("the_proxy_variables_apply")
        .env_clear()
        .envs([(CHILD, "1"), ("HTTP_PROXY", &proxy.url)])
        .output();
    assert!(child.as_ref().unwrap().status.success(), "{child:?}");
    assert_eq!(proxy.take_targets(), ["http://charts.invalid/index.yaml", "http://charts.invalid/web-1.0.0.tgz"]);
}
