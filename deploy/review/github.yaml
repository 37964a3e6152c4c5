# Copy this to .github/workflows/becket.yaml, and set BECKET_ARCHIVE to the URL of becket's release archive.
name: becket
on: pull_request
permissions:
  contents: read
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Install becket
        env:
          BECKET_ARCHIVE: ${{ vars.BECKET_ARCHIVE }}
        run: |
          curl --fail --location "$BECKET_ARCHIVE" | tar -xz --strip-components 1 -C "$RUNNER_TEMP"
          echo "$RUNNER_TEMP" >>"$GITHUB_PATH"
      - name: Check
        run: becket check --manifests manifests --output github
      # The checkout is the pull request merged into its target, so its first parent is the target.
      - name: Show the change
        run: |
          git worktree add "$RUNNER_TEMP/base" HEAD^
          becket diff --base "$RUNNER_TEMP/base/manifests" --manifests manifests --output markdown \
            >>"$GITHUB_STEP_SUMMARY" || [ $? = 1 ]
