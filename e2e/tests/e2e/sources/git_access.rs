//! Logins, certificates and host keys.

use super::*;

#[test]
fn https_takes_fluxs_files_and_reads_them_again_when_they_change() {
    let (t, server) = (Test::exclusive(), Server::https());
    let repository = repository(&t);
    repository.commit();
    let url = format!("{}//site", repository.serve(&server));
    let demand = |authorization: String| {
        server.guard(move |request| (request.header("authorization") != authorization).then(|| Response::new(401, "")));
    };
    demand(format!("Basic {}", encode_base64("me:hunter2")));
    t.write("auth/username", "\u{feff}me\r\n");
    t.write("auth/password", "hunter2\n");
    let _becket = follow(&t, &url, &["--source-auth=auth"]);
    wait_source(&t, "certificate");
    t.write("auth/ca.crt", Authority::private().pem());
    wait_applied(&t);

    demand("Bearer hunter3".into());
    stage_change(&repository).commit();
    assert_held(&t, "check the credentials");
    t.write("auth/127.0.0.1/caFile", Authority::private().pem());
    t.write("auth/127.0.0.1/bearerToken", "hunter3");
    wait_changed(&t);
    assert!(!t.log().contains("hunter"));
}

#[test]
fn a_login_in_the_url_is_never_shown_and_follows_no_redirect() {
    let (t, front, moved) = (Test::shared(), Server::http(), Server::http());
    let repository = repository(&t);
    repository.commit();
    repository.serve(&moved);
    // This server knows only version 0 of the protocol.
    let backend = repository.backend();
    moved.guard(move |request| {
        let mut request = request.clone();
        request.headers.remove("git-protocol");
        Some(backend(&request))
    });
    front.respond("/old/info/refs", Response::redirect(&moved.url("/repo/info/refs?service=git-upload-pack")));
    let url = |path: &str| format!("git+http://me:hunter%402@{}/{path}//site", front.host());
    let (rendered, failure) = (render(&t, &url("old"), &[]).unwrap(), render(&t, &url("missing"), &[]).unwrap_err());
    assert!(rendered.contains("key: one") && failure.contains("404") && !(rendered + &failure).contains("hunter"));
    assert_eq!(front.requests()[0].header("authorization"), format!("Basic {}", encode_base64("me:hunter@2")));
    assert!(moved.requests().iter().all(|request| request.header("authorization").is_empty()));
}

#[test]
fn ssh_works_with_each_type_of_key_and_both_versions_of_the_protocol() {
    let t = Test::shared();
    let repository = repository(&t);
    let commit = repository.commit();
    for (kind, version, passphrase) in [("ed25519", 2, ""), ("ecdsa", 0, "open sesame"), ("rsa", 0, "")] {
        let (host, identity, auth) =
            (format!("{kind}-host"), format!("{kind}/identity"), format!("--source-auth={kind}"));
        t.write(&format!("{kind}/password"), passphrase);
        let (host_key, _) = (ssh_key(&t, &host, kind, ""), ssh_key(&t, &identity, kind, passphrase));
        let server = SshServer::start(&t, &host, &identity, version);
        let url = format!("{}//site", server.url(&repository));
        assert_has(&render(&t, &url, &[&auth]).unwrap_err(), &["needs the file known_hosts"]);
        t.write(&format!("{kind}/known_hosts"), format!("{} {host_key}", server.name()));
        t.tool(&format!("ssh-keygen -q -H -f {kind}/known_hosts"));
        for reference in ["", &format!("?ref={commit}")] {
            assert_has(&render(&t, &format!("{url}{reference}"), &[&auth]).unwrap(), &["key: one"]);
        }
        let missing = render(&t, &url.replace("/repo//", "/missing//"), &[&auth]).unwrap_err();
        assert_has(&missing, &["the server says", "git repository"]);
        fs::copy(t.dir().join(&host), t.dir().join(&identity)).unwrap();
        assert_has(&render(&t, &url, &[&auth]).unwrap_err(), &["refuses the key"]);
    }
}

#[test]
fn a_wrong_host_key_changes_nothing() {
    let t = Test::exclusive();
    let repository = repository(&t);
    repository.commit();
    t.write("auth/username", "git");
    let [right, wrong, _] = ["host", "other", "auth/identity"].map(|name| ssh_key(&t, name, "ed25519", ""));
    let server = SshServer::start(&t, "host", "auth/identity", 2);
    let trust = |key: &str| t.write("auth/known_hosts", format!("{} {key}", server.name()));
    trust(&right);
    let _becket = follow(&t, &format!("{}//site", server.url(&repository)), &["--source-auth=auth"]);
    wait_applied(&t);
    trust(&wrong);
    wait_source(&t, "is not the one in known_hosts");
    stage_change(&repository).commit();
    assert_held(&t, "is not the one in known_hosts");
    trust(&right);
    wait_changed(&t);
}
