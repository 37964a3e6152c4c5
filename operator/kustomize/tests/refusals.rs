//! What is refused, with which words and where, and what `references` finds. The files are held in memory.
#![cfg(test)]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use becket_kustomize::{Files, build, references};
use serde_json::{Value, json};

const K: &str = "kustomization.yaml";
const SECRET: &str = "hunter2";
const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  k: hunter2\n";

/// Paths are relative to `/top/app`, which is the folder to build.
#[derive(Default)]
struct Memory {
    files: BTreeMap<PathBuf, Vec<u8>>,
    links: Vec<(&'static str, &'static str)>,
    reads: usize,
}

impl Memory {
    fn of(files: &[(&str, &str)]) -> Self {
        files.iter().fold(Self::default(), |memory, (path, text)| memory.with(path, *text))
    }

    fn with(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        let path = path.strip_prefix("../").map_or(format!("/top/app/{path}"), |beside| format!("/top/{beside}"));
        self.files.insert(path.into(), content.into());
        self
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        let followed = |(link, target): &(&str, &str)| Some(Path::new(target).join(path.strip_prefix(link).ok()?));
        self.links.iter().find_map(followed).unwrap_or_else(|| path.to_owned()).components().collect()
    }

    fn build(&mut self) -> Result<Vec<Value>, String> {
        build(Path::new("/top/app"), self).map_err(|error| error.to_string().replace("/top/app/", ""))
    }

    #[track_caller]
    fn refuses(&mut self, wanted: &str) {
        let error = self.build().expect_err(wanted);
        assert!(error.contains(wanted), "wanted {wanted:?} in {error:?}");
        assert!(!error.contains(SECRET), "{error}");
    }
}

impl Files for Memory {
    fn is_folder(&mut self, path: &Path) -> bool {
        let path = self.resolve(path);
        self.files.range(path.clone()..).next().is_some_and(|(first, _)| *first != path && first.starts_with(&path))
    }

    fn exists(&mut self, path: &Path) -> bool {
        self.files.contains_key(&self.resolve(path)) || self.is_folder(path)
    }

    fn real_path(&mut self, path: &Path) -> Result<PathBuf, String> {
        Some(self.resolve(path)).filter(|real| real.starts_with("/top")).ok_or_else(|| "it leaves the tree".to_owned())
    }

    fn read(&mut self, path: &Path) -> Result<Vec<u8>, String> {
        self.reads += 1;
        self.files.get(&self.resolve(path)).cloned().ok_or_else(|| "no such file".to_owned())
    }
}

