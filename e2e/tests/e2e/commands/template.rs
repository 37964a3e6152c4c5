use super::*;

#[test]
fn a_chart_in_a_registry_renders_as_with_helm() {
    let t = Test::shared();
    let registry = Registry::start(&t);
    registry.push(&t, &Chart::named("values"));
    let arguments = format!("template app oci://{}/charts/values --version 1.x --plain-http -n $NS", registry.host());
    let (ours, theirs) = (becket(&t, &arguments).ok(), t.helm4().run(&t.fill(&*arguments)));
    assert_has(&ours, &["kind: ConfigMap"]);
    // Helm may say first what it has pulled.
    assert!(theirs.trim_end().ends_with(ours.trim_end()), "{ours}\n{theirs}");
}
