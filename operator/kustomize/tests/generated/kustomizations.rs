//! Trees of kustomizations: overlays on bases, with components. Most of what they say fits the objects that they have.

use crate::dice::{Dice, indent, item, under};
use crate::objects::{KINDS, LABELS, NAMES, NAMESPACES, Object, Writer};

pub type Tree = Vec<(String, Vec<u8>)>;

const CONFIGURATION: &str = "\
nameReference:
- kind: Secret
  fieldSpecs:
  - {kind: Widget, path: spec/secret}
namespace:
- {kind: Widget, path: spec/home/namespace, create: true}
commonLabels:
- {group: example.org, path: spec/selector, create: true}
images:
- {kind: Widget, path: spec/secret}
replicas:
- {kind: Widget, path: spec/count, create: true}
";

/// The files, and the folder to build.
pub fn generate(seed: u64) -> (Tree, String) {
    let dice = Dice::new(seed);
    let mut generator = Generator { dice: &dice, files: Vec::new(), count: 0 };
    let folder = generator.kustomization(dice.below(3), false, &mut Vec::new());
    if dice.chance(10) {
        let index = dice.below(generator.files.len());
        let (_, content) = &mut generator.files[index];
        *content = damage(&dice, &String::from_utf8_lossy(content)).into();
    }
    (generator.files, folder)
}

/// Drops a line or gives it another value, for the mistakes that nobody thought of.
fn damage(dice: &Dice, text: &str) -> String {
    let mut lines: Vec<_> = text.split('\n').map(str::to_owned).collect();
    let index = dice.below(lines.len());
    let value = dice.pick(&["", "null", "{}", "[]", "\"\"", "5", "true", "web"]);
    lines[index] = match lines[index].split_once(": ") {
        Some((key, _)) if dice.chance(70) => format!("{key}: {value}"),
        _ => String::new(),
    };
    lines.join("\n")
}

struct Generator<'a> {
    dice: &'a Dice,
    files: Tree,
    count: usize,
}

