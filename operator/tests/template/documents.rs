//! How rendered files are cut up, checked and ordered.

use crate::workspace::Workspace;

#[test]
fn files_are_cut_and_trimmed_as_helm_does() {
    let workspace = Workspace::with(&[("templates/_partial.yaml", "a: 1"), ("templates/x/NOTES.txt", "not: [yaml")]);
    assert_eq!(workspace.same(&["c"]), "\n");
    let texts = [
        "\n\n  a: 1  \n\n",
        "---\na: 1\n---\n---\nb: 2\n--- # c\nc: 3\n---",
        "a: 1\r\n---\r\nb: 2\r\n",
        "a: |\n  x\n  ---\n---b: 1",
        "# only a comment\n---\n\n---\n# another",
        "a: 1\na: 2\n...\n",
        "null",
        "{\"kind\": \"Secret\"}\u{A0}",
        "\u{2003}a: 1\n\t\n---\x0C\n\u{A0}b: 1",
        "Kind: Namespace\nmetadata: {name: 1, annotations: {a: 1, b: true, c: null}}",
        "kind: List\nitems: [{kind: Namespace}]\nmetadata:",
    ];
    for (index, text) in texts.iter().enumerate() {
        workspace.write(&format!("c/templates/{index}.txt"), text);
    }
    workspace.same(&["c"]);
}

#[test]
fn kinds_and_hooks_are_in_helms_order() {
    let kinds = "Zebra APIService ValidatingWebhookConfiguration Alpha Ingress IngressClass CronJob Job StatefulSet \
        HorizontalPodAutoscaler Deployment ReplicaSet ReplicationController Pod DaemonSet Service RoleBindingList \
        RoleBinding RoleList Role ClusterRoleBindingList ClusterRoleBinding ClusterRoleList ClusterRole '' \
        CustomResourceDefinition PersistentVolumeClaim PersistentVolume StorageClass ConfigMap SecretList Secret \
        ServiceAccount PodDisruptionBudget PodSecurityPolicy LimitRange ResourceQuota NetworkPolicy Namespace \
        PriorityClass MutatingWebhookConfiguration Service";
    let each = |rest: &str| -> String {
        kinds.split(' ').enumerate().map(|(index, kind)| format!("---\nkind: {kind} # {index}\n{rest}")).collect()
    };
    let hook = |events: &str| format!("metadata: {{annotations: {{helm.sh/hook: '{events}'}}}}\n");
    let workspace = Workspace::with(&[
        ("templates/b.yaml", &each("")),
        ("templates/a/z.yaml", &each("")),
        ("templates/a.yaml", &each(&hook(" Post-Install ,test-success"))),
        ("templates/unknown.yaml", &[hook("crd-install"), hook("pre-install,"), hook("")].join("---\n")),
    ]);
    workspace.subchart("c", "s", "", "").write("c/charts/s/templates/u.yaml", each(""));
    assert!(!workspace.same(&["c"]).contains("unknown.yaml"));
}

#[test]
fn what_is_not_a_manifest_is_refused() {
    for (text, cause) in [
        ("hello", "t.yaml:1: expected a map, found a string"),
        ("a: 1\n---\n- a", "t.yaml:3: expected a map, found a list"),
        ("metadata:\n  annotations: []", "metadata: annotations: expected a map, found a list"),
        ("metadata:\n  annotations: {a: {b: c}}", "annotations: a: expected a string, found a map"),
        ("kind: [a]", "kind: expected a string"),
        ("a: 1\n---\nb:\n\tc: 1", "not valid YAML: line 4, column 1"),
        ("spec: {a: .nan}", "no infinity or NaN"),
        (r#"a: {{ "\xff" }}"#, "the output is not UTF-8"),
    ] {
        Workspace::with_template(text).refused(&["c"], cause);
    }
}

#[test]
fn notes_can_fail() {
    Workspace::with(&[("templates/NOTES.txt", r#"{{ fail "set a password" }}"#)]).refused(&["c"], "set a password");
}
