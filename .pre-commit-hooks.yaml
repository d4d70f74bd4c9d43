- id: crdpack-sync
  name: crdpack sync --check
  description: The CRDs, vendored charts and lock of every package match its kptfile.
  entry: crdpack sync --check --all
  language: rust
  files: (^|/)(kptfile(\.lock)?$|chart/)
  pass_filenames: false
- id: crdpack-verify
  name: crdpack verify
  description: The chart's webhooks, certificates and CRDs are sound. Name a chart in `args` if there is no kptfile.
  entry: crdpack verify
  language: rust
  files: (^|/)kptfile(\.lock)?$|\.(ya?ml|tpl|json|tgz)$
  pass_filenames: false