#[test]
fn a_kustomization_is_refused_with_its_line_and_field() {
    let patch = |text: &str| format!("patches:\n- target: {{name: a}}\n  patch: '{text}'");
    let replacement = |path: &str| {
        format!("replacements:\n- source: {{name: a, fieldPath: data.k}}\n  targets:\n  - select: {{}}\n    {path}")
    };
    let cases = [
        ("helmCharts: [{name: a}]", ":2: helmCharts: this field is not supported: use a HelmChart"),
        ("vars: [{name: A}]", ":2: vars: this field is not supported"),
        ("transformers: [a]", ":2: transformers: this field is not supported"),
        ("generators: [a]", ":2: generators: this field is not supported"),
        ("validators: [a]", ":2: validators: this field is not supported"),
        ("crds: [a]", ":2: crds: this field is not supported"),
        ("openapi: {path: a}", ":2: openapi: this field is not supported"),
        ("buildMetadata: [managedByLabel]", ":2: buildMetadata: this field is not supported"),
        ("nameprefix: a", ":2: nameprefix: unknown field"),
        ("images:\n- name: a\n  tag: b", ":4: images[0].tag: unknown field"),
        ("images:\n- name: a\n  newTag: 1.2", ":4: images[0].newTag: must be a string"),
        ("images:\n- name: a(", ":3: images[0].name: this is not a regular expression"),
        ("kind: Deployment", ":2: kind: must be Kustomization or Component"),
        ("apiVersion: v1", ":2: apiVersion: must be kustomize.config.k8s.io/v1beta1"),
        ("bases:\n- https://me:hunter2@git.invalid/a", ":3: bases[0]: remote files and bases are not supported"),
        ("bases: [git@git.invalid:a/b]", "remote files and bases"),
        ("components: [github.com/a/b]", "remote files and bases"),
        ("bases: [missing]", ":2: bases[0]: missing does not exist"),
        ("bases: [../outside.yaml]", "../outside.yaml is not in or below the kustomization's folder"),
        ("bases: [/top/base]", "a folder's path must be relative"),
        ("bases: [.]", ". makes a cycle"),
        ("bases: [../loop]", "/top/loop/kustomization.yaml:1: resources[0]: ../app makes a cycle"),
        ("bases: [../component]", "this is a Component, so it belongs in components"),
        ("components: [../base]", "this is not a Component"),
        ("bases: [../two]", "more than one kustomization file"),
        ("bases: [../empty]", "/top/empty/kustomization.yaml:1: the kustomization is empty"),
        ("bases: [a.yaml]", "a.yaml:1: ConfigMap a would be there twice"),
        ("replicas: [{name: a, count: 1}]", "replicas[0]: no object that has replicas is named \"a\""),
        ("secretGenerator:\n- name: s\n  literals: [hunter2]", ":4: secretGenerator[0].literals[0]: must be key=value"),
        ("secretGenerator:\n- name: s\n  literals: hunter2", "literals: must be a list"),
        ("secretGenerator: [{name: s, envs: [twice.env]}]", "twice.env:2: the generator already has this key"),
        ("secretGenerator: [{name: s, behavior: merge}]", "there is no Secret s to merge"),
        ("configMapGenerator: [{name: a}]", "ConfigMap a exists, so behavior must be merge or replace"),
        ("patches: [{path: ../outside.yaml}]", "is not in or below"),
        ("patches: [{patch: '{kind: Secret, metadata: {name: a}}'}]", "no object is Secret a"),
        ("patches: [{patch: '- {op: remove, path: /data}'}]", "a JSON patch needs a target"),
        (
            &patch("- {op: test, path: /data/k, value: hunter2!}"),
            ":3: patches[0]: ConfigMap a: operation 0: test /data/k",
        ),
        (
            &patch("{kind: A, metadata: {name: a}, data: [hunter2]}"),
            "ConfigMap a: /data is of another type in the patch",
        ),
        (&patch("a: \"hunter2"), ":4: patches[0].patch: line 1 of the patch"),
        (
            &replacement("fieldPaths: [data.k.inner]"),
            ":6: replacements[0].targets[0].fieldPaths[0]: ConfigMap a: the path leads into",
        ),
        (&replacement("fieldPaths: [data.other]"), "the field is not there"),
        ("replacements: [{source: {name: a, fieldPath: data.k, options: {delimiter: x, index: 1}}}]", "has no part 1"),
    ];
    for (text, wanted) in cases {
        Memory::of(&[
            (K, &format!("resources: [a.yaml]\n{text}\n")),
            ("a.yaml", MAP),
            ("twice.env", "hunter2\nhunter2\n"),
            ("../outside.yaml", MAP),
            ("../base/kustomization.yaml", "resources: []"),
            ("../loop/kustomization.yaml", "resources: [../app]"),
            ("../component/Kustomization", "kind: Component\nresources: []"),
            ("../two/kustomization.yml", "resources: []"),
            ("../two/Kustomization", "resources: []"),
            ("../empty/kustomization.yaml", "resources:"),
        ])
        .refuses(wanted);
    }
}

#[test]
fn an_object_is_refused_where_kustomize_fails_or_would_garble_it() {
    for (more, wanted) in [
        ("  k: again", "a.yaml:7: this key is already in the map"),
        ("  9000: a", "a.yaml:7: kustomize needs this key in quotes"),
        ("  l: !!binary aHVudGVyMg==", "a.yaml:7: tags are not supported"),
        ("more: {a: }", "a.yaml:7: kustomize takes an empty value inside { }"),
        ("more: [] # {\"x-kubernetes-patch-strategy\": \"merge\"}", "a.yaml:7: a comment that gives a field's schema"),
        ("  l: 2001-02-03 04:05:06", "ConfigMap a: /data/l is a time in an unusual form"),
        ("  l: \"hunter2\\x85\"", "/data/l has a control character"),
        ("  l: >2\n     hunter2\n    a", "/data/l is a folded block that starts with a space"),
        (
            "---\nkind: RoleBinding\napiVersion: rbac.authorization.k8s.io/v1\nmetadata: {name: a}\nsubjects: [a]",
            "a subject must be",
        ),
        ("--- hunter2", "a.yaml:7: only a comment may follow ---"),
        ("---\nkind: Secret", "a.yaml:8: the object has no metadata.name"),
        ("---\nhunter2", "a.yaml:8: expected an object"),
        ("---\n\na: b: hunter2", "a.yaml:9: mapping values are not allowed"),
        (
            "---\n{kind: A, metadata: {name: a, annotations: {internal.config.kubernetes.io/a: b}}}",
            "is kustomize's own",
        ),
    ] {
        Memory::of(&[(K, "resources: [a.yaml]"), ("a.yaml", &format!("{MAP}{more}\n"))]).refuses(wanted);
    }
}

