//! `--verify-key` and `verify`.

use super::*;

#[test]
fn only_a_commit_with_a_trusted_signature_is_applied() {
    let (t, server) = (Test::exclusive(), Server::http());
    let repository = repository(&t);
    let [right, _] = ["right", "wrong"].map(|name| ssh_key(&t, name, "ed25519", ""));
    t.write("signers", format!("me@example.test namespaces=\"git\" {right}"));
    let signed = repository.commit_with("--gpg-sign=../right");
    let _becket = follow(&t, &format!("{}//site", repository.serve(&server)), &["--verify-key=signers"]);
    wait_applied(&t);

    stage_change(&repository).commit();
    assert_held(&t, "the commit is not signed");
    repository.commit_with("--gpg-sign=../wrong");
    assert_held(&t, "which no --verify-key lists");
    let [old_tree, new_tree] = [&*signed, "HEAD"].map(|commit| repository.git(&format!("rev-parse {commit}^{{tree}}")));
    let forged =
        t.write("forged", repository.git(&format!("cat-file commit {signed}")).replace(&old_tree, &new_tree) + "\n");
    repository.git(&format!("reset --quiet {}", repository.git(&format!("hash-object -w -t commit {forged}"))));
    assert_held(&t, "does not match its signature");

    repository.commit_with("--gpg-sign=../wrong");
    wait_source(&t, "which no --verify-key lists");
    fs::copy(t.dir().join("wrong.pub"), t.dir().join("signers")).unwrap();
    wait_changed(&t);
}

#[test]
fn a_signed_tag_counts_under_its_own_name_and_covers_each_file() {
    let t = Test::shared();
    let repository = repository(&t);
    ssh_key(&t, "key", "rsa", "");
    repository.commit();
    repository.git("tag --local-user ../key --message release v1.0.0");
    repository.git("tag --annotate --message unsigned v0.9.0");
    repository.git("update-ref refs/tags/v2.0.0 v1.0.0");
    let verified = |reference: &str| {
        render(
            &t,
            &format!("git+file://{}//site?ref={reference}", repository.path().display()),
            &["--verify-key=key.pub"],
        )
    };
    assert_has(&verified("^1").unwrap(), &["key: one"]);
    for (reference, expected) in
        [("main", "commit is not signed"), ("v0.9.0", "tag is not signed"), ("^2", "signed as \"v1.0.0\"")]
    {
        assert_has(&verified(reference).unwrap_err(), &[expected]);
    }
    let [a, b] = ["a", "b"].map(|name| repository.git(&format!("rev-parse HEAD:site/{name}.yaml")));
    let [a, b] = [a, b].map(|id| repository.path().join(".git/objects").join(&id[..2]).join(&id[2..]));
    fs::remove_file(&a).unwrap();
    fs::copy(b, a).unwrap();
    assert_has(&verified("^1").unwrap_err(), &["does not match its id"]);
}

#[test]
fn a_tree_in_the_cache_is_not_used_under_other_keys() {
    let (t, server) = (Test::exclusive(), Server::http());
    let repository = repository(&t);
    repository.commit();
    let url = format!("{}//site", repository.serve(&server));
    t.becket(&["run", "--once", "--cache-dir=cache", "--manifests", &url]).ok();
    ssh_key(&t, "key", "ed25519", "");
    server.guard(|_| Some(Response::new(503, "")));
    let _becket = follow(&t, &url, &["--verify-key=key.pub"]);
    t.wait_reason("addon/a", "DirectoryUnavailable");
    server.guard(|_| None);
    t.wait_not_ready("addon/a", "the commit is not signed");
}

#[test]
fn only_an_artifact_with_a_trusted_signature_is_applied_in_either_format() {
    let t = Test::exclusive();
    let (registry, repository) = (Registry::start(&t), repository(&t));
    let name = format!("{}/site", registry.host());
    cosign_keys(&t);
    let first = push(&t, &format!("{name}:live"));
    sign(&t, "cosign2", "right", &format!("{name}@{first}"));
    let _becket = follow(&t, &format!("oci://{name}:live"), &["--plain-http", "--verify-key=right.pub"]);
    wait_applied(&t);

    stage_change(&repository);
    let second = push(&t, &format!("{name}:live"));
    assert_held(&t, "has no cosign signature");
    // The first artifact's signature, another key in both formats, and an attestation by the right key.
    let signature_tag = |digest: &str| format!("{}.sig", digest.replace(':', "-"));
    t.tool(&format!("crane tag {name}:{} {}", signature_tag(&first), signature_tag(&second)));
    ["cosign2", "cosign3"].iter().for_each(|cosign| sign(&t, cosign, "wrong", &format!("{name}@{second}")));
    t.write("report.json", "{}");
    t.tool(&format!(
        "cosign3 attest --yes --key right.key --tlog-upload=false --use-signing-config=false --predicate report.json \
         --type https://example.test/report {name}@{second}"
    ));
    assert_held(&t, "has no valid signature by a trusted key");

    sign(&t, "cosign3", "right", &format!("{name}@{second}"));
    wait_changed(&t);
}

#[test]
fn a_bundle_is_found_through_the_referrers_api() {
    let (t, front) = (Test::shared(), Server::http());
    let (registry, _repository) = (Registry::start(&t), repository(&t));
    cosign_keys(&t);
    let digest = push(&t, &format!("{}/site:live", registry.host()));
    sign(&t, "cosign3", "right", &format!("{}/site@{digest}", registry.host()));
    let forward = registry.forwarder();
    front.guard(move |request| {
        let path = request.path.replace("/referrers/sha256:", "/manifests/sha256-");
        (!request.path.contains("/manifests/sha256-")).then(|| forward(&Request { path, ..request.clone() }))
    });
    let verified =
        |key: &str| render(&t, &format!("oci://{}/site:live", front.host()), &["--plain-http", "--verify-key", key]);
    assert_has(&verified("right.pub").unwrap(), &["key: one"]);
    assert_has(&verified("wrong.pub").unwrap_err(), &["no valid signature"]);
}

#[test]
fn a_chart_is_verified_although_the_cache_has_it() {
    let t = Test::shared();
    let registry = Registry::start(&t);
    cosign_keys(&t);
    let digest = registry.push(&t, &Chart::named("values"));
    let trust =
        |key: &str| t.apply_secret("keys", json!({"cosign.pub": fs::read_to_string(t.dir().join(key)).unwrap()}));
    let mut spec =
        json!({"chart": format!("oci://{}/charts/values", registry.host()), "version": "1.0.0", "plainHTTP": true});
    t.apply_spec("app", spec.clone());
    t.wait_ready("app");

    (spec["verify"], spec["values"]) = (json!({"secretName": "keys"}), json!({"message": "verified"}));
    t.apply_spec("app", spec.clone());
    t.wait_not_ready("app", "keys does not exist");
    trust("right.pub");
    t.wait_not_ready("app", "has no cosign signature");
    assert_eq!(t.history("app"), ["1 deployed"]);
    sign(&t, "cosign3", "right", &format!("{}/charts/values@{digest}", registry.host()));
    t.wait_history("app", &["1 superseded", "2 deployed"]);

    trust("wrong.pub");
    t.wait_not_ready("app", "no valid signature");
    spec["values"] = json!({"message": "not verified"});
    t.apply_spec("app", spec);
    t.wait_not_ready("app", "no valid signature");
    assert_eq!(t.history("app").len(), 2);
}
