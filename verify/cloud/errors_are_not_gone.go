package cloud

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/verify/fakecloud"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

var errorsAreNotGone = trial{
	name: "errors-are-not-gone", kind: scenario.Guard, run: failLookups,
	claim: "A 401, 403, 429 or 5xx is never read as not found (stock has no such fault)",
}

func failLookups(ctx context.Context, c *cluster) (none scenario.Result, err error) {
	statuses := []int{401, 403, 429, 500, 503}
	statusFor := map[string]int{}
	var served []*corev1.Service
	for _, status := range statuses {
		service, err := c.serve(ctx, loadBalancer(fmt.Sprintf("status-%d", status)))
		if err != nil {
			return none, err
		}
		statusFor[c.balancer(service).ID] = status
		served = append(served, service)
	}
	resources := len(c.cloud.Resources())
	c.cloud.Intercept(func(call fakecloud.Call) fakecloud.Fault { return fakecloud.Fault{Status: statusFor[call.ID]} })

	// A 404 would end the cleanup in the first step, and clear the annotation in the second.
	misread := map[string]bool{}
	for _, change := range []string{toClusterIP, toLoadBalancer} {
		for _, service := range served {
			if err := errors.Join(c.patch(ctx, service.Name, change), c.catchUp(ctx)); err != nil {
				return none, err
			}
			now, err := c.get(ctx, service.Name)
			if err != nil {
				return none, err
			}
			if !hasFinalizer(now) || now.Annotations[openStackIDAnnotation] != service.Annotations[openStackIDAnnotation] {
				misread[service.Name] = true
			}
		}
	}
	untouched := len(c.cloud.Resources()) == resources && c.cloud.Faults() >= 2*len(statuses)
	return judge(len(misread) == 0 && untouched, "%d of %d statuses misread", len(misread), len(statuses)), nil
}
