# An object, and changes to it. A pair is a change to the old object, and then the change that the upgrade makes.
# Which of them are refused is not written here: the API server says.
---
object:
  apiVersion: apps/v1
  kind: Deployment
  spec:
    selector: {matchLabels: {a: a}}
    template: {metadata: {labels: {a: a, b: b}}, spec: {containers: [{name: a, image: 'a:1'}]}}
changes:
  - {spec/selector/matchLabels/b: b}
  - {spec/selector/matchExpressions: [{key: b, operator: Exists}]}
  - {spec/selector/matchExpressions: []}
  - {spec/template/metadata/labels/c: c}
  - {spec/template/spec/containers/0/image: 'a:2'}
  - {spec/minReadySeconds: 5}
  - {spec/strategy: {rollingUpdate: {maxSurge: 2}}}
---
object:
  apiVersion: apps/v1
  kind: DaemonSet
  spec:
    selector: {matchLabels: {a: a}}
    template: {metadata: {labels: {a: a, b: b}}, spec: {containers: [{name: a, image: 'a:1'}]}}
changes:
  - {spec/selector/matchLabels/b: b}
  - {spec/selector/matchExpressions: [{key: b, operator: Exists}]}
  - {spec/selector/matchExpressions: []}
  - {spec/template/metadata/labels/c: c}
  - {spec/template/spec/containers/0/image: 'a:2'}
  - {spec/minReadySeconds: 5}
---
object:
  apiVersion: apps/v1
  kind: ReplicaSet
  spec:
    selector: {matchLabels: {a: a}}
    template: {metadata: {labels: {a: a, b: b}}, spec: {containers: [{name: a, image: 'a:1'}]}}
changes:
  - {spec/selector/matchLabels/b: b}
  - {spec/selector/matchExpressions: [{key: b, operator: Exists}]}
  - {spec/selector/matchExpressions: []}
  - {spec/template/metadata/labels/c: c}
  - {spec/template/spec/containers/0/image: 'a:2'}
  - {spec/minReadySeconds: 5}
---
object:
  apiVersion: apps/v1
  kind: StatefulSet
  spec:
    selector: {matchLabels: {a: a}}
    template: {metadata: {labels: {a: a, b: b}}, spec: {containers: [{name: a, image: 'a:1'}]}}
    serviceName: a
    volumeClaimTemplates:
      - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
changes:
  - {spec/selector/matchLabels/b: b}
  - {spec/selector/matchExpressions: [{key: b, operator: Exists}]}
  - {spec/selector/matchExpressions: []}
  - {spec/template/metadata/labels/c: c}
  - {spec/template/spec/containers/0/image: 'a:2'}
  - {spec/minReadySeconds: 5}
  - {spec/replicas: 3}
  - {spec/revisionHistoryLimit: 3}
  - {spec/persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}
  - {spec/serviceName: b}
  - {spec/podManagementPolicy: Parallel}
  - {spec/podManagementPolicy: OrderedReady}
  - [{spec/podManagementPolicy: OrderedReady}, {spec/podManagementPolicy: null}]
  - {spec/volumeClaimTemplates/0/spec/resources/requests/storage: 2Gi}
  - {spec/volumeClaimTemplates/0/spec/resources/requests/storage: 1024Mi}
  - {spec/volumeClaimTemplates/0/metadata/labels: {chart: a-2}}
  - {spec/volumeClaimTemplates/0/metadata/annotations: {}}
  - {spec/volumeClaimTemplates/0/spec/volumeMode: Filesystem}
  - {spec/volumeClaimTemplates/0/spec/storageClassName: ''}
  - {spec/volumeClaimTemplates/0/apiVersion: v1, spec/volumeClaimTemplates/0/kind: PersistentVolumeClaim}
---
object: {apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {a: a}}
changes: [{revision: 2}, {data/a: b}]
---
object:
  apiVersion: batch/v1
  kind: Job
  spec:
    template:
      spec:
        restartPolicy: Never
        volumes: [{name: a, secret: {secretName: a}}]
        containers:
          - name: a
            image: 'a:1'
            env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: B}]
            ports: [{containerPort: 80}]
            resources: {limits: {cpu: 100m}}
            volumeMounts: [{name: a, mountPath: /a}]
            livenessProbe: {httpGet: {port: 80}}
