use crate::workspace::{SHOW_VALUES, Workspace};

/// Prints Go's types too, which tell `--set a=1` from `a: 1`.
const SHOW_TYPES: &str = r#"{{ define "show" }}{{ if kindIs "map" . }}{ {{ range $k, $v := . }}{{ toJson $k }}:
    {{- template "show" $v }} {{ end }}}{{ else if kindIs "slice" . }}[{{ range . }}{{ template "show" . }} {{ end }}]
    {{- else }}{{ typeOf . }}={{ toJson . }}{{ end }}{{ end }}# {{ template "show" .Values }}"#;

#[test]
fn every_form_of_set() {
    let workspace = Workspace::with_template(SHOW_TYPES);
    workspace.write("text", "line\n").write("binary", b"\xFF\x00").write("stdin", "piped");
    for (flag, assignments) in [
        ("--set", "a=1000000,b=+1,c=-01,d=TRUE,e=Null,f=1.5,g=007,h=1e3,i=yes,j=[],k=0,l=9223372036854775808,m="),
        ("--set", r"a.b.c=1,a.b.d=2,e\.f=x\,y,g=a=b,h= spaced ,é=ü,i=back\\slash,"),
        ("--set", "a={1,x,null},b={},c[1]=x,d[0].k=1,d[0].l=2,d[2][1]=z,e={a\\,b},a[1]=y"),
        ("--set-string", "a=1,b=true,c=null,d={1,2},e[0]=1"),
        ("--set-json", r#"a=1,b.c={"d":[1.0,null]}, e = "x,y" ,f[1]=true,g="#),
        ("--set-json", r#" {"a": {"b": 12345678901234567890}, "c": "\u00e9"}"#),
        ("--set-file", "a=text,b.c[0]=binary,d=-"),
        ("--set-literal", r"a.b[0].c=x,y=\{z}"),
        ("--set-literal", "a,b=null"),
    ] {
        workspace.same(&["c", flag, assignments]);
    }
}

#[test]
fn flags_apply_by_kind_and_then_in_order() {
    let workspace = Workspace::with_template(SHOW_TYPES);
    workspace.write("one", "a: 1\nb: 1\nc: 1\nd: 1\nm: {x: 1, l: [1, 2]}").write("two", "m: {z: 2, l: [3]}\ne: 2");
    let arguments = "c --set-literal a=l --set-file a=one,b=two --set-string a=s,b=s,c=s --set c=3,d=3,m.l[1]=4 \
        --set-json d=4,e=4 -f one,two --values - --set d=5";
    workspace.write("stdin", "m: {x: null}").same(&arguments.split(' ').collect::<Vec<_>>());
}

#[test]
fn bad_assignments_are_refused() {
    let workspace = Workspace::with_template(SHOW_VALUES);
    for (flag, assignments, cause) in [
        ("--set", "a=1,b", "--set: assignment 2: expected KEY=VALUE"),
        ("--set", "a={1", "no closing }"),
        ("--set", "a[x]=1", "an index must be"),
        ("--set", "a[-1]=1", "an index must be"),
        ("--set", "a[65537]=1", "an index must be from 0 to 65536"),
        ("--set", "a[0]b=1", "may follow an index"),
        ("--set", "a=1,a.b=2", "not a map"),
        ("--set", "a=1,a[0]=2", "not a list"),
        ("--set", &format!("{}a=1", "a.".repeat(31)), "limit of 30 dots"),
        ("--set-json", "a=x", "not JSON"),
        ("--set-file", "a=absent", "--set-file: assignment 1: absent: No such file"),
        ("--set-literal", "a", "expected KEY=VALUE"),
    ] {
        workspace.refused(&["c", flag, assignments], cause);
    }
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_files_result() {
    let workspace = Workspace::with_template(SHOW_VALUES);
    let clean = "a: é\nm:\n  b: 1\n  text: |\n    x\n    y\n";
    let expected = workspace.write("v", clean).same(&["c", "-f", "v"]);
    let windows = format!("\u{FEFF}{}", clean.replace('\n', "\r\n"));
    for saved in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        clean.replace('\n', "\r").into(),
        clean.trim_end().into(),
        format!("# comment\n---\n---\n{clean}...\n--- # end\n").into(),
        format!("m: {{b: 0}}\n---\n{clean}").into(),
        b"{\n\t\"a\": \"\\u00e9\",\n\t\"m\": {\"b\": 1, \"text\": \"x\\ny\\n\"}\n}".into(),
    ] {
        let run = workspace.write("v", &saved).becket(&["c", "-f", "v"]);
        assert_eq!(run.stdout, expected, "{:?}: {}", String::from_utf8_lossy(&saved), run.stderr);
    }
    for nothing in ["", "# comment", "---", "null\n", "{}"] {
        assert!(workspace.write("v", nothing).same(&["c", "-f", "v"]).ends_with("# {}\n"));
    }
}

#[test]
fn a_bad_file_is_refused_at_its_line() {
    let workspace = Workspace::with_template(SHOW_VALUES);
    for (content, cause) in [
        (
            &b"a: 1\n---\nb:\n\tc: 1"[..],
            "v: line 4, column 1: found character that cannot start any token (indent with spaces",
        ),
        (
            b"```yaml\na: 1\n```",
            "v: line 1, column 1: found character that cannot start any token (remove the Markdown",
        ),
        (b"a:\xC2\xA01\nb: 2", "v: line 2, column 2: mapping values are not allowed in this context (a no-break space"),
        (b"a:\xE3\x80\x801\nb: 2", "(a typographic space, U+3000, comes shortly before"),
        (b"a: \x1B1", "v: line 1, column 4: control characters are not allowed (a control character, U+001B, is here"),
        (b"a: 1\n---\n- b", "v: line 3: values must be a map"),
        (b"a: 1\n--- b: 2", "v: line 2: only a comment may follow ---"),
        (b"a: 1\nb: caf\xE9", "v: line 2, column 7: the text is neither UTF-8 nor UTF-16"),
    ] {
        workspace.write("v", content).refused(&["c", "-f", "v"], cause);
    }
    workspace.refused(&["c", "-f", "absent"], "absent: No such file");
    workspace.refused(&["c", "-f", "c"], "c: Is a directory");
}

#[test]
fn a_float_half_way_between_two_shortest_forms_is_written_as_by_helm() {
    let template = "{{ toYaml .Values }}\n{{ toYamlPretty (dict \"pretty\" .Values) }}";
    Workspace::with(&[("templates/t.yaml", template), ("values.yaml", "a: 2.98023223876953125e-08")]).same(&["c"]);
}
