# Add this to .gitlab-ci.yml, and set the variable BECKET_ARCHIVE to the URL of becket's release archive.
becket:
  image: buildpack-deps:stable-scm
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - curl --fail --location "$BECKET_ARCHIVE" | tar -xz --strip-components 1 -C /usr/local/bin
    - becket check --manifests manifests
    - git fetch origin "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - git worktree add /tmp/base "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - becket diff --base /tmp/base/manifests --manifests manifests --output markdown >becket.md || [ $? = 1 ]
  artifacts:
    when: always
    expose_as: becket diff
    paths: [becket.md]
