//! The guide to git, as it is written.

use super::*;

#[test]
fn the_guide_leads_from_an_empty_repository_to_a_signed_and_encrypted_deployment() {
    let t = Test::exclusive();
    let printed = Page::read("git.md").run(&t);
    let commit = t.tool("git -C fleet rev-parse HEAD");
    assert_has(&printed, &[commit.trim(), "the commit is not signed", "password: encrypted-"]);
    assert_eq!(t.at("default").secret_value("database", "password"), "correct-horse");
    assert!(!t.tool("git -C fleet log --patch --all").contains("correct-horse"));

    // The last step installs the chart, whose pod only a node could run.
    let values = t.write("values.yaml", Page::read("git.md").blocks("yaml").concat());
    let chart = repository_root().join("charts/becket");
    let objects = t.helm4().run(&format!("template becket {} --values {values}", chart.display())).objects();
    let pod = &objects.iter().find(|one| one["kind"] == "Deployment").unwrap()["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    assert_has(&container["args"].to_string(), &["--manifests=git+ssh://", "--poll=1m"]);
    for flag in ["source-auth", "verify-key", "sops-key"] {
        let named = |list: &Value| items(list).iter().find(|one| one["name"] == flag).cloned().unwrap();
        let argument = format!("--{flag}={}", text(&named(&container["volumeMounts"])["mountPath"]));
        assert!(items(&container["args"]).contains(&argument.into()));
        let secret = text(&named(&pod["volumes"])["secret"]["secretName"]).to_owned();
        assert!(t.at("kube-system").exists("Secret", &secret));
    }
}
