//! Artifacts in a registry.

use super::*;

#[test]
fn each_shape_of_artifact_is_read_by_tag_range_or_digest() {
    let t = Test::shared();
    let (registry, _repository) = (Registry::start(&t), repository(&t));
    let name = format!("{}/site", registry.host());
    let digest = push(&t, &format!("{name}:directory"));
    t.tool(&format!("oras push --plain-http {name}:files repo/site/a.yaml repo/site/b.yaml"));
    t.write("config.json", "{}");
    t.tool("tar -czf content.tgz -C repo/site .");
    t.tool(&format!(
        "oras push --plain-http {name}:v1.2.0 --config config.json:application/vnd.cncf.flux.config.v1+json \
         content.tgz:application/vnd.cncf.flux.content.v1.tar+gzip"
    ));
    for reference in [":directory", &format!("@{digest}"), ":files//repo/site", ":v1.2.0", ":^1", "?ref=1.x"] {
        let rendered = render(&t, &format!("oci://{name}{reference}"), &["--plain-http"]).unwrap();
        assert_has(&rendered, &["Addon kube-system/a: a.yaml", "Addon kube-system/b: b.yaml"]);
    }
    for (reference, expected) in
        [(":missing", "404"), (":^2", "no tag is in the range"), (":directory//x", "x is missing")]
    {
        assert_has(&render(&t, &format!("oci://{name}{reference}"), &["--plain-http"]).unwrap_err(), &[expected]);
    }
}

#[test]
fn a_tag_is_polled_with_head_and_a_tampered_layer_changes_nothing() {
    let (t, front) = (Test::exclusive(), Server::http());
    let (registry, repository) = (Registry::start(&t), repository(&t));
    let tag = format!("{}/site:live", registry.host());
    let first = push(&t, &tag);
    let serve = |tampers: bool| {
        let forward = registry.forwarder();
        front.guard(move |request| {
            let answer = forward(request);
            let changed = [answer.body(), &[0]].concat();
            Some(if tampers && request.path.contains("/blobs/") { answer.with_body(changed) } else { answer })
        });
    };
    serve(false);
    let _becket = follow(&t, &format!("oci://{}/site:live", front.host()), &["--plain-http"]);
    wait_applied(&t);
    assert_eq!(t.owner("addon/a")["status"]["sourceRevision"], first);
    let before = front.requests().len();
    wait_until("two more polls", || front.requests().len() >= before + 2);
    assert!(front.requests()[before..].iter().all(|request| request.method == "HEAD"));

    serve(true);
    stage_change(&repository);
    let second = push(&t, &tag);
    assert_held(&t, "does not match its digest");
    serve(false);
    wait_changed(&t);
    wait_source(&t, &second);
}
