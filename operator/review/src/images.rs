//! `becket images`: the images that a site's objects name.
//!
//! An operator starts pods of its own, and gets their images from an argument, a variable, a ConfigMap or a custom
//! resource. So every text is searched, and a word counts if it has the form of an image and something says that it is one.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use becket_apply::manifest;
use becket_controller::mask;
use becket_plan::{ObjectKey, kinds};
use becket_sops::{EncryptedFields, is_stand_in};
use regex::Regex;
use serde_json::Value;

use crate::site::Site;

const CONTAINERS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

/// The host, the path, the tag and the digest.
static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let host = r"localhost(?::[0-9]+)?|[a-zA-Z0-9-]+(?:(?:\.[a-zA-Z0-9-]+)+(?::[0-9]+)?|:[0-9]+)";
    let name = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    let rest = r"(?::([a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?";
    Regex::new(&format!("^(?:({host})/)?({name}(?:/{name})*){rest}$")).ok()
});

/// How sure the place of a word makes it that the word is an image.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Evidence {
    None,
    /// Its key, flag or variable has `image` in its name.
    Name,
    /// Its key is `image`.
    Key,
    Container,
}

/// Each in full, as skopeo and containerd take it.
pub fn images(site: &Site<'_>) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    site.files.iter().flat_map(|file| &file.objects).for_each(|object| in_object(object.body(), &mut found));
    for release in site.releases.values() {
        let (upgrade, in_secrets) = (release.as_upgrade(site.settings, &site.discovery), release.values_in_secrets());
        for rendering in release.rendered.iter().map(|one| &*one.rendering).chain(&upgrade) {
            let manifests = rendering.hooks.iter().map(|hook| &hook.manifest).chain([&rendering.manifest]);
            for mut object in manifests.flat_map(|text| manifest::parse(text)).flatten() {
                // A login has the form of a name and a tag.
                mask(&ObjectKey::of(&object), &mut object, &[&release.secrets, &in_secrets]);
                in_object(object, &mut found);
            }
        }
    }
    found
}

fn in_object(object: Value, found: &mut BTreeSet<String>) {
    // A CRD has only examples, and a HelmChart's values count by what its chart makes of them.
    let key = ObjectKey::of(&object);
    if kinds::is_secret(&key) || kinds::is_crd(&key) || kinds::is_helm_resource(&key) {
        return;
    }
    let encrypted = EncryptedFields::of(&object);
    // Annotations may repeat the whole object, or list images that are not in use.
    for (field, value) in object.as_object().into_iter().flatten().filter(|(field, _)| *field != "metadata") {
        in_value(field, value, &encrypted.below(&format!("/{field}")), found);
    }
}

