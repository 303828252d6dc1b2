# The conformance tests that the embedded cluster cannot run. They count as not run.
# A test is named by a part of its name. An entry holds only where its condition does.
format: 1
limits:
  - test: "[sig-node] ImageVolume should succeed with pod and pull policy of Always"
    withStandIns: true
    cause: It reads Alpine's /etc/os-release in upstream's image, and a stand-in is not Alpine.
  - test: "[sig-node] ImageVolume should succeed with pod and pull policy of Always"
    containerdBefore: "2.1"
    cause: Image volumes need containerd 2.1, and this machine has an older one.
