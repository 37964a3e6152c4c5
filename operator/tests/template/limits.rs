//! Input that would take any amount of time or memory ends in a message. Each case runs in 1 GiB of address space.

use crate::workspace::{BECKET, Workspace, archive, chart_yaml, gzip};

#[track_caller]
fn stopped(workspace: &Workspace, arguments: &str, cause: &str) -> String {
    let script = format!(r#"ulimit -v 1048576; exec "$0" template {arguments}"#);
    workspace.run("sh", &["-c", &script, BECKET]).failure(cause)
}

#[test]
fn runaway_templates_fail_by_name() {
    let cycle = r#"{{ $d := dict }}{{ $_ := set $d "d" $d }}"#;
    let large = r#"{{ $s := repeat 30000000 "x" }}{{ $l := list }}"#;
    for (template, cause) in [
        ("{{ until 1000000000 }}", "MiB of memory"),
        (r#"{{ repeat 4000000000 "x" }}"#, "limit of 64 MiB"),
        (r#"{{ $s := "x" }}{{ range 40 }}{{ $s = print $s $s }}{{ end }}"#, "limit of 64 MiB"),
        (&format!("{large}{{{{ range 100 }}}}{{{{ $s }}}}{{{{ end }}}}"), "limit of 64 MiB"),
        (&format!("{large}{{{{ range 100 }}}}{{{{ $l = append $l (print $s .) }}}}{{{{ end }}}}"), "MiB of memory"),
        (&format!("{large}{{{{ range 1000000000 }}}}{{{{ $_ := eq $s $s }}}}{{{{ end }}}}"), "steps"),
        (&format!("{large}{{{{ toYaml (list $s $s $s $s $s $s $s $s $s $s) }}}}"), "MiB"),
        (r#"{{ include .Template.Name . }}"#, "includes itself"),
        (r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#, "deeper than the limit"),
        (r#"{{ tpl "{{ tpl . . }}" "{{ tpl . . }}" }}"#, "deeper than the limit"),
        (&format!("{cycle}{{{{ $d }}}}"), "contains itself"),
        (&format!("{cycle}{{{{ toYamlPretty $d }}}}"), "contains itself"),
        (&format!("{cycle}{{{{ toToml $d }}}}"), "contains itself"),
        (&format!("{cycle}{{{{ deepCopy $d }}}}"), "contains itself"),
        (r#"{{ fromYaml (repeat 1000 "[") }}"#, "nest more than 200 deep"),
        (r#"{{ repeat 4000000 "a: 1\n---\n" }}"#, "limit of 100000 documents"),
        (r#"{{ repeat 1000 "- " }}"#, "nest more than 200 deep"),
    ] {
        let message = stopped(&Workspace::with_template(template), "c", cause);
        assert!(message.contains("c/templates/t.yaml") && message.len() < 4000, "{message}");
    }
}

/// The allocator wastes most on what is just over a power of two.
#[test]
fn the_memory_limit_comes_first_whatever_the_size_of_the_strings() {
    for mebibytes in [1, 2, 4, 8, 16, 32] {
        let text = format!(r#"{{{{ $s := repeat {} "x" }}}}"#, (mebibytes << 20) + 1);
        let hoard = "{{ $l := list }}{{ range 1000 }}{{ $l = append $l (print $s .) }}{{ end }}";
        stopped(&Workspace::with_template(&format!("{text}{hoard}")), "c", "MiB of memory");
    }
}

#[test]
fn oversized_values_are_refused() {
    let levels = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let bomb = format!("a0: &a0 x\n{}", levels.collect::<String>());
    let workspace = Workspace::with(&[]);
    stopped(workspace.write("v.yaml", &bomb), "c -f v.yaml", "excessive aliasing");
    stopped(&workspace, "c -f /dev/zero", "/dev/zero: larger than the limit of 64 MiB");
    let sparse: Vec<_> = (0..100).map(|index| format!("a{index}[65536]=1")).collect();
    stopped(&workspace, &format!("c --set '{}'", sparse.join(",")), "leave more than 1000000 items empty");
    stopped(workspace.write("c/values.yaml", bomb), "c", "c/values.yaml: line");
}

#[test]
fn oversized_archives_are_refused() {
    let workspace = Workspace::with(&[]);
    let metadata = ("c/Chart.yaml".to_owned(), chart_yaml("c", "").into_bytes());
    let large = ("c/large".to_owned(), vec![0; (5 << 20) + 1]);
    stopped(
        workspace.write("c.tgz", archive([metadata.clone(), large])),
        "c.tgz",
        "large is larger than the limit of 5",
    );

    // Helm gives each inner archive a limit of its own, so they multiply.
    let inner = archive([metadata.clone(), ("c/zeros".to_owned(), vec![0; 5 << 20])]);
    let inners = (0..300).map(|index| (format!("c/charts/{index}.tgz"), inner.clone()));
    stopped(workspace.write("c.tgz", archive(inners.chain([metadata.clone()]))), "c.tgz", "limit of 100 MiB");

    let mut header = tar::Header::new_ustar();
    header.set_path("c/empty").unwrap();
    header.set_size(0);
    header.set_cksum();
    let endless = gzip(&header.as_bytes().repeat(1000)).repeat(10_000);
    stopped(workspace.write("c.tgz", endless), "c.tgz", "limit of 100000 files");

    let nest = |inner, _| archive([metadata.clone(), ("c/charts/c.tgz".to_owned(), inner)]);
    stopped(workspace.write("c.tgz", (0..40).fold(archive([metadata.clone()]), nest)), "c.tgz", "limit of 32");
}

#[test]
fn a_directory_that_contains_itself_is_refused() {
    let workspace = Workspace::with(&[]);
    for name in ["c/a", "c/b"] {
        std::os::unix::fs::symlink(".", workspace.path(name)).unwrap();
    }
    stopped(&workspace, "c", "symbolic links");
}

#[test]
fn aliases_cannot_multiply_subcharts_without_end() {
    let aliases = (0..20).map(|index| format!("- {{name: s, version: 1.0.0, alias: a{index}}}\n"));
    let dependencies = format!("dependencies:\n{}", aliases.collect::<String>());
    let workspace = Workspace::with(&[("Chart.yaml", &chart_yaml("c", &dependencies))]);
    for depth in 0..8 {
        workspace.subchart(&format!("c{}", "/charts/s".repeat(depth)), "s", &dependencies, "");
    }
    stopped(&workspace, "c", "limit of 10000 subcharts");
}

#[test]
fn aliases_cannot_multiply_bytes_without_end() {
    let aliased = |count: usize, own_metadata: &str| {
        let aliases = (0..count).map(|index| format!("- {{name: s, version: 1.0.0, alias: a{index}}}\n"));
        let workspace = Workspace::with(&[(
            "Chart.yaml",
            &chart_yaml("c", &format!("dependencies:\n{}", aliases.collect::<String>())),
        )]);
        workspace.write("c/charts/s/Chart.yaml", chart_yaml("s", own_metadata));
        workspace
    };
    let large = "x".repeat(4 << 20);
    stopped(&aliased(2000, &format!("dependencies: [{{name: d, repository: {large}}}]")), "c", "MiB of memory");
    stopped(aliased(2000, "").write("c/charts/s/crds/large.yaml", format!("# {large}")), "c", "MiB of memory");

    let workspace = aliased(3000, "");
    for index in 0..100 {
        workspace.write(&format!("c/charts/s/templates/{}{index}", format!("{}/", &large[..250]).repeat(12)), "");
    }
    stopped(&workspace, "c", "MiB of memory");
    stopped(workspace.write("c/Chart.yaml", chart_yaml(&large[..256], "")), "c", "limit of 255 bytes");

    let workspace = Workspace::with(&[]);
    let repeated = format!("description: &a {}\nkeywords: [{}]", &large[..100_000], "*a,".repeat(200));
    for index in 0..60 {
        workspace.write(&format!("c/charts/s{index}/Chart.yaml"), chart_yaml(&format!("s{index}"), &repeated));
    }
    stopped(&workspace, "c", "limit of 100 MiB");
}

#[test]
fn an_import_cannot_nest_without_end() {
    let import = format!("{{child: a, parent: '{}'}}", ".".repeat(4 << 20));
    let dependencies = format!("dependencies: [{{name: s, version: 1.0.0, import-values: [{import}]}}]");
    let workspace = Workspace::with(&[("Chart.yaml", &chart_yaml("c", &dependencies))]);
    workspace.write("c/charts/s/Chart.yaml", chart_yaml("s", "")).write("c/charts/s/values.yaml", "a: {b: 1}");
    stopped(&workspace, "c", "MiB of memory");
}

#[test]
fn what_inner_archives_skip_counts_too() {
    let metadata = ("c/Chart.yaml".to_owned(), chart_yaml("c", "").into_bytes());
    let inner = archive([metadata.clone(), ("c/folder/".to_owned(), vec![0; 20 << 20])]);
    let inners = (0..100).map(|index| (format!("c/charts/{index}.tgz"), inner.clone()));
    let workspace = Workspace::with(&[]);
    stopped(workspace.write("c.tgz", archive(inners.chain([metadata]))), "c.tgz", "limit of 100 MiB");
}

#[test]
fn a_duration_cannot_overflow() {
    let template = r#"{{ dateModify (repeat 2600000 "18446744073709551615h") now | mustDateModify "x" }}"#;
    stopped(&Workspace::with_template(template), "c", "c/templates/t.yaml");
}

#[test]
fn a_schema_cannot_recurse_without_end() {
    stopped(&Workspace::with(&[("values.schema.json", r##"{"$ref": "#"}"##)]), "c", "c/values.schema.json: ");
}
