//! A folder with manifests directories, in which becket runs with no kubeconfig.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {app: {{ .Values.app }} }
  template:
    metadata:
      labels: {app: {{ .Values.app }} }
    spec:
      containers:
        {{- include \"container\" . | nindent 8 }}
";
pub const HELPERS: &str = "\
{{- define \"container\" -}}
- name: web
  image: web:{{ .Values.image.tag }}
  resources:
    {{- toYaml .Values.resources | nindent 4 }}
{{- end }}
";
const DATA: &str = "\
{{- if .Values.storage }}
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: {{ .Release.Name }} }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
stringData:
  password: {{ .Values.password | default (randAlphaNum 20) }}
  authority: {{ (genCA \"web\" 365).Cert | quote }}
{{- end }}
";
const HOOK: &str = "\
{{- if .Release.IsUpgrade }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}}
{{- end }}
";
const DEFAULTS: &str = "replicaCount: 1\napp: web\nstorage: true\nimage:\n  tag: one\nresources: {}\n";

/// A HelmChart for the local chart. `spec` starts on line 6.
pub fn helm_chart(name: &str, spec: &str) -> String {
    format!("apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {{name: {name}}}\nspec:\n  chart: ./web\n{spec}")
}

pub struct Site(TempDir);

#[derive(Debug)]
pub struct Run {
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    /// `new/` has the chart `web` and a HelmChart `app` with this spec.
    pub fn with(spec: &str) -> Self {
        let site = Self(TempDir::new().unwrap());
        site.write("new/app.yaml", helm_chart("app", spec))
            .write("new/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
            .write("new/web/values.yaml", DEFAULTS)
            .write("new/web/templates/_helpers.tpl", HELPERS)
            .write("new/web/templates/deployment.yaml", DEPLOYMENT)
            .write("new/web/templates/data.yaml", DATA.replace("}} }}", "}} } }"))
            .write("new/web/templates/hook.yaml", HOOK);
        site
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
        self
    }

    /// Copies `new/` to `old/`.
    pub fn keep_as_base(&self) -> &Self {
        assert!(Command::new("cp").args(["-r", "new", "old"]).current_dir(&self.0).status().unwrap().success());
        self
    }

    /// Runs becket on `new/`, and asserts its exit code.
    #[track_caller]
    pub fn run(&self, arguments: &str, code: i32) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_becket"));
        command.env_clear().current_dir(&self.0).args(arguments.split(' ')).args(["--manifests", "new"]);
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{stdout}{stderr}");
        Run { stdout, stderr }
    }
}

#[track_caller]
pub fn assert_has(text: &str, needles: &[&str]) {
    for needle in needles {
        assert!(text.contains(needle), "{needle:?} is not in:\n{text}");
    }
}
