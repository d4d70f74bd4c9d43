# Written by crdpack. Commit it; do not edit it.
version: 1
filesFormat: 2
layout: fork
synced: 4dacf6d8d51390018aa325a3aa198b7d644601203e53722e57518e51e7ad0c7c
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
  gadgets.example.com:
    digest: bc834e289ce22208fe58cbd1f84d9a2727a4410112ee38047accfdc358275f94
    installedFrom: crds/gadgets.example.com.yaml
    storageVersions:
      - v1
  widgets.example.com:
    digest: ffdf892f35cf7fb71bdf0a3bfc6761b40e47407d7bacb0697867ca85e06afd49
    installedFrom: crds/widgets.example.com.yaml
    storageVersions:
      - v1
files:
  chart/crds/gadgets.example.com.yaml: 85432697998d45bccfa63ff2961c8fabc17bb1bdaf547d4b608159c2509be646
  chart/crds/widgets.example.com.yaml: 4ec5d1aab90552fd0241347c0deb95a37b4d0dc25f06caec6ce22269a574db82
  chart/templates/crdpack-keeper.yaml: d01feea34ff116b25204dc78356cf2b5fc0186c63630bbd618b42ab6e9098e8a
