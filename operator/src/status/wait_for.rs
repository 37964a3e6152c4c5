//! `--wait-for`, with which a pipeline waits for a canary.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::fleet::show;
use super::format::Format;
use crate::fleet::Fleet;
use crate::fleet::site::Site;
use crate::row::{Row, SOURCE};
use crate::terminal::{remark, short_revision};

const SHORTEST_REVISION: usize = 7;
const POLL: Duration = Duration::from_millis(200);
/// Each kind has a watch of its own, and one may be behind another.
const STEADY: Duration = Duration::from_secs(1);

pub(super) fn revision(text: &str) -> Result<String, String> {
    let hex = text.trim().trim_start_matches("sha256:").to_lowercase();
    let is_valid = hex.len() >= SHORTEST_REVISION && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_valid
        .then_some(hex)
        .ok_or_else(|| "write at least 7 digits of a commit or a digest, as `git rev-parse HEAD` prints".into())
}

/// A failure does not end the wait, as a retry may cure it.
pub(super) async fn wait(fleet: &Fleet, revision: &str, timeout: Duration, output: Format) -> Result<(), String> {
    let (start, mut told, mut good_since) = (Instant::now(), HashMap::new(), None);
    loop {
        let sites = fleet.sites();
        let behind: Vec<_> =
            sites.iter().filter_map(|site| Some((&site.context, why_not_at(site, revision)?))).collect();
        for (context, cause) in &behind {
            if told.insert((*context).clone(), cause.clone()).as_ref() != Some(cause) {
                remark(format!("waiting for {context}: {cause}"));
            }
        }
        good_since = behind.is_empty().then(|| good_since.unwrap_or_else(Instant::now));
        if good_since.is_some_and(|since| since.elapsed() >= STEADY) {
            return show(&sites, output).map(drop);
        } else if !behind.is_empty() && start.elapsed() >= timeout {
            show(&sites, output)?;
            let contexts: Vec<_> = behind.iter().map(|(context, _)| context.as_str()).collect();
            return Err(format!(
                "not Ready and healthy at {} in time: {}",
                short_revision(revision),
                contexts.join(", ")
            ));
        }
        sleep(POLL).await;
    }
}

fn why_not_at(site: &Site, revision: &str) -> Option<String> {
    if !site.message.is_empty() {
        return Some(site.message.clone());
    }
    let is_meant = |own: &String| own.trim_start_matches("sha256:").starts_with(revision);
    let source =
        site.resources.iter().find(|row| row.kind == SOURCE && row.source_revision.as_ref().is_some_and(is_meant));
    // Instances with different selectors each follow the source for themselves.
    let behind = |source: &Row| {
        let mut same = site.resources.iter().filter(|row| row.kind == SOURCE && row.source == source.source);
        same.find(|row| row.source_revision != source.source_revision || row.reconciled != Some(true))
    };
    if let Some(Row { name, .. }) = source.and_then(behind) {
        return Some(format!("the becket of the ConfigMap kube-system/{name} has not applied all of that revision"));
    }
    match (source, site.revisions.first()) {
        (None, None) => Some("it has no git or OCI source, or you may not read ConfigMaps in kube-system".into()),
        (None, Some(other)) => Some(format!("it is at {}", short_revision(other))),

        _ => {
            let unknown = site.resources.iter().find(|row| row.kind != SOURCE && row.ready && row.healthy.is_none());
            let row = site.problems().first().copied().or(unknown)?;
            Some(format!("{}: {}", row.title(), row.full_message()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instance_that_follows_the_source_must_have_applied_the_revision() {
        let source = |url: &str, revision: &str, reconciled| Row {
            kind: SOURCE,
            ready: true,
            source: url.into(),
            source_revision: Some(revision.into()),
            reconciled: Some(reconciled),
            ..Row::default()
        };
        for (other, is_there) in [
            (source("fleet", "1111111", true), true),
            (source("fleet", "1111111", false), false),
            (source("fleet", "0000000", true), false),
            (source("another", "0000000", true), true),
        ] {
            let site = Site::new("", vec![source("fleet", "1111111", true), other], Default::default(), None);
            assert_eq!(why_not_at(&site, "1111111").is_none(), is_there);
        }
    }
}