changes:
  - {spec/template/spec/containers/0/image: 'a:2'}
  - {spec/template/metadata/labels: {chart: a-2}}
  - {spec/template/spec/nodeSelector: {a: a}}
  - {spec/template/spec/nodeSelector: {}, spec/template/spec/tolerations: [], spec/template/spec/securityContext: {}}
  - {spec/template/spec/affinity: {}}
  - {spec/template/spec/containers/0/securityContext: {}}
  - {spec/template/spec/automountServiceAccountToken: false}
  - {spec/template/spec/hostNetwork: false, spec/template/spec/priorityClassName: ''}
  - {spec/template/spec/dnsPolicy: ClusterFirst, spec/template/spec/terminationGracePeriodSeconds: 30}
  - {spec/template/spec/containers/0/imagePullPolicy: IfNotPresent}
  - {spec/template/spec/containers/0/imagePullPolicy: Always}
  - [{spec/template/spec/containers/0/image: a}, {spec/template/spec/containers/0/imagePullPolicy: Always}]
  - {spec/template/spec/containers/0/ports/0/protocol: TCP}
  - {spec/template/spec/containers/0/env/0/valueFrom/fieldRef/apiVersion: v1}
  - {spec/template/spec/containers/0/env/1/value: ''}
  - {spec/template/spec/containers/0/resources/limits/cpu: 0.1}
  - {spec/template/spec/containers/0/resources/limits/cpu: 200m}
  - {spec/template/spec/containers/0/volumeMounts/0/readOnly: false}
  - {spec/template/spec/containers/0/livenessProbe: {httpGet: {port: 80, path: /, scheme: HTTP}, periodSeconds: 10}}
  - {spec/template/spec/containers/0/livenessProbe/periodSeconds: 5}
  - {spec/template/spec/volumes/0/secret/defaultMode: 420}
  - {spec/template/spec/volumes/0/secret/defaultMode: 256}
  - [{spec/template/spec/serviceAccount: a}, {spec/template/spec/serviceAccountName: a}]
  - {spec/completions: 1}
  - {spec/completions: 2}
  - {spec/parallelism: 2}
  - {spec/backoffLimit: 1, spec/activeDeadlineSeconds: 9, spec/ttlSecondsAfterFinished: 9}
  - {spec/completionMode: NonIndexed}
  - {spec/completionMode: Indexed, spec/completions: 1}
  - {spec/managedBy: example.com/a}
  - {spec/podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [1]}}]}}
  - [{spec/completionMode: Indexed, spec/completions: 2}, {spec/completions: 3, spec/parallelism: 3}]
  - [{spec/completionMode: Indexed, spec/completions: 2}, {spec/completions: 3}]
  - [{spec/completionMode: Indexed, spec/completions: 2}, {spec/backoffLimitPerIndex: 1}]
  - [{spec/completionMode: Indexed, spec/completions: 2}, {spec/successPolicy: {rules: [{succeededCount: 1}]}}]
  - [{spec/suspend: true}, {spec/template/spec/nodeSelector: {a: a}}]
  - [{spec/suspend: true}, {spec/template/spec/containers/0/image: 'a:2'}]
---
object:
  apiVersion: batch/v1
  kind: CronJob
  spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}
changes: [{spec/schedule: '@hourly'}, {spec/jobTemplate/spec/template/spec/containers/0/image: b}]
---
object: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: 'a:1'}]}}
changes:
  - {spec/containers/0/image: 'a:2'}
  - {spec/containers/0/image: 'a:latest'}
  - {spec/containers/0/args: [a]}
  - {spec/restartPolicy: Always, spec/enableServiceLinks: true}
  - {spec/restartPolicy: Never}
  - {spec/activeDeadlineSeconds: 9}
  - [{spec/activeDeadlineSeconds: 9}, {spec/activeDeadlineSeconds: 99}]
  - {spec/schedulingGates: [{name: a}]}
  - {spec/tolerations: [{key: a, operator: Exists}]}
  - [{spec/tolerations: [{key: a, operator: Exists}]}, {spec/tolerations: [{key: b, operator: Exists}]}]
