//! A site that follows a git repository.

use becket_e2e::*;

pub const PASSWORD: &str = "correct-horse-battery";

pub struct Site {
    pub apps: Client,
    repository: Repository,
    _operator: Becket,
    pub test: Test,
}

fn values_secret(password: &str) -> Value {
    let metadata = json!({"name": "api-values", "namespace": "apps"});
    let values = json!({"values.yaml": format!("greeting: {password}")});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values})
}

impl Site {
    /// It runs `database`, `cache`, `api`, which needs both, and `web`, which needs `api`.
    pub fn start() -> Self {
        let test = Test::fresh();
        let repository = Repository::new(&test, "repo");
        repository.write("site/apps.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: apps}}");
        repository.write("site/api-values.yaml", values_secret(PASSWORD)).commit();
        let url = format!("git+file://{}//site?ref=main", repository.path().display());
        let operator = test.start(&["--manifests", &url, "--poll=1s", "--cache-dir=cache"]);
        let site = Self { apps: test.at("apps"), repository, _operator: operator, test };
        site.commit("database", "16.4.0", "values: {storage: ''}");
        site.commit("cache", "7.2.1", "values: {storage: ''}");
        let needs = "dependsOn: [{name: database}, {name: cache}]";
        let secrets = "valuesSecrets: [{name: api-values, keys: [values.yaml]}]";
        site.commit("api", "2.3.0", &format!("{{{needs}, {secrets}, values: {{storage: ''}}}}"));
        site.commit("web", "1.0.0", "{dependsOn: [{name: api}], values: {storage: 1Gi}}");
        site
    }

    /// Gives `api` a second revision with another secret value.
    pub fn change_password(&self) {
        self.repository.write("site/api-values.yaml", values_secret(&format!("{PASSWORD}-2"))).commit();
        self.apps.wait_field("HelmChart", "api", "/status/revision", 2);
    }

    pub fn commit(&self, name: &str, version: &str, spec: &str) {
        let chart = Chart::named("web").with_metadata("name", json!(name)).version(version);
        let resource = helm_chart(name, &chart, spec).to_yaml().replace("$NS", "apps");
        self.repository.write(&format!("site/{name}.yaml"), resource).commit();
    }
}
