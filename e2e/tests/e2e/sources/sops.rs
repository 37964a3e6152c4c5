//! Files that the real sops has encrypted.

use std::path::Path;

use super::*;

/// Makes the key file, and returns its recipient.
fn age_key(t: &Test, name: &str) -> String {
    t.tool(&format!("age-keygen -o {name}"));
    t.tool(&format!("age-keygen -y {name}")).trim().to_owned()
}

/// With `fields`, only the keys that match are encrypted.
fn encrypted(t: &Test, recipient: &str, extension: &str, fields: &str, content: impl Document) -> String {
    let plain = t.write(&format!("plain.{extension}"), t.fill(content));
    let text = t.tool(&format!("sops --encrypt --age {recipient} --encrypted-regex ^({fields})$ {plain}"));
    fs::remove_file(plain).unwrap();
    text
}

/// Every place in which a HelmChart or a manifest can have an encrypted value. Each value starts with `hunter`.
fn write_site(t: &Test, recipient: &str, round: u8) {
    let (seal, value) =
        (|extension, fields, content| encrypted(t, recipient, extension, fields, content), format!("hunter{round}"));
    let metadata = |name: &str| json!({"name": name, "namespace": "$NS"});
    let secret =
        |name, data| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata(name), "stringData": data});
    let chart = Chart::new("c")
        .template("c.yaml", config_map("{{ .Release.Name }}", "pw={{ .Values.password }}").replace("$NS", "''"));
    let (values, write) =
        (format!("password: {value}\n"), |name: &str, text: String| t.write(&format!("manifests/{name}"), text));
    write("secret.json", seal("json", "stringData", secret("json", json!({"key": value})).to_string()));
    write(
        "maps.yaml",
        seal("yaml", "data", format!("{}---\n{}", config_map("first", &value), config_map("second", "'7'"))),
    );
    write("template.yaml.hbs", t.fill(config_map("template", "pw={{password}}")));
    t.write("values.yaml", seal("yaml", ".*", values.clone()));
    write(
        "field.yaml",
        seal("yaml", "password", helm_chart("field", &chart, json!({"values": {"password": value}})).to_yaml()),
    );
    write(
        "text.yaml",
        seal("yaml", "valuesContent", helm_chart("text", &chart, json!({"valuesContent": values})).to_yaml()),
    );
    write(
        "inner.yaml",
        t.fill(helm_chart("inner", &chart, json!({"valuesContent": seal("yaml", ".*", values.clone())}))),
    );
    write("values-secret.yaml", seal("yaml", "stringData", secret("values", json!({"v": values})).to_yaml()));
    write(
        "beside.yaml",
        t.fill(helm_chart("beside", &chart, json!({"valuesSecrets": [{"name": "values", "keys": ["v"]}]}))),
    );
}

#[track_caller]
fn wait_site(t: &Test, round: u8) {
    wait_value(t, "first", &format!("hunter{round}"));
    ["template", "field", "text", "inner", "beside"]
        .iter()
        .for_each(|name| wait_value(t, name, &format!("pw=hunter{round}")));
    t.wait_field("Secret", "json", "/data/key", encode_base64(format!("hunter{round}")));
}

#[track_caller]
fn assert_no_plaintext(text: &str) {
    assert!(!text.contains("hunter") && !text.contains(&encode_base64("hunter")), "{text}");
}

fn read_all(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| read_all(&entry.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned(),
    }
}

#[test]
fn plaintext_reaches_its_objects_and_nothing_else() {
    let t = Test::exclusive();
    let (recipient, flags) =
        (age_key(&t, "key"), ["--manifests=manifests", "--cluster-values=values.yaml", "--sops-key=key"]);
    write_site(&t, &recipient, 1);
    let mut becket = t.start(&[&flags[..], &["--log-level=debug", "--cache-dir=cache"]].concat());
    wait_site(&t, 1);
    t.patch("ConfigMap", "first", json!({"data": {"key": "edited"}}));
    wait_site(&t, 1);
    let invalid = config_map("invalid", "x").replace("\ndata:", "\n  labels: {pin: hunter0 is no label}\ndata:");
    t.write("manifests/invalid.yaml", encrypted(&t, &recipient, "yaml", "pin", invalid));
    t.wait_not_ready("addon/invalid", "***");
    fs::remove_file(t.manifests().join("invalid.yaml")).unwrap();
    becket.signal("TERM");
    becket.wait_exit();

    t.tool("cp -r manifests old");
    t.tool("cp values.yaml old-values.yaml");
    write_site(&t, &recipient, 2);
    let base = ["diff", "--base=old", "--base-cluster-values=old-values.yaml"];
    for command in
        [&["diff"][..], &base, &["render"], &["check"], &["values", "field", "--explain"], &["values", "inner"]]
    {
        let Output { stdout, stderr, code, .. } = t.becket(&[command, &flags].concat());
        assert_eq!(code, i32::from(command[0] == "diff"), "{stdout}{stderr}");
        assert!(stdout.contains("***") || command == ["check"], "{stdout}");
        assert_no_plaintext(&(stdout + &stderr));
    }
    for command in [&["status"][..], &["status", "addon/maps", "-o", "json"], &["values", "text"], &["values", "inner"]]
    {
        assert_no_plaintext(&t.becket(command).ok());
    }
    becket.restart();
    wait_site(&t, 2);
    let published =
        Output::of(t.command("kubectl").args(["get", "events,addons", "--all-namespaces", "-o", "json"])).ok();
    assert_no_plaintext(&(published + &read_all(t.dir())));
    assert_ne!(t.owner("addon/template")["spec"]["checksum"], sha256(t.fill(config_map("template", "pw=hunter2"))));
}

