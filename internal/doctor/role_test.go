package doctor

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

func TestExampleRoleIsTheOneThatIsProved(t *testing.T) {
	data, err := os.ReadFile("../../examples/doctor-clusterrole.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var example rbacv1.ClusterRole
	if err := yaml.UnmarshalStrict(data, &example); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(grants(ClusterRole()), grants(&example)); diff != "" {
		t.Errorf("-ClusterRole() +example:\n%s", diff)
	}
}

func grants(role *rbacv1.ClusterRole) (all []string) {
	for _, rule := range role.Rules {
		for _, what := range slices.Concat(rule.Resources, rule.NonResourceURLs) {
			all = append(all, fmt.Sprint(role.Name, rule.Verbs, rule.APIGroups, what, rule.ResourceNames))
		}
	}
	slices.Sort(all)
	return all
}
