# The objects of the benchmark's dump, as a busy cluster has them. Words in capitals are filled in.
Pod:
  apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      checksum/config: 6f1ed002ab5595859014ebf0951522d9c2a1d0e7b1f4c0a8e3d5b7f9a1c3e5d7
      kubectl.kubernetes.io/restartedAt: "2026-02-11T08:15:02Z"
      prometheus.io/port: "9090"
      prometheus.io/scrape: "true"
    creationTimestamp: "2026-02-11T08:15:04Z"
    generateName: APP-7d9c8b6f5d-
    generation: 1
    labels: &labels
      app.kubernetes.io/component: server
      app.kubernetes.io/managed-by: Helm
      app.kubernetes.io/name: APP
      app.kubernetes.io/version: 4.12.0
      pod-template-hash: 7d9c8b6f5d
    name: APP-7d9c8b6f5d-SERIAL
    namespace: NAMESPACE
    ownerReferences:
    - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: APP-7d9c8b6f5d, uid: 0b7f3c52-61d4-4c0e-9a57-3f2a8d1e6c44}
    resourceVersion: "918273645"
    uid: 5e0c1a7d-93b2-4f68-8c31-SERIAL
  spec: &podSpec
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - podAffinityTerm:
            labelSelector: {matchLabels: {app.kubernetes.io/name: APP}}
            topologyKey: kubernetes.io/hostname
          weight: 100
    containers:
    - args: [--config=/etc/app/config.yaml, --log-format=json]
      env:
      - {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
      - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {key: password, name: APP-database}}}
      - {name: DATABASE_HOST, value: postgres.NAMESPACE.svc.cluster.local}
      - {name: LOG_LEVEL, value: info}
      image: registry.example/shop/APP:4.12.0
      imagePullPolicy: IfNotPresent
      livenessProbe: &probe
        {failureThreshold: 3, httpGet: {path: /healthz, port: http, scheme: HTTP}, periodSeconds: 10, successThreshold: 1, timeoutSeconds: 1}
      name: server
      ports:
      - {containerPort: 8080, name: http, protocol: TCP}
      readinessProbe: *probe
      resources: &serverResources
        limits: {cpu: "1", memory: 512Mi}
        requests: {cpu: 200m, memory: 256Mi}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, readOnlyRootFilesystem: true}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts: &mounts
      - {mountPath: /etc/app, name: config, readOnly: true}
      - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access-x7k2p, readOnly: true}
    - image: registry.example/platform/exporter:1.8.2
      imagePullPolicy: IfNotPresent
      name: exporter
      resources: &exporterResources
        limits: {memory: 64Mi}
        requests: {cpu: 10m, memory: 32Mi}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts: *mounts
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: NODE
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {fsGroup: 1000, runAsNonRoot: true}
    serviceAccount: APP
    serviceAccountName: APP
    terminationGracePeriodSeconds: 30
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
    volumes:
    - {configMap: {defaultMode: 420, name: APP}, name: config}
    - name: kube-api-access-x7k2p
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken: {expirationSeconds: 3607, path: token}
        - configMap: {items: [{key: ca.crt, path: ca.crt}], name: kube-root-ca.crt}
        - downwardAPI: {items: [{fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}, path: namespace}]}
  status:
    conditions:
    - &condition {lastProbeTime: null, lastTransitionTime: "2026-02-11T08:15:09Z", status: "True", type: PodReadyToStartContainers}
    - {<<: *condition, type: Initialized}
    - {<<: *condition, type: Ready}
    - {<<: *condition, type: ContainersReady}
    - {<<: *condition, type: PodScheduled}
    containerStatuses:
    - &running
      allocatedResources: {cpu: 200m, memory: 256Mi}
      containerID: containerd://9c1185a5c5e9fc54612808977ee8f548b2258d31a7f3e0c4d6b8a0f2e4c6d8b0
      image: registry.example/shop/APP:4.12.0
      imageID: registry.example/shop/APP@sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae
      lastState: {}
      name: server
      ready: true
      resources: *serverResources
      restartCount: 0
      started: true
      state: {running: {startedAt: "2026-02-11T08:15:08Z"}}
      volumeMounts: *mounts
    - {<<: *running, name: exporter, allocatedResources: {cpu: 10m, memory: 32Mi}, resources: *exporterResources}
    hostIP: 10.20.30.40
    hostIPs: [{ip: 10.20.30.40}]
    phase: Running
    podIP: 10.128.17.201
    podIPs: [{ip: 10.128.17.201}]
    qosClass: Burstable
    startTime: "2026-02-11T08:15:04Z"
Node:
  apiVersion: v1
  kind: Node
  metadata:
    annotations: {node.alpha.kubernetes.io/ttl: "300", volumes.kubernetes.io/controller-managed-attach-detach: "true"}
    creationTimestamp: "2026-02-01T00:00:00Z"
    labels: {kubernetes.io/arch: amd64, kubernetes.io/hostname: NODE, kubernetes.io/os: linux, topology.kubernetes.io/zone: a}
    name: NODE
  spec: {podCIDR: 10.128.17.0/24, providerID: "example://a/NODE"}
  status:
    allocatable: &room {cpu: 15890m, ephemeral-storage: "95491281146", memory: 63462868Ki, pods: "110"}
    capacity: *room
    conditions:
    - &pressure {lastHeartbeatTime: "2026-03-01T11:58:00Z", message: kubelet has enough, reason: KubeletHasEnough, status: "False", type: MemoryPressure}
    - {<<: *pressure, type: DiskPressure}
    - {<<: *pressure, type: PIDPressure}
    - {<<: *pressure, type: Ready, status: "True"}
    images: [&i {names: ["registry.example/shop/server@sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae",
      "registry.example/shop/server:4.12.0"], sizeBytes: 181273645},
      *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i, *i]
Deployment:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {labels: *labels, name: APP, namespace: NAMESPACE}
  spec: &workload
    replicas: 30
    selector: &selector {matchLabels: {app.kubernetes.io/component: server, app.kubernetes.io/name: APP}}
    template: {metadata: {labels: *labels}, spec: *podSpec}
ReplicaSet:
  apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    labels: *labels
    name: APP-7d9c8b6f5d
    namespace: NAMESPACE
    ownerReferences: [{apiVersion: apps/v1, controller: true, kind: Deployment, name: APP}]
  spec: *workload
Budget:
  apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: APP, namespace: NAMESPACE}
  spec: {maxUnavailable: 1, selector: *selector}
  status: {currentHealthy: 30, desiredHealthy: 29, disruptionsAllowed: 1, expectedPods: 30}
Quota:
  apiVersion: v1
  kind: ResourceQuota
  metadata: {name: APP, namespace: NAMESPACE}
  spec: {hard: &hard {limits.memory: 1Ti, pods: "500", requests.cpu: "500"}}
  status: {hard: *hard, used: {limits.memory: 17280Mi, pods: "30", requests.cpu: 6300m}}
