package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

const (
	leaseSeconds  = 20
	renewInterval = time.Second
)

var errTakenOver = errors.New("this command no longer controls the rollout: another operator has taken it over, or its Lease or ConfigMap was deleted")

// acquireLease returns a context that ends if another operator takes the Lease. A Lease is free once it has been seen
// not to be renewed for its duration: two workstations' clocks need not agree.
func (r *run) acquireLease(ctx context.Context) (held context.Context, release func(), err error) {
	leases := r.client.CoordinationV1().Leases(shared.Namespace)
	var first *coordinationv1.Lease
	for since, mine := time.Now(), false; !mine; {
		var busy error
		err := r.retry(ctx, func() error {
			now := metav1.NowMicro()
			spec := coordinationv1.LeaseSpec{HolderIdentity: &r.identity, LeaseDurationSeconds: ptr.To[int32](leaseSeconds), AcquireTime: &now, RenewTime: &now}
			lease, err := leases.Get(ctx, shared.Name, metav1.GetOptions{})
			switch {
			case apierrors.IsNotFound(err):
				_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: shared.Meta(shared.Name), Spec: spec}, metav1.CreateOptions{})
				mine = err == nil
			case err != nil:
			case holderOf(lease) == r.identity: // the answer to an earlier try was lost
				mine = true
			case first == nil:
				first, since = lease, time.Now()
				r.progress.Stage("waiting to see whether %s is still running its command", holderOf(lease))
			case lease.ResourceVersion != first.ResourceVersion:
				busy = fmt.Errorf("%s holds the Lease %s/%s, since %s\nWait for that command to end. To see how far it is: %s",
					holderOf(lease), shared.Namespace, shared.Name, ptr.Deref(lease.Spec.AcquireTime, now).UTC().Format(time.RFC3339), r.Hints.plain("status"))
			case time.Since(since) > time.Duration(min(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0), leaseSeconds))*time.Second:
				lease.Spec = spec
				_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
				mine = err == nil
			}
			if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
				return nil
			}
			return err
		})
		if err = errors.Join(err, busy); err == nil && !mine {
			err = shared.Sleep(ctx, pollInterval)
		}
		if err != nil {
			return nil, nil, err
		}
	}

	held, cancel := context.WithCancelCause(ctx)
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		for shared.Sleep(held, renewInterval) == nil {
			lease, err := leases.Get(ctx, shared.Name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) || err == nil && holderOf(lease) != r.identity {
				cancel(errTakenOver)
			} else if err == nil {
				lease.Spec.RenewTime = ptr.To(metav1.NowMicro())
				_, _ = leases.Update(ctx, lease, metav1.UpdateOptions{}) // the next may get through
			}
		}
	}()
	return held, func() {
		cancel(nil)
		<-renewing
		brief, stop := context.WithTimeout(context.WithoutCancel(ctx), shared.RequestTimeout)
		defer stop()
		_ = r.retry(brief, func() error { // or else it runs out
			lease, err := leases.Get(brief, shared.Name, metav1.GetOptions{})
			if err != nil || holderOf(lease) != r.identity {
				return err
			}
			return leases.Delete(brief, shared.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &lease.ResourceVersion}})
		})
	}, nil
}

func holderOf(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