#[test]
fn a_merge_is_refused_where_kustomize_would_lose_or_change_something() {
    let service = |spec: &str| format!("apiVersion: v1\nkind: Service\nmetadata: {{name: a}}\nspec:\n  {spec}\n");
    for (own, patch, wanted) in [
        ("ports: [{port: 1, protocol: TCP}]", "ports: [{port: 1, name: b}]", "both with and without protocol"),
        ("ports: [{port: 1}]", "ports: [{name: b}]", "/spec/ports has an item with no port"),
        ("ports: [{port: 1}]", "ports: [{port: 2}, {port: 2}]", "has the same item twice"),
        ("list: [a]", "list:\n  - >\n    hunter2\n      indented", "/spec/list has brackets"),
        ("list: [[]]", "list:\n  - empty:", "has brackets"),
        ("a: b", "$patch: hunter2", "/spec/$patch must be merge, replace or delete"),
    ] {
        let kustomization = "resources: [a.yaml]\npatches: [{path: p.yaml}]";
        Memory::of(&[(K, kustomization), ("a.yaml", &service(own)), ("p.yaml", &service(patch))]).refuses(wanted);
    }
}

#[test]
fn links_are_judged_by_where_they_lead() {
    let files = || Memory::of(&[(K, "resources: [link]"), ("a.yaml", MAP), ("../outside.yaml", MAP)]);
    let linked = |target| Memory { links: vec![("/top/app/link", target)], ..files() };
    assert_eq!(linked("/top/app/a.yaml").build().unwrap().len(), 1);
    linked("/top/outside.yaml").refuses("link is not in or below");
    linked("/top").refuses("link makes a cycle");
    let mut elsewhere = linked("/elsewhere");
    elsewhere.files.insert("/elsewhere".into(), MAP.into());
    elsewhere.refuses("link: it leaves the tree");
    assert_eq!(elsewhere.reads, 1);

    let mut climbing = linked("/top/deep/base")
        .with("../deep/base/kustomization.yaml", "resources: [../beside]")
        .with("../deep/beside/kustomization.yaml", "configMapGenerator: [{name: a}]");
    assert_eq!(climbing.build().unwrap().len(), 1);
}

#[test]
fn the_encoding_of_yaml_files_does_not_matter() {
    let texts = [
        (K, "resources:\n- a.yaml\npatches:\n- path: p.yaml\n  target: {name: a}\n"),
        ("a.yaml", &format!("{MAP}  l: |\n    two\n    lines\n---\n{}", MAP.replace("name: a", "name: b"))),
        ("p.yaml", "[{\"op\": \"add\", \"path\": \"/data/m\",\n \"value\": \"n\"}]\n"),
    ];
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{FEFF}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let clean = Memory::of(&texts).build().unwrap();
    assert_eq!(clean[0]["data"], json!({"k": SECRET, "l": "two\nlines\n", "m": "n"}));
    for encode in encodings {
        let mut files = texts.iter().fold(Memory::default(), |files, (path, text)| files.with(path, encode(text)));
        assert_eq!(files.build().unwrap(), clean);
    }
}

/// Each level includes the next one `times` over, and the last has `bottom`.
fn levels(count: usize, times: usize, bottom: &str) -> Memory {
    let next = |level: usize| format!("resources:\n{}", format!("- ../{level}\n").repeat(times));
    let files = Memory::of(&[(K, &next(1))]).with(&format!("../{count}/{K}"), bottom);
    (1..count).fold(files, |files, level| files.with(&format!("../{level}/{K}"), next(level + 1)))
}

