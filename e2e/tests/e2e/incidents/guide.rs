//! The guide to incidents, as it is written.

use super::*;
use crate::manual::run_guide;

#[test]
fn the_guide_finds_a_crashing_pod_rolls_it_back_and_resumes() {
    let t = Test::exclusive();
    let _operator = t.start(&[]);
    let chart = |outcome, version| t.chart_of(&[ending(outcome, running("web"))]).version(version);
    t.install("web", &chart("succeed", "1.0.0"), "");
    t.install("web", &chart("fail", "1.1.0"), "");
    wait_health(&t, "web", "Unhealthy", "exited with code 1");

    let printed = run_guide(&t, "incidents.md");
    assert_has(
        &printed,
        &["Failing pods:", "from 1.0.0 to 1.1.0", "rolled back to revision 1", "is held", "is resumed"],
    );
    assert_eq!(t.wait_ready("web")["status"]["revision"], 4);
}
