//! Many changes at once.

use becket_e2e::*;

const RELEASES: usize = 64;

#[test]
fn a_crowd_shares_its_lists_and_still_sees_each_history() {
    let t = Test::exclusive();
    let names: Vec<_> = (0..RELEASES).map(|number| format!("app-{number:02}")).collect();
    let apply_all = |message: &str| {
        for name in &names {
            t.apply_chart(name, &Chart::new("empty"), json!({"values": {"message": message}}));
        }
        let mark = t.mark();
        assert_eq!(t.start(&["--once", "--resync", "1h"]).wait_exit(), 0);
        let is_of_history = |request: &&ApiRequest| request.verb == "list" && request.uri.contains("owner%3Dhelm");
        t.requests_since(mark).iter().filter(is_of_history).count()
    };
    apply_all("first");
    // Only a list finds a revision that lies beyond a gap.
    let mut stray = t.revision("app-10", 1);
    (stray["version"], stray["info"]["status"]) = (json!(4), json!("failed"));
    t.put_revision(&stray);

    let lists = apply_all("second");
    assert!((1..RELEASES).contains(&lists), "{lists} lists");
    for name in &names {
        let history = t.history(name);
        let deployed: Vec<_> = history.iter().filter(|revision| revision.ends_with("deployed")).collect();
        let expected = if name == "app-10" { "5 deployed" } else { "2 deployed" };
        assert_eq!(deployed, [expected], "{name}: {history:?}");
    }
}
