//! The commands that the page offers for a HelmChart or an Addon. The page itself changes nothing.

use becket_plan::{OwnerKind, kinds};

use crate::fleet::site::Site;
use crate::row::Row;
use crate::status::tree::Tree;
use crate::ui::page::NextStep;

pub(super) fn for_release(site: &Site, row: &Row, tree: Option<&Tree>) -> Vec<NextStep> {
    let step = |purpose: &str, command: &str, more: &[&str]| becket(site, row, purpose, command, more);
    let mut steps = Vec::new();
    let failing = tree
        .iter()
        .flat_map(|tree| &tree.objects)
        .find_map(|leaf| Some((&leaf.key.namespace, leaf.failing_pods.first()?)));
    if let Some((namespace, pod)) = failing {
        steps.push(NextStep::new(
            "Read the failing pod's log",
            site,
            &["kubectl", "logs", &pod.name, "--all-containers", "-n", namespace],
        ));
        steps.push(NextStep::new(
            "Describe that pod",
            site,
            &["kubectl", "describe", "pod", &pod.name, "-n", namespace],
        ));
    }
    let is_paused = row.held || row.reason == "Suspended" || row.message.contains("`becket resume`");
    if is_paused {
        steps.push(step("Let it follow its input again", "resume", &[]));
    } else if row.failed || row.reason == "PruneHeld" {
        steps.push(step("Try again now", "sync", &[]));
    }
    if (row.failed || row.is_unhealthy()) && row.kind == OwnerKind::HelmChart.name() && !is_paused {
        steps.push(step("See what a rollback would change", "rollback", &["--dry-run"]));
    }
    for one in &row.retained {
        let kind = format!("{}.{}", one.kind, kinds::group_of(&one.api_version));
        let namespace = ["-n", &one.namespace].into_iter().filter(|_| !one.namespace.is_empty());
        let words: Vec<_> =
            ["kubectl", "delete", kind.trim_end_matches('.'), &one.name].into_iter().chain(namespace).collect();
        steps.push(NextStep::new(format!("Delete the retained {} and its data, for good", one.kind), site, &words));
    }
    steps.extend((!is_paused && row.managed).then(|| step("Make changes wait, while repairs go on", "hold", &[])));
    steps
}

pub(super) fn roll_back(site: &Site, row: &Row, revision: u32) -> NextStep {
    becket(site, row, &format!("Roll back to revision {revision}"), "rollback", &[&revision.to_string()])
}

fn becket(site: &Site, row: &Row, purpose: &str, command: &str, more: &[&str]) -> NextStep {
    let name = format!("{}/{}", row.kind.to_lowercase(), row.name);
    NextStep::new(purpose, site, &[&["becket", command, &name], more, &["-n", &row.namespace]].concat())
}
