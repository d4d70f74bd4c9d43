# Written by crdpack. Commit it; do not edit it.
version: 1
filesFormat: 2
layout: wrap
synced: 3cf3d54b4ac1e35f729f6e46d17df931ce3ad1a5b9f16d2250849372b1a0aa01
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
stripped:
  archives:
    charts/widget-operator-0.2.0.tgz:
      upstream: 9aa414ca78db3fcc51654950e28f3a84babec76a9030e11afa46b49f8e80369e
      ours: 68561d062e6de2a20d95c9dacd639e3833aea731f6b1b661aa3a3d969ba43ff7
  files:
    charts/upstream/templates/crds/gadgets.yaml:
      removed:
        - gadgets.example.com
    charts/upstream/templates/crds/widgets.yaml:
      removed:
        - widgets.example.com
files:
  chart/charts/widget-operator-0.2.0.tgz: 68561d062e6de2a20d95c9dacd639e3833aea731f6b1b661aa3a3d969ba43ff7
  chart/crds/gadgets.example.com.yaml: 85432697998d45bccfa63ff2961c8fabc17bb1bdaf547d4b608159c2509be646
  chart/crds/widgets.example.com.yaml: 4ec5d1aab90552fd0241347c0deb95a37b4d0dc25f06caec6ce22269a574db82
  chart/templates/crdpack-guard.yaml: 806004d6da4ba70402de10b89f11140d39d2599ed4e547548eddcc31d77cd43d
  chart/templates/crdpack-keeper.yaml: 11438286eb9f605f28099b02945d32f577afa5a27bc34e28c0058b10bfc96f09
