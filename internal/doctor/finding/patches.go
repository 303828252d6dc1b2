package finding

// The patches that remedies name. A test holds each to a file in patches/.
const (
	AntiAffinityPatch     = "anti-affinity-namespace"
	QuotaRefusalPatch     = "quota-refusal"
	QuotaRetryPatch       = "quota-retry"
	QuotaChargesPatch     = "quota-charges"
	QuotaTerminatingPatch = "quota-terminating"
	QuotaStartPatch       = "quota-startup"
	CleanupBackoffPatch   = "cleanup-backoff"
	DeletedServicePatch   = "terminating-service"
	DroppedFinalizerPatch = "dropped-finalizer"
	ForeignServicePatch   = "foreign-service"
	StaleIDPatch          = "stale-balancer-id"
)
