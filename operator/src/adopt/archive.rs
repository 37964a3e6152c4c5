//! A chart's archive, made from what Helm stores of it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_plan::json::{items, text};
use becket_release::StoredRelease;
use becket_yaml::write_json;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

const ADVICE: &str = "say where the chart is from, with --repo URL or --chart oci://HOST/PATH";

/// For `chartContent`.
pub(super) fn content(StoredRelease { chart, manifest, .. }: &StoredRelease) -> Result<String, String> {
    let name = text(chart, "/metadata/name");
    if !items(chart, "/metadata/dependencies").is_empty()
        || !items(chart, "/lock/dependencies").is_empty()
        || manifest.contains(&format!("# Source: {name}/charts/"))
    {
        return Err(format!("the chart has subcharts, which a release does not store; {ADVICE}"));
    }
    let unusable = |cause: &dyn std::fmt::Display| format!("the stored chart cannot be used: {cause}; {ADVICE}");
    if items(chart, "/templates").is_empty() {
        return Err(unusable(&"it has no templates"));
    }
    let packed = pack(name, chart).map_err(|error| unusable(&error))?;
    becket_chart::Chart::from_archive(&packed).map_err(|error| unusable(&error))?;
    Ok(BASE64_STANDARD.encode(packed))
}

fn pack(name: &str, chart: &Value) -> std::io::Result<Vec<u8>> {
    let mut files = vec![("Chart.yaml", write_json(&chart["metadata"]).into_bytes())];
    files.extend(chart["values"].is_object().then(|| ("values.yaml", write_json(&chart["values"]).into_bytes())));
    let stored = items(chart, "/templates").iter().chain(items(chart, "/files"));
    let stored = stored.map(|file| (text(file, "/name"), text(file, "/data")));
    for (path, data) in stored.chain(chart["schema"].as_str().map(|schema| ("values.schema.json", schema))) {
        files.push((path, BASE64_STANDARD.decode(data).map_err(std::io::Error::other)?));
    }
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::best()));
    for (path, data) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(data.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, format!("{name}/{path}"), data.as_slice())?;
    }
    archive.into_inner()?.finish()
}
