package doctor

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

// ClusterRole is what Live needs. A test holds examples/doctor-clusterrole.yaml to it.
func ClusterRole() *rbacv1.ClusterRole {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "kubecarry-doctor"}}
	for _, r := range slices.Concat([]cluster.Resource{cluster.ConfigMaps}, cluster.Resources, cluster.Optional) {
		plural, group, _ := strings.Cut(string(r), ".")
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{plural}, Verbs: []string{"list"}})
	}
	role.Rules = append(role.Rules, rbacv1.PolicyRule{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}})
	return role
}
