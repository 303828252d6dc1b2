format: 2
label: carry
revision: 2
toolchain: go1.27.3
timeZones: 2026f
componentStamps: true
stockToolchain: go1.26.8
sources:
  - name: kubernetes
    version: v1.35.12
    date: 2026-12-08T22:10:19Z
    module: k8s.io/kubernetes
    repository: https://github.com/kubernetes/kubernetes
    licence: Apache-2.0
    stamps:
      - k8s.io/component-base/version.gitVersion={version}
      - k8s.io/component-base/version.gitMajor={major}
      - k8s.io/component-base/version.gitMinor={minor}
      - k8s.io/component-base/version.gitCommit={commit}
      - k8s.io/component-base/version.gitTreeState=clean
      - k8s.io/component-base/version.buildDate={date}
      - k8s.io/client-go/pkg/version.gitVersion={version}
      - k8s.io/client-go/pkg/version.gitMajor={major}
      - k8s.io/client-go/pkg/version.gitMinor={minor}
      - k8s.io/client-go/pkg/version.gitCommit={commit}
      - k8s.io/client-go/pkg/version.gitTreeState=clean
      - k8s.io/client-go/pkg/version.buildDate={date}
    components:
      - name: kube-apiserver
        package: ./cmd/kube-apiserver
        role: control-plane
        default: true
        image: {path: /usr/local/bin/kube-apiserver, entrypoint: [/go-runner], bindsLowPorts: true}
      - name: kube-controller-manager
        package: ./cmd/kube-controller-manager
        role: control-plane
        default: true
        image: {path: /usr/local/bin/kube-controller-manager, entrypoint: [/go-runner]}
      - name: kube-scheduler
        package: ./cmd/kube-scheduler
        role: control-plane
        default: true
        image: {path: /usr/local/bin/kube-scheduler, entrypoint: [/go-runner]}
      - name: kubelet
        package: ./cmd/kubelet
        role: binary
        image: {path: /usr/local/bin/kubelet, entrypoint: [/usr/local/bin/kubelet]}
      - name: kube-proxy
        package: ./cmd/kube-proxy
        role: addon
        image: {path: /usr/local/bin/kube-proxy, entrypoint: [/go-runner], needsBase: true}
      - name: kubeadm
        package: ./cmd/kubeadm
        role: binary
        image: {path: /usr/local/bin/kubeadm, entrypoint: [/usr/local/bin/kubeadm]}
      - name: kubectl
        package: ./cmd/kubectl
        role: binary
        image: {path: /usr/local/bin/kubectl, entrypoint: [/usr/local/bin/kubectl]}
  - name: etcd
    version: v3.6.6
    date: 2025-11-12T05:15:50Z
    module: go.etcd.io/etcd/server/v3
    repository: https://github.com/etcd-io/etcd
    licence: Apache-2.0
    stamps:
      - go.etcd.io/etcd/api/v3/version.GitSHA={commit}
    components:
      - name: etcd
        package: .
        role: addon
        image: {path: /usr/local/bin/etcd, command: [/usr/local/bin/etcd]}
  - name: coredns
    version: v1.13.1
    date: 2025-10-08T15:26:37Z
    module: github.com/coredns/coredns
    repository: https://github.com/coredns/coredns
    licence: Apache-2.0
    stamps:
      - github.com/coredns/coredns/coremain.GitCommit={commit}
    components:
      - name: coredns
        package: .
        role: addon
        image: {path: /coredns, entrypoint: [/coredns], user: '65532:65532', bindsLowPorts: true}
