package rollout

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

func TestTheExampleGrantsWhatIsChecked(t *testing.T) {
	text, err := os.ReadFile("../../../examples/cluster-rbac.yaml")
	first, second, _ := strings.Cut(string(text), "\n---\n")
	var everywhere rbacv1.ClusterRole
	var inSystem rbacv1.Role
	if err := errors.Join(err, yaml.UnmarshalStrict([]byte(first), &everywhere), yaml.UnmarshalStrict([]byte(second), &inSystem)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(clusterRules, everywhere.Rules) + cmp.Diff(systemRules, inSystem.Rules); diff != "" {
		t.Error(diff)
	}
}
