# For pre-commit. becket must be on PATH, and `args` names the directory.
- id: becket-check
  name: becket check
  entry: becket check
  args: [--manifests, manifests]
  language: system
  pass_filenames: false
  always_run: true
