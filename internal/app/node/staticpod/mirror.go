package staticpod

import corev1 "k8s.io/api/core/v1"

// FromMirror finds a component in the copy of a static pod that the kubelet shows in the API. The result has no file.
func FromMirror(pod corev1.Pod, component string) (Manifest, bool) {
	found := containersOf(pod, component)
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; !mirror || len(found) != 1 {
		return Manifest{}, false
	}
	pod.Spec.Volumes = nil // their paths are another machine's
	return Manifest{File: File{Pod: pod}, Component: component, index: found[0]}, true
}