fn many(count: usize, write: impl Fn(usize) -> String) -> String {
    (0..count).map(write).collect()
}

#[test]
fn input_past_a_limit_is_refused() {
    assert_eq!(levels(31, 1, "resources: []").build(), Ok(Vec::new()));
    levels(32, 1, "resources: []").refuses("include one another more than 32 deep");

    let mut diamonds = levels(30, 2, "resources: []");
    diamonds.refuses("the build reads more than 10,000 files");
    assert_eq!(diamonds.reads, 10_000);

    let objects = many(20_001, |index| format!("---\n{{kind: A, metadata: {{name: a{index}}}}}\n"));
    Memory::of(&[(K, "resources: [a.yaml]"), ("a.yaml", &objects)])
        .refuses("a.yaml:40002: the build has more than 20,000");
    let generator = "configMapGenerator: [{name: a, files: [large]}]";
    Memory::of(&[(K, generator)]).with("large", vec![b'a'; 64 << 20]).refuses("the build reads more than 64 MiB");

    let with_map = |text: String| Memory::of(&[(K, &format!("resources: [a.yaml]\n{text}")), ("a.yaml", MAP)]);
    let copy = |from: &str, to: &str, options: &str| {
        let target = format!("{{select: {{}}, fieldPaths: [{to}], options: {options}}}");
        format!("- {{source: {{name: a, fieldPath: {from}}}, targets: [{target}]}}\n")
    };
    let doubling = many(60, |_| copy("data.k", "data.k", "{delimiter: '-', index: -1}"));
    with_map(format!("replacements:\n{doubling}")).refuses("the build makes more than 256 MiB");
    let deepening = many(10, |_| copy("data", &["data"; 50].join("."), "{create: true}"));
    with_map(format!("replacements:\n{deepening}")).refuses("nested more than 200 deep");
    let wide = format!("{MAP}list: [{}]", "1, ".repeat(100_000));
    let patches = many(1000, |_| "- patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}'\n".to_owned());
    with_map(format!("patches:\n{patches}")).with("a.yaml", wide).refuses("the build takes more than 50 million steps");
    with_map(format!("namePrefix: {}", "a".repeat(5000))).refuses("more than 4096 bytes");
}

#[test]
fn many_objects_with_a_patch_each_stay_within_the_limits() {
    let pod = |index| {
        let named = format!("{{name: a{index}}}");
        format!("{{apiVersion: v1, kind: Pod, metadata: {named}, spec: {{imagePullSecrets: [{named}]}}}}")
    };
    let kustomization = format!(
        "resources: [a.yaml]\nnamePrefix: p-\npatches:\n{}secretGenerator:\n{}",
        many(8000, |index| format!("- patch: '{}'\n", pod(index))),
        many(8000, |index| format!("- name: a{index}\n")),
    );
    let objects = many(8000, |index| format!("---\n{}\n", pod(index)));
    let built = Memory::of(&[(K, &kustomization), ("a.yaml", &objects)]).build().unwrap();
    assert_eq!(built.len(), 16_000);
    assert_eq!(built[8000]["spec"]["imagePullSecrets"][0]["name"], built[0]["metadata"]["name"]);
}

#[test]
fn references_names_every_local_path_of_a_kustomization_that_cannot_be_built() {
    let text = "
kind: Component
unknown: field
resources: [a.yaml, ./sub/../b, ../base, 'https://git.invalid/a', 7]
components: [c]
patches: [{path: d}, {patch: 'a: b'}, e]
patchesStrategicMerge: [f, \"kind: A\\n\"]
patchesJson6902: [{path: g}]
secretGenerator: [{files: [h, key=i], envs: [j], env: k, literals: [a=b]}]
replacements: [{path: l}]
transformers: [m]
helmCharts: [{valuesFile: o}]
";
    let found = references(Path::new("/top/app"), &mut Memory::of(&[(K, text)]));
    let names = "a.yaml b c d e f g h i j k l m o".split(' ').map(|name| Path::new("/top/app").join(name));
    assert_eq!(found.paths, names.chain(["/top/base".into()]).collect());
    assert!(found.is_component);
    assert_eq!(references(Path::new("/top/app"), &mut Memory::of(&[(K, "a: [")])), Default::default());
}
