name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      CARGO_INCREMENTAL: "0"
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: hack/lint
      - name: Let the tests run becket's image in a user namespace
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: hack/test
      - run: hack/test-ui
      - run: hack/demo
      - name: Compare renders of public charts with helm's
        run: |
          helm=$(hack/tools helm4)/helm4
          while read -r repository commit name; do
            folder=$(mktemp -d)
            curl --fail --silent --show-error --location "https://github.com/$repository/archive/$commit.tar.gz" |
              tar --extract --gzip --strip-components 1 --directory "$folder"
            target/debug/becket template "$name" "$folder/charts/$name" --compare="$helm"
          done <<'CHARTS'
          grafana-community/helm-charts 3386a11561 grafana
          kubernetes/ingress-nginx dbb11b92dd ingress-nginx
          longhorn/charts ca9f71c730 longhorn
          stefanprodan/podinfo eec06d1ea4 podinfo
          CHARTS

  deny:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: cargo install --locked cargo-deny@0.19.0
      - run: cargo deny --workspace check
