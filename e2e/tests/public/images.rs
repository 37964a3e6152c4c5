//! `becket images` on the public charts, against the images in helm's output.

use std::collections::BTreeSet;

use becket_e2e::*;

use crate::{entries, file_name, read, shared};

/// What these charts name only in an argument, a variable, a ConfigMap or a custom resource.
const ELSEWHERE: [(&str, &[&str]); 3] = [
    ("cert-manager", &["cert-manager-acmesolver"]),
    (
        "kube-prometheus-stack",
        &["prometheus/prometheus:", "prometheus/alertmanager:", "prometheus-config-reloader", "thanos/thanos"],
    ),
    ("longhorn", &["longhorn-engine", "longhorn-instance-manager", "csi-attacher", "csi-provisioner", "livenessprobe"]),
];

fn containers(value: &Value, images: &mut BTreeSet<String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        if ["containers", "initContainers"].contains(&key.as_str()) {
            images.extend(items(inner).iter().filter_map(|container| container["image"].as_str()).map(String::from));
        }
        containers(inner, images);
    }
    items(value).iter().for_each(|item| containers(item, images));
}

/// The list has whole names, and no tag beside a digest.
fn is_listed(image: &str, listed: &str) -> bool {
    let end = match image.split_once('@') {
        Some((_, digest)) => digest.to_owned(),
        None if image.rsplit('/').next().unwrap().contains(':') => image.trim_start_matches("docker.io/").to_owned(),
        None => format!("{image}:latest"),
    };
    listed.lines().any(|line| line.ends_with(&end))
}

#[test]
fn every_image_of_every_chart_is_listed() {
    let (t, mut compared) = (Test::shared(), Vec::new());
    for folder in entries(&shared("charts")).iter().filter(|folder| folder.is_dir()) {
        let (name, archive) = (file_name(folder), folder.join("chart.tgz"));
        let by_helm = t.helm4().try_run(&format!("template demo {} --kube-version 1.34.3", archive.display()));
        // Some charts have no usable defaults.
        if by_helm.code != 0 {
            continue;
        }
        let spec = json!({"chartContent": encode_base64(read(&archive))});
        let resource =
            json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": {"name": "demo"}, "spec": spec});
        t.write("site/demo.json", resource.to_string());
        let (listed, mut images) = (t.becket(&["images", "--manifests=site"]).ok(), BTreeSet::new());
        containers(&by_helm.stdout.trim_start().objects().into(), &mut images);
        images.iter().for_each(|image| assert!(is_listed(image, &listed), "{name}: {image} is not in:\n{listed}"));
        for part in ELSEWHERE.iter().filter(|(chart, _)| *chart == name).flat_map(|(_, parts)| *parts) {
            assert!(listed.contains(part), "{name}: {part} is not in:\n{listed}");
        }
        compared.push(name.to_owned());
    }
    assert!(
        compared.len() >= 50 && ELSEWHERE.iter().all(|(chart, _)| compared.iter().any(|one| one == chart)),
        "{compared:?}"
    );
}
