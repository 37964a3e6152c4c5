# A tag vVERSION makes a draft release. With the repository variable IMAGE (HOST/NAME) and the secrets REGISTRY_USER and
# REGISTRY_PASSWORD, the image is pushed too, and the chart, install.yaml and the OLM bundle name it.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  archive:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: hack/release
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/

  publish:
    needs: [test, archive]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      IMAGE: ${{ vars.IMAGE || 'localhost/becket' }}
    steps:
      - uses: actions/checkout@v5
      - name: The tag is the version
        run: 'grep --line-regexp --fixed-strings "appVersion: ${GITHUB_REF_NAME#v}" charts/becket/Chart.yaml'
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: hack/tools helm4 crane >>"$GITHUB_PATH"
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Build the image, the chart, install.yaml and the OLM bundle
        run: |
          for archive in dist/*.tar.gz; do tar -xzf "$archive" -C "$RUNNER_TEMP"; done
          hack/image --repository "$IMAGE" "$RUNNER_TEMP"/becket-*/becket
          sed -i "s|localhost/becket|$IMAGE|" charts/becket/values.yaml
          hack/generate
          helm4 package charts/becket --destination dist
          cp deploy/install.yaml dist
          tar -czf "dist/becket-${GITHUB_REF_NAME#v}-olm.tar.gz" -C deploy/olm bundle catalog
      - name: Push the image
        if: vars.IMAGE != ''
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          mkdir "$RUNNER_TEMP/layout" && tar -xf dist/becket-*-image.tar -C "$RUNNER_TEMP/layout"
          crane auth login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          crane push "$RUNNER_TEMP/layout" "$IMAGE:${GITHUB_REF_NAME#v}"
      - name: Write one list of checksums for all that is published
        run: cd dist && sha256sum -- * >"$RUNNER_TEMP/SHA256SUMS" && mv "$RUNNER_TEMP/SHA256SUMS" .
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