impl Generator<'_> {
    fn fresh(&mut self, stem: &str) -> String {
        self.count += 1;
        format!("{stem}{}", self.count)
    }

    fn file(&mut self, folder: &str, content: impl Into<Vec<u8>>) -> String {
        let name = self.fresh("file");
        self.files.push((format!("{folder}/{name}"), content.into()));
        name
    }

    /// `known` has the objects so far, by their original names.
    fn kustomization(&mut self, depth: usize, is_component: bool, known: &mut Vec<Object>) -> String {
        let (dice, folder) = (self.dice, self.fresh("folder"));
        let mut text = dice.maybe(if is_component { 100 } else { 0 }, "kind: Component\n");
        let mut bases = String::new();
        for _ in 0..if depth == 0 { 0 } else { 1 + usize::from(dice.chance(30)) } {
            bases += &format!("- ../{}\n", self.kustomization(depth - 1, false, known));
        }
        // A base cannot reach the objects of the one before it.
        let start = if is_component || depth > 0 { 0 } else { known.len() };
        let own = self.resources(&folder, if depth == 0 && !is_component { 6 } else { 2 }, known);
        text += &if dice.chance(15) {
            under("resources", &own) + &under("bases", &bases)
        } else {
            under("resources", &(bases + &own))
        };
        let mut here = known[start..].to_vec();
        for (field, kind) in [("configMapGenerator", "ConfigMap"), ("secretGenerator", "Secret")] {
            if dice.chance(35) {
                text += &under(field, &self.generator(&folder, kind, &mut here, known));
            }
        }
        if !is_component && dice.chance(20) {
            text += &format!("components:\n- ../{}\n", self.kustomization(0, true, &mut here));
        }
        if !here.is_empty() {
            text += &self.patches(&folder, &here);
            text += &self.replacements(&folder, &here);
        }
        text += &self.transformers(&folder, &here);
        self.files.push((format!("{folder}/kustomization.yaml"), text.into()));
        folder
    }

    fn resources(&mut self, folder: &str, most: usize, known: &mut Vec<Object>) -> String {
        let dice = self.dice;
        let mut documents = Vec::new();
        for (api_version, kind) in dice.some(most, &KINDS) {
            let namespace = if dice.chance(70) { "" } else { dice.pick(&NAMESPACES) };
            let object = Object { api_version, kind, name: dice.pick(&NAMES).to_owned(), namespace };
            if dice.chance(5) || !known.iter().any(|other| other.kind == kind && other.name == object.name) {
                documents.push(Writer { dice, is_patch: false }.object(&object));
                known.push(object);
            }
        }
        let text = match dice.below(12) {
            0 => format!(
                "kind: {}\nitems:\n{}",
                dice.pick(&["List", "PodList"]),
                documents.iter().map(|one| item(one)).collect::<String>()
            ),
            1 => documents.join("--- # a remark\n---\n").replace('\n', "\r\n"),
            _ => documents.join("---\n"),
        };
        format!("- {}\n", self.file(folder, text))
    }

    fn options(&self) -> String {
        let (dice, labels) = (self.dice, Writer { dice: self.dice, is_patch: false }.labels());
        let local = "annotations: {config.kubernetes.io/local-config: \"true\"}\n";
        [
            dice.maybe(30, "disableNameSuffixHash: true\n"),
            dice.maybe(20, "immutable: true\n"),
            dice.maybe(40, under("labels", &labels)),
            dice.maybe(30, dice.pick(&["annotations: {a: \"1\"}\n", "annotations: {b: c}\n", local])),
        ]
        .concat()
    }

    fn generator(
        &mut self,
        folder: &str,
        kind: &'static str,
        here: &mut Vec<Object>,
        known: &mut Vec<Object>,
    ) -> String {
        let dice = self.dice;
        let existing = here.iter().find(|object| object.kind == kind).cloned();
        let new = Object {
            api_version: "v1",
            kind,
            name: dice.pick(&NAMES).to_owned(),
            namespace: dice.pick(&["", "", "", "one"]),
        };
        let behavior = dice.pick(if existing.is_some() { &["merge", "merge", "replace"] } else { &["", "", "create"] });
        let object = existing.unwrap_or_else(|| {
            here.push(new.clone());
            known.push(new.clone());
            new
        });
        let literals = ["a=1", "b=\"quoted\"", "c=x=y", "d=", "e=<é&>", "f=yes", "g=k: v"];
        let literals: String = dice.some(3, &literals).iter().map(|literal| format!("- '{literal}'\n")).collect();
        let long = "a line of text\n".repeat(dice.below(9));
        let content = dice.pick(&[long.as_bytes(), b"\xFF\x00binary", b"crlf\r\n\ttab", &[b'x'; 52]]).to_vec();
        let files = format!("files:\n- {}{}\n", dice.maybe(50, "key="), self.file(folder, content));
        let env = self.file(folder, "\u{FEFF}# a remark\nX=\"1\"\r\n\n  Y= two \nZ\n");
        item(
            &[
                format!("name: {}\nnamespace: \"{}\"\nbehavior: \"{behavior}\"\n", object.name, object.namespace),
                dice.maybe(80, under("literals", &literals)),
                dice.maybe(40, files),
                dice.maybe(25, dice.pick(&[format!("envs: [{env}]\n"), format!("env: {env}\n")])),
                dice.maybe(if kind == "Secret" { 30 } else { 0 }, "type: example.org/token\n"),
                dice.maybe(30, under("options", &self.options())),
            ]
            .concat(),
        )
    }

    fn target(&self, object: &Object, needs_name: bool) -> String {
        let dice = self.dice;
        let name = dice.pick(&[&object.name, &object.name, ".*web.*", "db|default"]);
        [
            format!("kind: {}\n", object.kind),
            dice.maybe(if needs_name { 100 } else { 60 }, format!("name: {name}\n")),
            dice.maybe(10, dice.pick(&["version: v1\n", "group: apps\n"])),
            dice.maybe(10, format!("namespace: {}\n", dice.pick(&NAMESPACES))),
            dice.maybe(10, format!("labelSelector: \"{}\"\n", dice.pick(&["app=web", "!tier", "app in (web, db)"]))),
            dice.maybe(5, "annotationSelector: a\n"),
        ]
        .concat()
    }

    fn operations(&self, object: &Object) -> String {
        let value = Writer { dice: self.dice, is_patch: false }.scalar();
        let mut choices = vec![
            format!("- op: add\n  path: /extra\n  value: {}", indent(value, 2).trim_start()),
            format!("- op: add\n  path: /metadata/annotations\n  value:\n    x: {}", indent(value, 4).trim_start()),
            "- {op: replace, path: /metadata/labels, value: {app: db}}\n".to_owned(),
            "- {op: replace, path: /metadata/name, value: renamed}\n".to_owned(),
            "- {op: copy, from: /kind, path: /copy}\n- {op: move, from: /copy, path: /moved}\n".to_owned(),
            "- {op: add, path: /list, value: [1, 2]}\n- {op: add, path: /list/-, value: 3}\n".to_owned(),
            "- {op: add, path: /last, value: [1, 2, 3]}\n- {op: remove, path: /last/-2}\n".to_owned(),
            format!("- {{op: test, path: /kind, value: {}}}\n", object.kind),
        ];
        if self.dice.chance(30) {
            choices.push("- {op: add, path: /metadata/annotations/a~1b, value: 5}\n".to_owned());
        }
        self.dice.some(2, &choices).concat()
    }

    fn inline_or_path(&mut self, folder: &str, patch: &str) -> String {
        if self.dice.chance(50) {
            format!("patch: |\n{}", indent(patch, 2))
        } else {
            format!("path: {}\n", self.file(folder, patch))
        }
    }

    fn patches(&mut self, folder: &str, here: &[Object]) -> String {
        let (dice, mut text, mut entries) = (self.dice, String::new(), String::new());
        let writer = Writer { dice, is_patch: true };
        for object in dice.some(2, here) {
            let target = under("target", &self.target(&object, false));
            entries += &item(&match dice.below(8) {
                0 | 1 => self.inline_or_path(folder, &writer.object(&object)),
                2 | 3 => {
                    target + &self.inline_or_path(folder, &writer.object(&Object { name: "any".into(), ..object }))
                }
                4 => {
                    let kind = if dice.chance(20) && object.kind == "Deployment" { "StatefulSet" } else { object.kind };
                    let patch = writer.object(&Object { name: "other".into(), kind, ..object });
                    let options = dice.pick(&["allowNameChange: true", "allowKindChange: true"]);
                    format!("{target}options: {{{options}}}\n{}", self.inline_or_path(folder, &patch))
                }
                _ => target + &self.inline_or_path(folder, &self.operations(&object)),
            });
        }
        text += &dice.maybe(40, under("patches", &entries));
        if dice.chance(10) {
            let patch = writer.object(&dice.pick(here));
            let entry = if dice.chance(70) { self.file(folder, patch) } else { format!("|\n{patch}") };
            text += &under("patchesStrategicMerge", &item(&entry));
        }
        if dice.chance(10) {
            let object = dice.pick(here);
            let entry =
                under("target", &self.target(&object, true)) + &self.inline_or_path(folder, &self.operations(&object));
            text += &under("patchesJson6902", &item(&entry));
        }
        text
    }

    fn replacements(&mut self, folder: &str, here: &[Object]) -> String {
        let dice = self.dice;
        if !dice.chance(25) {
            return String::new();
        }
        let (from, to) = (dice.pick(here), dice.pick(here));
        let path = dice.pick(&["", "", "kind", "apiVersion", "metadata.name"]);
        let part = dice.maybe(20, "options: {delimiter: e, index: 0}\n");
        let source = match dice.below(8) {
            0 => format!("sourceValue: \"{}\"\n", dice.pick(&["7", "yes", "a b"])),
            1 if from.kind == "Service" => {
                format!("source: {{kind: Service, name: {}, fieldPath: spec.ports.0}}\n", from.name)
            }
            _ => under("source", &format!("kind: {}\nname: {}\nfieldPath: \"{path}\"\n{part}", from.kind, from.name)),
        };
        let mut paths =
            vec!["metadata.labels.app", "metadata.annotations.[example.org/a]", "made.0.a\\.b", "made2.[name=x].value"];
        if ["Deployment", "StatefulSet", "Job"].contains(&to.kind) {
            paths = vec![
                "spec.template.spec.containers.*.image",
                "spec.template.spec.containers.[name=main].env.[name=A].value",
                paths[0],
            ];
        }
        let paths: String = dice.some(2, &paths).iter().map(|path| format!("- {path}\n")).collect();
        let delimiter = dice.maybe(30, format!("delimiter: \":\"\nindex: {}\n", dice.pick(&[-1, 0, 1, 5])));
        let target = [
            under("select", &self.target(&to, false)),
            dice.maybe(20, dice.pick(&["reject:\n- name: db\n", "reject:\n- labelSelector: app=web\n"])),
            under("fieldPaths", &paths),
            under("options", &(dice.maybe(95, "create: true\n") + &delimiter)),
        ];
        let replacement = source + &under("targets", &item(&target.concat()));
        under(
            "replacements",
            &item(&match dice.below(4) {
                0 => format!("path: {}", self.file(folder, replacement)),
                1 => format!("path: {}", self.file(folder, item(&replacement))),
                _ => replacement,
            }),
        )
    }

    fn transformers(&mut self, folder: &str, here: &[Object]) -> String {
        let dice = self.dice;
        let labels = || Writer { dice, is_patch: false }.labels();
        let reach = [
            "",
            "includeSelectors: true\n",
            "includeTemplates: true\n",
            "fields:\n- {path: spec/mine, create: true}\n",
        ];
        let change = [
            "newTag: \"2\"",
            "newName: other",
            "digest: sha256:def",
            "tagSuffix: -x",
            "newName: a/b\nnewTag: v\ndigest: sha256:0",
        ];
        let image = |name| item(&format!("name: {name}\n{}", dice.pick(&change)));
        let images: String = dice
            .some(2, &["nginx", "redis", "registry.example:5000/team/app", "ng.*", "web"])
            .into_iter()
            .map(image)
            .collect();
        let scaled = here.iter().find(|object| ["Deployment", "StatefulSet", "ReplicaSet"].contains(&object.kind));
        let sorting =
            ["{order: fifo}", "{order: legacy, legacySortOptions: {orderFirst: [Widget], orderLast: [Service]}}"];
        [
            dice.maybe(35, format!("namespace: {}\n", dice.pick(&NAMESPACES))),
            dice.maybe(35, format!("namePrefix: {}\n", dice.pick(&["p-", "q-"]))),
            dice.maybe(20, format!("nameSuffix: {}\n", dice.pick(&["-s", "-t"]))),
            dice.maybe(25, under("commonLabels", &labels())),
            dice.maybe(30, under("labels", &item(&(under("pairs", &labels()) + dice.pick(&reach))))),
            dice.maybe(20, format!("commonAnnotations: {{a: \"2\", {}: b}}\n", dice.pick(&LABELS))),
            dice.maybe(30, under(dice.pick(&["images", "images", "imageTags"]), &images)),
            scaled
                .map(|object| dice.maybe(25, format!("replicas:\n- {{name: {}, count: 3}}\n", object.name)))
                .unwrap_or_default(),
            dice.maybe(20, under("generatorOptions", &self.options())),
            dice.maybe(12, format!("configurations: [{}]\n", self.file(folder, CONFIGURATION))),
            dice.maybe(8, format!("sortOptions: {}\n", dice.pick(&sorting))),
        ]
        .concat()
    }
}
