package swap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubecarry/kubecarry/internal/app/node/cri"
)

// Role is a component's part in its leader election. It is empty for one that holds none.
type Role string

const (
	// Leader is the one copy that works.
	Leader Role = "leader"
	// Standby waits while another node leads.
	Standby Role = "standby"
	// NoLeader is a component that waits while no other node leads.
	NoLeader Role = "none"
	// UnknownRole is one whose log does not show that it leads, and whose lease cannot be read.
	UnknownRole Role = "unknown"
)

// leaseInterval spaces the reads of a lease, which its holder renews every two seconds.
const leaseInterval = 500 * time.Millisecond

// election is what is known of one container's part in its leader election.
type election struct {
	settings
	role    Role
	holder  string // the host name of the leader
	problem error  // nil if it leads, stands by, or holds no election

	container string
	first     time.Time // when it was first looked at
	read      time.Time // when the lease was last read
	last      coordinationv1.LeaseSpec
}

// update looks at a healthy container again. It reads the log first, which needs no API server.
func (e *election) update(ctx context.Context, n Node, runtime *cri.Runtime, seen observation) {
	if e.container != seen.current.ID {
		*e = election{settings: settingsOf(seen.manifest), container: seen.current.ID, first: time.Now()}
	}
	if !e.elects || e.role == Leader { // a leader that loses its lease exits
		return
	}
	host, _ := os.Hostname() // with none, only the log can tell
	lines, _ := runtime.Log(ctx, e.container)
	if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "uccessfully acquired lease") }) {
		e.role, e.holder, e.problem = Leader, host, nil
		return
	}
	if time.Since(e.read) < leaseInterval {
		return
	}
	e.read = time.Now()
	switch err := e.readLease(ctx, host, seen.current.Created, n.AllowStandby); {
	case err == nil, e.role == Standby:
	case n.AllowStandby && time.Since(e.first) > e.duration*3/2:
		e.role, e.problem = UnknownRole, nil
	default:
		e.role, e.problem = UnknownRole, fmt.Errorf("its log does not show that it is the leader, and the lease cannot be read: %s\n"+
			"Check that the API server is up, and that the component's kubeconfig works.", printable(err.Error()))
	}
}

// readLease takes another node for the leader only when it has seen it renew the lease. That needs no common clock,
// and a lease that nobody renews can be valid for a long time.
func (e *election) readLease(ctx context.Context, host string, created time.Time, severalNodes bool) error {
	client, err := e.client()
	if err != nil {
		return err
	}
	lease, err := client.CoordinationV1().Leases(e.namespace).Get(ctx, e.lease, metav1.GetOptions{})
	if err != nil {
		return err
	}
	now, before := lease.Spec, e.last
	e.last = now
	holder := holderOf(now)
	switch {
	case strings.EqualFold(holder, host) && now.AcquireTime != nil && now.AcquireTime.After(created):
		e.role, e.holder, e.problem = Leader, holder, nil
	case holder != "" && !strings.EqualFold(holder, host) && holder == holderOf(before) && !now.RenewTime.Equal(before.RenewTime):
		if !severalNodes && e.role != Standby {
			if severalNodes, err = hasSeveralNodes(ctx, client); err != nil {
				return err
			}
			if !severalNodes {
				e.role, e.holder, e.problem = NoLeader, holder, fmt.Errorf("%s holds it, though the cluster has one control-plane node\n"+
					"Stop the component that runs there or, if that is a control-plane node too, label it node-role.kubernetes.io/control-plane.", holder)
				return nil
			}
		}
		e.role, e.holder, e.problem = Standby, holder, nil
	case e.holder == "":
		e.role, e.problem = NoLeader, errors.New("no other node is the leader either, so nothing is doing its work")
	}
	return nil
}

// holderOf gives the host of an identity, which is HOST_UUID.
func holderOf(lease coordinationv1.LeaseSpec) string {
	if lease.HolderIdentity == nil {
		return ""
	}
	identity := printable(*lease.HolderIdentity)
	return cmp.Or(identity[:max(0, strings.LastIndex(identity, "_"))], identity)
}

// hasSeveralNodes counts the control-plane nodes, or all nodes where none has the label.
func hasSeveralNodes(ctx context.Context, client kubernetes.Interface) (bool, error) {
	for _, selector := range []string{"node-role.kubernetes.io/control-plane", ""} {
		nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: 2})
		if err != nil || len(nodes.Items) > 0 {
			return err == nil && (len(nodes.Items) > 1 || nodes.Continue != ""), err
		}
	}
	return true, nil // its kubelets do not register
}