---
object: {apiVersion: v1, kind: ReplicationController, spec: {selector: {a: a}, template: {metadata: {labels: {a: a, b: b}}, spec: {containers: [{name: a, image: 'a:1'}]}}}}
changes: [{spec/selector/b: b}]
---
object: {apiVersion: v1, kind: PodTemplate, template: {metadata: {labels: {a: a, b: b}}, spec: {containers: [{name: a, image: 'a:1'}]}}}
changes: [{template/spec/containers/0/args: [a]}]
---
object: {apiVersion: v1, kind: Service, spec: {selector: {a: a}, ports: [{port: 80}]}}
changes:
  - {spec/selector/b: b, spec/ports/0/targetPort: 81}
  - {spec/clusterIP: None}
  - {spec/clusterIP: ''}
  - {spec/type: NodePort}
  - [{spec/clusterIP: None}, {spec/clusterIP: null}]
  - [{spec/clusterIP: None}, {spec/clusterIP: null, spec/type: NodePort}]
  - [{spec/clusterIP: 127.0.100.$MAJOR}, {spec/clusterIP: 127.0.100.1$MAJOR}]
  - [{spec/type: ExternalName, spec/externalName: example.com}, {spec/type: ClusterIP, spec/externalName: null, spec/clusterIP: None}]
  - {spec/type: LoadBalancer, spec/loadBalancerClass: example.com/a}
  - [{spec/type: LoadBalancer}, {spec/loadBalancerClass: example.com/a}]
  - [{spec/type: LoadBalancer, spec/externalTrafficPolicy: Local}, {spec/healthCheckNodePort: 3000$MAJOR}]
  - {spec/ipFamilies: [IPv4]}
---
object: {apiVersion: v1, kind: Secret, data: {a: YQ==}}
changes:
  - {data/a: Yg==}
  - {type: Opaque}
  - {type: example.com/a}
  - {immutable: true, data/a: Yg==}
  - [{immutable: true}, {data/a: Yg==}]
  - [{immutable: true}, {immutable: false}]
  - [{immutable: true}, {stringData: {a: a}}]
  - [{immutable: true}, {metadata/labels: {a: a}}]
---
object: {apiVersion: v1, kind: ConfigMap, data: {a: a}}
changes:
  - {data/a: b}
  - [{immutable: true}, {data/b: ''}]
  - [{immutable: true}, {binaryData: {b: YQ==}}]
  - [{immutable: true}, {immutable: null}]
  - [{immutable: false}, {data/a: b}]
---
object:
  apiVersion: v1
  kind: PersistentVolumeClaim
  spec: {storageClassName: a, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
changes:
  - {spec/accessModes: [ReadWriteMany]}
  - {spec/storageClassName: b}
  - {spec/storageClassName: null}
  - {spec/volumeMode: Filesystem}
  - {spec/volumeMode: Block}
  - {spec/selector: {matchLabels: {a: a}}}
  - {spec/dataSource: {kind: PersistentVolumeClaim, name: a}}
  - {spec/resources/requests/storage: 500Mi}
  - {spec/resources/requests/storage: 1024Mi}
  - {spec/volumeName: a}
  - [{spec/volumeName: a}, {spec/volumeName: b}]
  - [{spec/storageClassName: null}, {spec/storageClassName: a}]
---
object:
  apiVersion: v1
  kind: PersistentVolume
  spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], nfs: {server: example.com, path: /a}}
changes:
  - {spec/capacity/storage: 2Gi, spec/accessModes: [ReadWriteMany], spec/storageClassName: a}
  - {spec/persistentVolumeReclaimPolicy: Delete, spec/mountOptions: [hard]}
  - {spec/nfs/path: /b}
  - {spec/nfs/readOnly: false}
  - {spec/volumeMode: Block}
  - {spec/nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}
  - - {spec/nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}
    - {spec/nodeAffinity/required/nodeSelectorTerms/0/matchExpressions/0/key: b}
---
object: {apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: '999'}, scopes: [BestEffort, Terminating]}}
changes: [{spec/hard/pods: '998'}, {spec/scopes: [BestEffort]}, {spec/scopes: [Terminating, BestEffort]}]
---
object: {apiVersion: v1, kind: LimitRange, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 9Gi}}]}}
changes: [{spec/limits/0/max/storage: 8Gi}]
---
object: {apiVersion: v1, kind: ServiceAccount}
changes: [{automountServiceAccountToken: false}]
---
object: {apiVersion: v1, kind: Namespace}
changes: [{metadata/labels: {a: a}}]
---
object: {apiVersion: v1, kind: Endpoints}
changes: [{subsets: [{addresses: [{ip: 192.0.2.1}]}]}]
---
object: {apiVersion: v1, kind: Node, spec: {}}
changes:
  - {spec/providerID: a, spec/podCIDR: 192.0.2.0/24}
  - [{spec/providerID: a}, {spec/providerID: b}]
  - [{spec/podCIDR: 192.0.2.0/24}, {spec/podCIDR: 192.0.2.0/25}]
