use becket_gotemplate::ErrorKind;

use crate::render;

#[test]
fn bad_syntax_fails_even_where_it_would_not_run() {
    let cases = [
        ("{{if false}}{{nope}}{{end}}", r#"t.yaml:1:15: function "nope" not defined"#),
        ("\n {{if 1}}", "t.yaml:2:4: unexpected EOF: this if has no {{end}}"),
        ("{{if $x := 1}}{{end}}{{$x}}", r#"t.yaml:1:24: variable "$x" not defined"#),
        ("{{break}}", "t.yaml:1:3: {{break}} outside {{range}}"),
        ("{{.a-b}}", "t.yaml:1:3: bad character after a name"),
        ("{{(1}}", "t.yaml:1:5: unclosed left paren"),
        (r#"{{define "a"}}1{{end}}{{define "a"}}2{{end}}"#, r#"t.yaml:1:32: multiple definition of template "a""#),
    ];
    for (source, expected) in cases {
        let error = render(source).unwrap_err();
        assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Parse, expected));
    }
}

#[test]
fn an_error_names_the_include_chain_and_can_show_the_line() {
    let error = render("{{define \"a\"}}\né: {{ .x.y }}\n{{end}}\n{{ tpl `{{ include \"a\" . }}` . }}").unwrap_err();
    let chain = "t.yaml:2:8: nil pointer evaluating interface {}.y: .x is not set\n  included from <tpl>:1:4\n  included from t.yaml:4:4";
    assert_eq!(error.to_string(), chain);
    assert_eq!(error.excerpt().unwrap(), "2 | é: {{ .x.y }}\n  |       ^");
}

#[test]
fn messages_never_quote_values() {
    let sources = ["{{range .s}}{{end}}", "{{eq .s 1}}", "{{index .l .s}}", "{{.s.x}}", "{{set .s .s .s}}"];
    for source in sources.into_iter().chain([r#"{{tpl (print "{{" .s "}}") .}}"#]) {
        assert!(!render(source).unwrap_err().to_string().contains("hunter2"), "{source}");
    }
}
