//! The guide to incidents, as it is written.

use super::*;

#[test]
fn the_guide_finds_a_crashing_pod_rolls_it_back_and_resumes() {
    let t = Test::exclusive();
    let _operator = t.start(&[]);
    let (default, chart) = (t.at("default"), Chart::named("web"));
    default.install("web", &chart, "values: {storage: ''}");
    default.install("web", &chart.version("1.1.0"), "values: {storage: '', podAnnotations: {fake-node/outcome: fail}}");

    let printed = Page::read("incidents.md").run(&t);
    assert_has(
        &printed,
        &["Failing pods:", "from 1.0.0 to 1.1.0", "rolled back to revision 1", "is held", "is resumed"],
    );
    assert_eq!(default.wait_ready("web")["status"]["revision"], 4);
}
