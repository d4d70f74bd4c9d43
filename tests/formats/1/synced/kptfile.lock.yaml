# Written by crdpack. Commit it; do not edit it.
version: 1
layout: wrap
upstream:
  source:
    repo: ../repository
    chart: widget-operator
    version: 0.2.0
  name: widget-operator
  version: 0.2.0
  url: ../repository/widget-operator-0.2.0.tgz
  sha256: 9aa414ca78db3fcc51654950e28f3a84babec76a9030e11afa46b49f8e80369e
  content: e830782bb7c277cfbba6bf5fd2e6a415a51f6412f49d953cca6818f439c7da15
crds:
  widgets.example.com:
    digest: ffdf892f35cf7fb71bdf0a3bfc6761b40e47407d7bacb0697867ca85e06afd49
    installedFrom: charts/crdpack-crds/crds/widgets.example.com.yaml
    storageVersions:
      - v1
      - v1alpha1
files:
  chart/charts/crdpack-crds/Chart.yaml: 33049550762639f12eb845d4becb08b2cca33de6ee4d3c865bd5d3fcf0f2919c
  chart/charts/crdpack-crds/crds/widgets.example.com.yaml: 58dfa00742f09d78159e36386b4a38173edd7483d14e12fae4ee8fcefbe95853
  chart/charts/widget-operator-0.2.0.tgz: 9aa414ca78db3fcc51654950e28f3a84babec76a9030e11afa46b49f8e80369e
  chart/templates/crdpack-keeper.yaml: 4d087226cb26be6bd06f61f8ce7d31487757287c8da28d1fa98b2a79ad5a2293