---
object: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: Role, name: a}}
changes:
  - {roleRef/name: b}
  - {roleRef/kind: ClusterRole}
  - {roleRef/apiGroup: rbac.authorization.k8s.io}
  - {subjects: [{kind: User, name: a}]}
---
object: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: a}}
changes: [{roleRef/name: b}, {subjects: [{kind: User, name: a}]}]
---
object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
changes: [{rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}]
---
object: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
changes: [{rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}]
---
object: {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/a}
changes:
  - {provisioner: example.com/b}
  - {parameters: {a: a}}
  - {reclaimPolicy: Retain}
  - {reclaimPolicy: Delete, volumeBindingMode: Immediate}
  - {volumeBindingMode: WaitForFirstConsumer}
  - {allowVolumeExpansion: true, mountOptions: [hard]}
---
object: {apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {}}
changes:
  - {spec/attachRequired: false}
  - {spec/attachRequired: true, spec/volumeLifecycleModes: [Persistent]}
  - {spec/volumeLifecycleModes: [Ephemeral]}
  - {spec/podInfoOnMount: true, spec/fsGroupPolicy: File, spec/storageCapacity: true}
---
object: {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, storageClassName: a}
changes: [{storageClassName: b}, {nodeTopology: {matchLabels: {a: a}}}, {capacity: 1Gi}]
---
object: {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, driverName: a, parameters: {a: a}}
changes: [{driverName: b}, {parameters/a: b}, {metadata/labels: {a: a}}]
---
object: {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}}
changes: [{spec/nodeName: b}]
---
object: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1}
changes: [{value: 2}, {preemptionPolicy: Never}, {preemptionPolicy: PreemptLowerPriority}, {description: a}]
---
object: {apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: a}
changes: [{handler: b}, {scheduling: {nodeSelector: {a: a}}}]
---
object: {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/a}}
changes: [{spec/controller: example.com/b}, {spec/parameters: {kind: A, name: a}}]
---
object: {apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}
changes: [{spec/ingressClassName: a}]
---
object: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}}}
changes: [{spec/podSelector: {matchLabels: {a: a}}}]
---
object: {apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: 192.0.2.$MAJOR}, spec: {parentRef: {resource: pods, name: a}}}
changes: [{spec/parentRef/name: b}]
---
object: {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, spec: {cidrs: [127.0.100.0/25]}}
changes: [{spec/cidrs: [127.0.100.0/26]}]
---
object: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, endpoints: []}
changes: [{addressType: IPv6}, {ports: [{port: 80}]}]
---
object: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 1, selector: {matchLabels: {a: a}}}}
changes: [{spec/selector/matchLabels/b: b}]
---
object: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
changes: [{spec/scaleTargetRef/name: b}]
---
object: {apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: a}}
changes: [{spec/holderIdentity: b}]
---
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: a}}}]
changes: [{webhooks/0/clientConfig/service/name: b}]
---
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: a}}}]
changes: [{webhooks/0/name: b.example.com}]
---
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  spec:
    matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [a]}]}
    validations: [{expression: 'true'}]
changes: [{spec/validations/0/expression: '1 == 1'}]
---
object: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, spec: {policyName: a, validationActions: [Warn]}}
changes: [{spec/policyName: b}]
---
object: {apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v$MAJOR.example.com}, spec: {group: example.com, version: v$MAJOR, groupPriorityMinimum: 1, versionPriority: 1}}
changes: [{spec/versionPriority: 2}]
---
object: {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, spec: {priorityLevelConfiguration: {name: a}}}
changes: [{spec/priorityLevelConfiguration/name: b}]
---
object: {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, spec: {type: Limited, limited: {nominalConcurrencyShares: 1, limitResponse: {type: Reject}}}}
changes: [{spec/limited/nominalConcurrencyShares: 2}]
---
object: {apiVersion: resource.k8s.io/v1, kind: DeviceClass, spec: {}}
changes: [{spec/selectors: [{cel: {expression: 'true'}}]}]
---
object: {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}}
changes: [{spec/devices/requests/0/exactly/count: 2}, {spec/devices/requests/0/exactly/count: 1}]
---
object: {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}}}
changes: [{spec/spec/devices/requests/0/name: b}]
---
object: {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, spec: {driver: a, nodeName: a, pool: {name: a, generation: 1, resourceSliceCount: 1}}}
changes: [{spec/driver: b}, {spec/nodeName: b}, {spec/pool/name: b}, {spec/pool/generation: 2}]
