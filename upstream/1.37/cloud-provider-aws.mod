// The modules that the work tree of k8s.io/cloud-provider-aws holds under staging/src.

require (
	k8s.io/cloud-provider v0.37.0
)
