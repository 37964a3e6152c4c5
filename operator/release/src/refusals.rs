//! Saying which line of which template wrote what the API server refused.

use std::collections::HashMap;

use becket_api::Reason;
use becket_apply::{Applied, compute_metered};
use becket_directory::field_in_complaint;
use becket_plan::{Object, ObjectKey};
use becket_store::Revision;

use crate::context::ReleaseContext;
use crate::desired::read_again;
use crate::render::{RenderInput, parse, source_map};

/// Each takes a render.
const MOST_LINES_FOUND: usize = 3;

/// Adds to each refusal the template that its object came from, with the line if the chart is still at hand.
pub(crate) async fn name_templates(
    cx: &ReleaseContext<'_>,
    revision: &Revision,
    objects: &[Object],
    applied: &mut Applied,
) {
    let is_refusal = |(_, error): &mut (ObjectKey, becket_apply::Error)| error.reason() == Reason::ApplyFailed;
    let refusals: Vec<_> = applied.errors.extract_if(.., is_refusal).collect();
    let mut templates = HashMap::new();
    for (template, text) in
        becket_chart::documents_of(&revision.rendering.manifest).take_while(|_| !refusals.is_empty())
    {
        let keys = parse(text).unwrap_or_default().into_iter().map(|object| ObjectKey::of(&object));
        templates.extend(keys.map(|key| ((key.kind, key.name), template)));
    }
    for (count, (key, error)) in refusals.into_iter().enumerate() {
        let Some(template) = templates.get(&(key.kind.clone(), key.name.clone())) else {
            applied.errors.push((key, error));
            continue;
        };
        let place = match objects.iter().find(|object| object.key == key).filter(|_| count < MOST_LINES_FOUND) {
            Some(object) => Box::pin(find_line(cx, revision, template, object, &error.to_string())).await,
            None => None,
        };
        let template = place.unwrap_or_else(|| (*template).into());
        applied.errors.push((key, becket_apply::Error::InTemplate { template, source: error.into() }));
    }
}

async fn find_line(
    cx: &ReleaseContext<'_>,
    revision: &Revision,
    template: &str,
    object: &Object,
    complaint: &str,
) -> Option<String> {
    let (chart, values) = read_again(cx, revision).await?;
    let input = RenderInput::new(cx.spec, &values.all, revision.rendering.as_revision, revision.rendering.as_upgrade);
    let (field, discovery) = (field_in_complaint(&object.body, complaint), cx.discovery.last());
    let (template, object, max_steps) = (template.to_owned(), object.clone(), cx.shared.settings.max_steps);
    let find = move || {
        let map = source_map(&chart.chart, &input, &discovery, max_steps, &template)?;
        let source = map.find(&object.key.kind, &object.key.name, &field)?;
        let origin = values.origin_of_field(&object.body, &field, &source).map(|origin| format!(" ({origin})"));
        Some(format!("{}:{}{}", source.template, source.line, origin.unwrap_or_default()))
    };
    compute_metered(cx.limits, find).await.ok()?.0
}
