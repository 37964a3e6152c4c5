use std::rc::Rc;

use becket_gotemplate::{Budget, Engine, Limits, List, Map, Object, Value};

use crate::{HOST, render, render_within};

#[test]
fn runaway_templates_stop_at_a_limit_that_names_the_file() {
    let limits = Limits { steps: 400_000, memory: 4 << 20, output: 1 << 20, ..Limits::default() };
    let parentheses = format!("{{{{{}1}}}}", "(".repeat(100_000));
    let cases = [
        ("{{range 1000000000000}}{{end}}", "steps"),
        (r#"{{$s := "x"}}{{range 99}}{{$s = print $s $s}}{{end}}"#, "1 MiB"),
        (r#"{{range 9999}}{{printf "%9999d" 1}}{{end}}"#, "1 MiB"),
        (r#"{{range $i := 9999}}{{set $ (print $i) (printf "%9999d" 1)}}{{end}}"#, "4 MiB of memory"),
        (r#"{{include "t.yaml" .}}"#, "includes itself"),
        (r#"{{template "t.yaml"}}"#, "call each other"),
        (r#"{{tpl "{{tpl . .}}" "{{tpl . .}}"}}"#, "limit"),
        (r#"{{set . "self" .}}{{.}}"#, "contains itself"),
        (&parentheses, "nest deeper"),
    ];
    for (source, expected) in cases {
        let error = render_within(limits, source).unwrap_err();
        let text = error.to_string();
        assert!(error.is_limit() && text.contains(expected) && text.contains("t.yaml:1:"), "{source:.60}: {text}");
        assert!(text.lines().count() < 30, "{text}");
    }
}

#[test]
fn one_name_may_be_included_1001_deep() {
    let nested = |depth: usize| {
        let body = format!(r#"{{{{if lt (len .) {depth}}}}}{{{{include "r" (print . "x")}}}}{{{{end}}}}"#);
        render(&format!(r#"{{{{define "r"}}}}{body}{{{{end}}}}{{{{include "r" "x"}}}}"#))
    };
    assert!(nested(1001).is_ok());
    assert!(nested(1002).is_err());
}

struct Witness(#[expect(dead_code, reason = "only its count matters")] Rc<()>);

impl Object for Witness {
    fn type_name(&self) -> &'static str {
        "Witness"
    }
}

#[test]
fn a_dict_that_contains_itself_is_freed_with_the_engine() {
    let count = Rc::new(());
    let data = Value::from(Map::from_iter([("witness", Value::object(Witness(count.clone())))]));
    let engine = Engine::new(&[HOST], Limits::default());
    engine.parse("t", r#"{{set . "self" .}}"#).unwrap();
    engine.render("t", &data).unwrap();
    assert!(data.deep_copy(engine.budget()).is_err_and(|error| error.is_limit()));
    drop((data, engine));
    assert_eq!(Rc::strong_count(&count), 1);
}

#[test]
fn deep_values_drop_without_recursion_and_give_their_memory_back() {
    let budget = Budget::new(Limits { memory: 1 << 20, ..Limits::default() });
    let deep = (0..100_000).fold(Value::Nil, |inner, _| Map::from_iter([("k", List::new(vec![inner]).into())]).into());
    assert!(budget.reserve(0).is_err());
    drop(deep);
    assert!(budget.reserve(1 << 20).is_ok());
}
