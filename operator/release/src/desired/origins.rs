//! Which of the user's values is behind an error, and which layer set it. Everything here is pure.

use becket_chart::SourceLine;
use becket_directory::follow_path;
use becket_plan::json::{at_path, descendants};
use serde_json::Value;

use super::layers::Layer;
use super::values::MergedValues;

/// One value, and the layer that it comes from.
pub struct Origin<'a> {
    pub layer: &'a Layer,
    pub path: Vec<String>,
}

impl std::fmt::Display for Origin<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the value {} is set in {}", self.path.join("."), self.layer.place_of(&self.path))
    }
}

impl MergedValues {
    /// The strongest layer that has this path.
    pub fn origin_of(&self, path: &[String]) -> Option<Origin<'_>> {
        let layer = self.layers.iter().rfind(|layer| !path.is_empty() && at_path(&layer.values(), path).is_some())?;
        Some(Origin { layer, path: path.to_vec() })
    }

    /// For one line of a chart's refusal by its `values.schema.json`, such as `.Values.image.tag: expected a string`.
    pub fn origin_of_refusal(&self, line: &str) -> Option<Origin<'_>> {
        self.origin_of(&follow_path(&self.all.to_json(), line.trim_start().strip_prefix(".Values")?))
    }

    /// The value that a template has put in this field of an object, if one of the user's plainly is that value.
    pub fn origin_of_field(&self, object: &Value, field: &[String], source: &SourceLine) -> Option<Origin<'_>> {
        let (written, merged) = (at_path(object, field).filter(|_| !source.is_literal)?, self.all.to_json());
        // A template may quote a value, or leave the quotes off.
        let spelt = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let shared_end =
            |path: &[String]| path.iter().rev().zip(field.iter().rev()).take_while(|(a, b)| a == b).count();
        let is_named = |path: &[String]| path.last().is_some_and(|key| source.text.contains(&format!(".{key}")));
        let wanted = spelt(written);
        let equal = descendants(&merged)
            .filter(|(_, value)| *value == written || (!value.is_object() && spelt(value) == wanted));
        let rated = equal.map(|(path, _)| ((is_named(&path), shared_end(&path)), path));
        let (_, path) = rated.filter(|(rating, _)| *rating > (false, 0)).max()?;
        self.origin_of(&path)
    }

    /// The message, with the origin of each value that it says a schema has refused.
    pub(crate) fn add_origins(&self, message: &str) -> String {
        let extended = |line: &str| match self.origin_of_refusal(line) {
            Some(Origin { layer, path }) => format!("{line} (set in {})", layer.place_of(&path)),
            None => line.to_owned(),
        };
        message.split('\n').map(extended).collect::<Vec<_>>().join("\n")
    }
}
