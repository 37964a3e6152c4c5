//! Between new owners, a fixed rule picks the winner.

use super::*;

const PAIRS: usize = 6;

#[test]
fn the_first_file_wins_and_then_the_first_helm_chart_and_diff_agrees() {
    let t = Test::exclusive();
    for pair in 0..PAIRS {
        for side in ["a", "b"] {
            t.write_manifest(&format!("{side}-file-{pair}"), config(&format!("file-{pair}"), &format!("from-{side}")));
            let chart = t.chart_of(&[config(&format!("chart-{pair}"), &format!("from-{side}"))]);
            t.apply_chart(&format!("{side}-{pair}"), &chart, "");
        }
    }
    let shown = t.becket(&["diff", "--manifests", "manifests"]).stdout;
    let count = |side: &str| shown.matches(&format!("+  key: from-{side}")).count();
    assert_eq!((count("a"), count("b")), (2 * PAIRS, 0), "{shown}");

    let _becket = t.start(&[]);
    for pair in 0..PAIRS {
        t.wait_reason(&format!("addon/{}", t.name(&format!("b-file-{pair}"))), "Conflict");
        t.wait_reason(&format!("b-{pair}"), "Conflict");
        for name in [format!("file-{pair}"), format!("chart-{pair}")] {
            assert_eq!(t.wait_exists("ConfigMap", &name)["data"]["key"], "from-a");
        }
    }
}

#[test]
fn the_current_owner_keeps_its_object_even_while_that_is_missing() {
    let t = Test::shared();
    t.wait_ready(&t.write_manifest("b", config("shared", "from-b")));
    t.wait_reason(&t.write_manifest("a", config("shared", "from-a")), "Conflict");
    let uid = t.uid("ConfigMap", "shared");
    t.delete("ConfigMap", "shared");
    assert_eq!(t.wait_recreated("ConfigMap", "shared", &uid)["data"]["key"], "from-b");
}
