use becket_chart::{Capabilities, Chart, Values};

use crate::library::release;
use crate::workspace::Workspace;

#[test]
fn an_error_has_its_place_its_line_and_the_include_chain() {
    let workspace = Workspace::with(&[
        ("templates/_h.tpl", "{{ define \"inner\" }}\n  {{ required \"a.b is required\" .Values.b }}\n{{ end }}"),
        ("templates/_i.tpl", "{{ define \"outer\" }}{{ include \"inner\" . }}{{ end }}"),
        ("templates/t.yaml", "a: 1\nb: {{ include \"outer\" . }}"),
    ]);
    assert_eq!(
        workspace.becket(&["c"]).failure(""),
        "error: c/templates/_h.tpl:2:6: a.b is required\n  included from c/templates/_i.tpl:1:24\n  \
         included from c/templates/t.yaml:2:7\n\n2 |   {{ required \"a.b is required\" .Values.b }}\n  |      ^\n"
    );
}

#[test]
fn invalid_output_is_shown_and_with_debug_printed_whole() {
    let workspace = Workspace::with_template("a: 1\n---\nb: {{ \"x: y\" }}\n");
    let message = "error: c/templates/t.yaml:3: the output is not valid YAML: line 3, column 5: \
        mapping values are not allowed in this context\n\n   3 | b: x: y\n     |     ^\n";
    assert_eq!(workspace.becket(&["c"]).failure(""), message);
    let run = workspace.becket(&["c", "--debug"]);
    assert_eq!(
        (run.code, run.stdout, &*run.stderr),
        (Some(1), workspace.helm(&["c", "--debug"]).stdout + "\n", message)
    );
}

#[test]
fn a_chart_cannot_send_escapes_to_the_terminal() {
    let message = Workspace::with_template("{{ fail \"a\x1B[2Jb\" }}").becket(&["c"]).failure("a [2Jb");
    assert!(!message.contains('\x1B'));
}

/// The operator puts these messages in a status.
#[test]
fn no_message_quotes_a_value() {
    let mut values = Values::default();
    values.set_literal("secret=hunter2: {{ hunter2").unwrap();
    for (path, text) in [
        ("templates/t.yaml", "a: {{ .Values.secret }}"),
        ("templates/t.yaml", "{{ .Values.secret | quote }}"),
        ("templates/t.yaml", "{{ .Values.secret.field }}"),
        ("templates/t.yaml", "{{ range .Values.secret }}{{ end }}"),
        ("templates/t.yaml", "{{ until .Values.secret }}"),
        ("templates/t.yaml", "{{ tpl .Values.secret . }}"),
        ("templates/t.yaml", "{{ mustFromJson .Values.secret }}"),
        ("values.schema.json", r#"{"properties": {"secret": {"pattern": "^a$", "enum": [1], "maxLength": 2}}}"#),
    ] {
        let chart = Chart::from_path(&Workspace::with(&[(path, text)]).path("c")).unwrap();
        let error = chart.render(&values, &release(), &Capabilities::default(), None).expect_err(text);
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
    let errors = [values.set("a=x,hunter2"), values.set_json("a=hunter2"), values.merge_yaml("v", b"a: b: hunter2")];
    assert!(errors.into_iter().all(|error| !error.unwrap_err().to_string().contains("hunter2")));
}

#[test]
fn a_templates_own_message_comes_before_the_invalid_yaml_of_another() {
    let required = r#"{{ required "set the host" .Values.host }}"#;
    Workspace::with(&[("templates/a.yaml", required), ("templates/b.yaml", "a: b: c")]).refused(&["c"], "set the host");
}

#[test]
fn what_templates_see_of_a_parse_error_is_as_in_helm() {
    let yaml = ["a: {{ x }}", "[a, 1]: b", "a: *x", "x: 1\\na: {b: 1", "a: [1"].map(|text| ("fromYaml", text));
    let toml = ["a = ", "[t]\\na =\\nb = 1"].map(|text| ("fromToml", text));
    let lines = yaml.into_iter().chain(toml).map(|(read, text)| format!("# {{{{ ({read} \"{text}\").Error }}}}\n"));
    Workspace::with_template(&lines.collect::<String>()).same(&["c"]);
}

#[test]
fn a_struct_keeps_its_order_and_a_hash_that_looks_like_a_huge_number_is_as_in_helm() {
    let workspace =
        Workspace::with_template("# {{ toYamlPretty .Capabilities.KubeVersion | quote }} {{ .Chart.AppVersion }}");
    workspace.write("c/Chart.yaml", crate::workspace::chart_yaml("c", "appVersion: 1234e56")).same(&["c"]);
}

#[test]
fn the_step_limit_has_a_flag_and_a_flag_that_becket_lacks_has_a_reason() {
    let workspace = Workspace::with_template("{{ range 1000 }}{{ end }}");
    workspace.becket(&["c", "--max-steps", "500"]).failure("limit of 500 steps");
    for flag in ["--validate", "--dry-run=server", "--post-renderer=x", "--verify", "--enable-dns"] {
        let run = workspace.becket(&["c", flag]);
        assert!(run.code == Some(2) && run.stderr.contains("is not supported: "), "{run:?}");
    }
}