#[test]
fn a_kustomization_in_git_reads_encrypted_files_and_nothing_outside_its_tree() {
    let t = Test::exclusive();
    let (recipient, repository) = (age_key(&t, "key"), Repository::new(&t, "repo"));
    repository.write("base/kustomization.yaml", "resources: [map.yaml]");
    repository.write("base/map.yaml", encrypted(&t, &recipient, "yaml", "data", config_map("map", "hunter1")));
    repository.write("site/login.env", encrypted(&t, &recipient, "env", ".*", "# a comment\npassword=hunter2\n"));
    repository.write("site/token.txt", encrypted(&t, &recipient, "txt", ".*", "hunter3"));
    let generator = json!({"name": "login", "envs": ["login.env"], "files": ["token.txt"], "options": {"disableNameSuffixHash": true}});
    let overlay = |base: &str| json!({"namespace": "$NS", "resources": [base], "secretGenerator": [generator]});
    repository.write("site/kustomization.yaml", overlay("../base")).commit();
    let url = format!("git+file://{}//site", repository.path().display());
    assert_no_plaintext(&render(&t, &url, &["--sops-key=key"]).unwrap());
    assert_has(&render(&t, &url, &[]).unwrap(), &["key: encrypted-", "password: encrypted-"]);
    let _becket = follow(&t, &url, &["--sops-key=key"]);
    t.wait_ready("addon/kustomization");
    wait_value(&t, "map", "hunter1");
    assert_eq!(["password", "token.txt"].map(|key| t.secret_value("login", key)), ["hunter2", "hunter3"]);

    t.write("outside/kustomization.yaml", "resources: [../repo/base]");
    repository.write("site/kustomization.yaml", overlay("../../../../../outside")).commit();
    t.wait_not_ready("addon/kustomization", "outside the fetched tree");
    repository
        .write("base/map.yaml", config_map("map", "plain"))
        .write("site/kustomization.yaml", overlay("../base"))
        .commit();
    wait_value(&t, "map", "plain");
}

#[test]
fn an_error_quotes_no_encrypted_field_or_key() {
    let t = Test::shared();
    let recipient = age_key(&t, "key");
    let chart = helm_chart("app", &Chart::named("values"), json!({"timeout": "hunter1"}));
    t.write("manifests/app.yaml", encrypted(&t, &recipient, "yaml", "timeout", chart));
    t.write("values.yaml", encrypted(&t, &recipient, "yaml", ".*", "token: hunter2"));
    t.write("manifests/keys.yaml.hbs", t.fill(config_map("keys", "a\n  {{token}}: b\n  {{token}}: 1")));
    for command in ["check", "render"] {
        let output = t.becket(&[command, "--manifests=manifests", "--cluster-values=values.yaml", "--sops-key=key"]);
        let printed = output.stdout + &output.stderr;
        assert_has(&printed, &["timeout: \"***\"", "a key stands twice"]);
        assert_no_plaintext(&printed);
    }
}

#[test]
fn with_no_key_a_review_shows_the_values_as_encrypted() {
    let t = Test::shared();
    let recipient = age_key(&t, "key");
    write_site(&t, &recipient, 1);
    t.tool("cp -r manifests old");
    write_site(&t, &recipient, 2);
    t.write("manifests/whole.yaml", encrypted(&t, &recipient, "yaml", ".*", config_map("whole", "hunter")));
    let run =
        |command: &[&str]| t.becket(&[command, &["--manifests=manifests", "--cluster-values=values.yaml"]].concat());
    assert_has(
        &run(&["check", "--strict"]).ok(),
        &["maps.yaml: not checked: its encrypted values", "kind or name is encrypted"],
    );
    assert_has(
        &run(&["render"]).ok(),
        &["key: encrypted-", "key: pw=encrypted-", "valuesContent: encrypted-", "v: encrypted-"],
    );
    let diff = run(&["diff", "--base=old"]);
    assert_eq!(diff.code, 1, "{diff:#?}");
    assert_has(&diff.stdout, &["-  key: encrypted-", "+  key: encrypted-", "--sops-key"]);
}

#[test]
fn a_key_is_rotated_with_no_restart_and_a_tampered_file_changes_nothing() {
    let t = Test::exclusive();
    let (old, new) = (age_key(&t, "key"), age_key(&t, "new-key"));
    let both = |recipient, value| {
        encrypted(&t, recipient, "yaml", "data", format!("{}---\n{}", config_map("a", value), config_map("b", value)))
    };
    let addon = t.write_manifest("maps", both(&old, "one"));
    let _becket = t.start_with_env(&["--prune"], &[("SOPS_AGE_KEY_FILE", "key")]);
    t.wait_ready(&addon);

    let mark = t.mark();
    t.write_manifest("maps", both(&old, "two").split("\n---\n").next().unwrap());
    t.wait_not_ready(&addon, "its MAC does not match");
    t.write_manifest("maps", both(&new, "two"));
    t.wait_not_ready(&addon, "becket has none of those keys");
    t.wait_passes(2);
    assert!(t.writes_since(mark).iter().all(|write| write.namespace != t.ns()));

    fs::rename(t.dir().join("new-key"), t.dir().join("key")).unwrap();
    wait_value(&t, "b", "two");
}

#[test]
fn a_tenant_cannot_have_ciphertext_decrypted() {
    let t = Test::exclusive();
    let values = encrypted(&t, &age_key(&t, "key"), "yaml", ".*", "message: hunter2");
    let _becket = t.start(&["--sops-key=key", "--require-service-account"]);
    add_tenant(&t);
    t.apply_chart("app", &Chart::named("values"), json!({"valuesContent": values, "serviceAccountName": "tenant"}));
    t.wait_not_ready("app", "only in a trusted namespace");
}
