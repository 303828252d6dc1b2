package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

func rule(group, resources, verbs string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs), ResourceNames: names}
}

var (
	agentRules        = []rbacv1.PolicyRule{rule("", "configmaps", "get update", shared.Name), rule("coordination.k8s.io", "leases", "get", shared.Name)}
	agentClusterRules = []rbacv1.PolicyRule{{NonResourceURLs: []string{"/metrics", "/readyz"}, Verbs: []string{"get"}}}

	// systemRules are what an operator needs in kube-system, and clusterRules what they need everywhere.
	// A test holds examples/cluster-rbac.yaml to them.
	systemRules = []rbacv1.PolicyRule{
		rule("", "configmaps", "create"),
		rule("", "configmaps", "get update delete", shared.Name),
		rule("", "pods", "get create delete"),
		rule("", "serviceaccounts", "create delete"),
		rule("coordination.k8s.io", "leases", "get create"),
		rule("coordination.k8s.io", "leases", "update delete", shared.Name),
		rule(rbacv1.GroupName, "roles rolebindings", "get create delete"),
	}
	clusterRules = append([]rbacv1.PolicyRule{
		rule("", "nodes", "get list"),
		rule("", "pods", "list"),
		rule("", "namespaces", "list create delete"),
		rule("", "serviceaccounts", "get"),
		rule("apps", "deployments", "create"),
		rule("discovery.k8s.io", "endpointslices", "list"),
		rule("admissionregistration.k8s.io", "validatingadmissionpolicies validatingadmissionpolicybindings", "get create delete"),
		rule(rbacv1.GroupName, "clusterroles clusterrolebindings", "get create delete"),
	}, agentClusterRules...)
)

// checkPermissions asks for all of them now, so that none turns out to be missing on the way back.
func (r *run) checkPermissions(ctx context.Context) error {
	questions := map[string]authorizationv1.SelfSubjectAccessReviewSpec{}
	for namespace, rules := range map[string][]rbacv1.PolicyRule{shared.Namespace: systemRules, "": clusterRules} {
		for _, rule := range rules {
			for _, verb := range rule.Verbs {
				for _, path := range rule.NonResourceURLs {
					questions[verb+" "+path] = authorizationv1.SelfSubjectAccessReviewSpec{NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: verb, Path: path}}
				}
				for _, resource := range rule.Resources {
					questions[strings.TrimSuffix(verb+" "+resource+" in "+namespace, " in ")] = authorizationv1.SelfSubjectAccessReviewSpec{
						ResourceAttributes: &authorizationv1.ResourceAttributes{
							Namespace: namespace, Verb: verb, Group: rule.APIGroups[0], Resource: resource, Name: strings.Join(rule.ResourceNames, ""),
						}}
				}
			}
		}
	}
	var mu sync.Mutex
	var missing []string
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for text, spec := range questions {
		group.Go(func() error {
			answer, err := r.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
			if err == nil && !answer.Status.Allowed {
				mu.Lock()
				defer mu.Unlock()
				missing = append(missing, text)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("cannot use the cluster at %s: %w\nCheck --kubeconfig and --context. If that is a node's own API server and it is down, name another.", r.config.Host, err)
	}
	if slices.Sort(missing); len(missing) > 0 {
		return fmt.Errorf("you lack these permissions: %s\nexamples/cluster-rbac.yaml grants them.", strings.Join(missing, ", "))
	}
	return nil
}
