apiVersion: v1
entries:
  widget-operator:
  - apiVersion: v2
    appVersion: 1.0.0
    created: "2026-12-25T06:16:30.589914526Z"
    description: A small operator chart that stands for an upstream in crdpack's tests
    digest: fbd1e4f2d3379227ec47a1bd69742b39b6ed8b6adedc539458f75be0d07c38a1
    name: widget-operator
    urls:
    - widget-operator-1.0.0.tgz
    version: 1.0.0
  - apiVersion: v2
    appVersion: 0.2.0
    created: "2026-12-25T06:16:30.589588072Z"
    description: A small operator chart that stands for an upstream in crdpack's tests
    digest: 9aa414ca78db3fcc51654950e28f3a84babec76a9030e11afa46b49f8e80369e
    name: widget-operator
    urls:
    - widget-operator-0.2.0.tgz
    version: 0.2.0
  - apiVersion: v2
    appVersion: 0.1.0
    created: "2026-12-25T06:16:30.589267537Z"
    description: A small operator chart that stands for an upstream in crdpack's tests
    digest: 08b691f217e1ab92fe946f51621264787d0e78620c795a33e3cbda658c18765f
    name: widget-operator
    urls:
    - widget-operator-0.1.0.tgz
    version: 0.1.0
generated: "2026-12-25T06:16:30.588653887Z"
