//! What `becket diff --base` foretells of a change, to be compared with what the operator then does.

use becket_e2e::*;

use super::objects::{Objects, Source};

pub struct Forecast(Value);

impl Forecast {
    /// `beside` is what the cluster has besides the owner's objects.
    pub fn of(t: &Test, source: Source, beside: &[Value], before: &[Value], after: &[Value]) -> Self {
        for (directory, objects) in [("base", before), ("head", after)] {
            let content = match source {
                Source::Chart(spec) => t.fill(helm_chart("app", &t.chart_of(objects), spec)),
                Source::File => t.fill(objects),
            };
            t.write(&format!("{directory}/app.yaml"), content);
            t.write(&format!("{directory}/beside.yaml"), format!("# Perhaps nothing.\n{}", t.fill(beside)));
        }
        let output = t.becket(&["diff", "--base", "base", "--manifests", "head", "--output", "json"]);
        Self(serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")))
    }

    pub fn has_reinstall(&self) -> bool {
        self.0["summary"]["reinstalls"] == 1
    }

    /// Whether it names this as something that it cannot know.
    pub fn is_unsure_of(&self, topic: &str) -> bool {
        items(&self.0["unknown"]).iter().any(|line| text(line).contains(topic))
    }

    pub fn fails(&self) -> bool {
        self.0["summary"]["hasFailed"] == true
    }
}
