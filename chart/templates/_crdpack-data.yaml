{
  "release": "widget-operator/widget-operator",
  "home": "",
  "copies": {
    "gadgets.example.com": "sha256:bef9f3a15ea2f8316bfe0f49cc4bb1bd67ef9341d527c1df93b8b8079a88e5ed",
    "widgets.example.com": "sha256:fe36ff2a6cce8e73be76f635590221af3830bb57fe40ef1902f45933a744f938"
  },
  "sources": [
    {
      "chart": "charts/upstream/",
      "files": [
        "templates/crds/gadgets.yaml",
        "templates/crds/widgets.yaml"
      ],
      "needs": "",
      "origin": "upstream",
      "defaults": {},
      "overrides": {}
    },
    {
      "chart": "charts/upstream/",
      "files": [
        "templates/crds/gadgets.yaml",
        "templates/crds/widgets.yaml"
      ],
      "needs": "",
      "origin": "template",
      "defaults": {},
      "overrides": {
        "crds": {
          "install": true
        }
      }
    }
  ],
  "texts": {
    "2b72b6e4ade16d57630d640d914ee2996eabf93aff9b1a14d8d808bd200bc382": "widgets.example.com",
    "4b1ec3122c442ac957fdb09ee83b04d66d7db2bf4ef86432d9301406ad9daa09": "widgets.example.com",
    "898869f24c915c4ac1905528b3a0756291209b760dd709441f0c8e9c66471475": "gadgets.example.com",
    "c36b2b5b72c4aae40c4734798539fe809e0daadf978c042ba99aadd0b470ff80": "gadgets.example.com"
  },
  "services": {},
  "sharedGroups": [
    "gateway.networking.k8s.io",
    "gateway.networking.x-k8s.io",
    "policy.networking.k8s.io",
    "multicluster.x-k8s.io",
    "snapshot.storage.k8s.io",
    "groupsnapshot.storage.k8s.io"
  ],
  "exclude": "^( )$",
  "excludedTemplates": [],
  "templatedGroups": [
    "example.com"
  ],
  "plainCrds": [],
  "wrapper": {
    "key": "upstream",
    "ownKeys": [
      "crdpack",
      "crdpack-crds",
      "global",
      "tags",
      "upstream"
    ],
    "tags": {},
    "needsName": true
  }
}