fn in_value(key: &str, value: &Value, encrypted: &EncryptedFields, found: &mut BTreeSet<String>) {
    match value {
        _ if encrypted.cover("") => {}
        Value::String(text) => in_text(key, text, found),
        Value::Array(items) => {
            let mut flag = key;
            for (index, item) in items.iter().enumerate() {
                let encrypted = encrypted.below(&format!("/{index}"));
                if CONTAINERS.contains(&key) && !encrypted.cover("/image") {
                    found.extend(item["image"].as_str().and_then(|image| reference(image, Evidence::Container)));
                }
                in_value(flag, item, &encrypted, found);
                flag = item.as_str().filter(|word| word.starts_with('-') && !word.contains('=')).unwrap_or(key);
            }
        }
        Value::Object(fields) => {
            found.extend(in_parts(key, value).filter(|_| encrypted.is_empty()));
            for (field, inner) in fields {
                // A variable's name says what its value is, and a volume has its image under `reference`.
                let name = match field.as_str() {
                    "value" => value["name"].as_str().unwrap_or(field),
                    "reference" => key,
                    _ => field,
                };
                if field == "image" && !fields.contains_key("tag") && !encrypted.cover("/image") {
                    found.extend(inner.as_str().and_then(|image| reference(image, Evidence::Key)));
                }
                in_value(name, inner, &encrypted.below(&becket_plan::json::child_pointer("", field)), found);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// For a map such as `image: {registry, repository, tag}`, or one with `image` and `tag` side by side.
fn in_parts(key: &str, map: &Value) -> Option<String> {
    let name = map["repository"].as_str().filter(|_| names_image(key)).or(map["image"].as_str())?;
    let registry = map["registry"].as_str().filter(|host| !host.is_empty());
    let tag = map["tag"].as_str().map(String::from).or_else(|| map["tag"].as_u64().map(|tag| tag.to_string()))?;
    reference(&format!("{}{name}:{tag}", registry.map(|host| format!("{host}/")).unwrap_or_default()), Evidence::Name)
}

/// The text may be one value, a flag with its value, or a whole file.
fn in_text(key: &str, text: &str, found: &mut BTreeSet<String>) {
    let words =
        text.split(|c: char| c.is_whitespace() || "=,;\"'[]{}".contains(c)).filter(|word| !["", ":"].contains(word));
    let mut name = key;
    for word in words {
        let evidence = if names_image(name) { Evidence::Name } else { Evidence::None };
        found.extend(reference(word.trim_start_matches("docker://"), evidence));
        name = word;
    }
}

fn names_image(name: &str) -> bool {
    name.to_ascii_lowercase().contains("image")
}

fn reference(word: &str, evidence: Evidence) -> Option<String> {
    let parts = REFERENCE.as_ref()?.captures(word).filter(|_| !is_stand_in(word))?;
    let [host, path, tag, digest] = [1, 2, 3, 4].map(|index| parts.get(index).map(|part| part.as_str()));
    let is_image = match evidence {
        Evidence::Container => true,
        Evidence::Key => host.is_some(),
        // `host:8080` has the form of a name and a tag.
        Evidence::Name => {
            digest.is_some()
                || tag.is_some_and(|tag| word.contains('/') || tag.parse::<u16>().map_or(true, |port| port < 80))
        }
        Evidence::None => {
            digest.is_some()
                || (host.is_some() && tag.is_some_and(|tag| tag == "latest" || tag.contains(char::is_numeric)))
        }
    };
    let (host, path) = (host.filter(|host| *host != "index.docker.io").unwrap_or("docker.io"), path?);
    let library = if host == "docker.io" && !path.contains('/') { "library/" } else { "" };
    // skopeo refuses a tag beside a digest.
    let version = digest.map_or_else(|| format!(":{}", tag.unwrap_or("latest")), |digest| format!("@{digest}"));
    is_image.then(|| format!("{host}/{library}{path}{version}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn images_are_found_wherever_they_stand_and_other_words_are_not() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (spec, expected) in [
            (json!({"containers": [{"image": "nginx"}]}), "docker.io/library/nginx:latest"),
            (
                json!({"initContainers": [{"image": format!("r.test:5000/a:1@{digest}")}]}),
                &format!("r.test:5000/a@{digest}"),
            ),
            (json!({"args": ["--solver-image=team/a:v1"]}), "docker.io/team/a:v1"),
            (json!({"command": ["x", "--engine-image", "team/a:v1", "team/b:v1"]}), "docker.io/team/a:v1"),
            (json!({"args": ["--reloader=r.test/a/b:v0.1"]}), "r.test/a/b:v0.1"),
            (json!({"env": [{"name": "CSI_IMAGE", "value": "redis:7"}]}), "docker.io/library/redis:7"),
            (json!({"config": "a: b\nsidecar:\n  image: \"team/a:1\"\n"}), "docker.io/team/a:1"),
            (json!({"image": {"registry": "r.test", "repository": "a", "tag": "1"}}), "r.test/a:1"),
            (json!({"image": {"repository": "r.test/a", "tag": 16}}), "r.test/a:16"),
            (json!({"image": "r.test/a/b"}), "r.test/a/b:latest"),
            (json!({"from": "docker://r.test/a:1"}), "r.test/a:1"),
            (json!({"volumes": [{"image": {"reference": "team/a:1"}}]}), "docker.io/team/a:1"),
            (json!({"url": "https://r.test/a:1", "peer": "a.svc:80/b", "label": "app.kubernetes.io/name:web"}), ""),
            (json!({"imagePullPolicy": "Always", "imageService": "thumbnails:8080", "imageDir": "data/images"}), ""),
        ] {
            let mut found = BTreeSet::new();
            in_object(json!({"apiVersion": "a.test/v1", "kind": "A", "spec": spec}), &mut found);
            assert_eq!(Vec::from_iter(found).join(" "), expected, "{spec}");
        }
    }
}
