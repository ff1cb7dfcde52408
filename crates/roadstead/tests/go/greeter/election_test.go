package greeter_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// candidate is a running manager that wants a Lease.
type candidate struct {
	ctrl.Manager
	stop func()
}

func startCandidate(t *testing.T, lease client.ObjectKey) candidate {
	t.Helper()
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Metrics:                       metricsserver.Options{BindAddress: "0"},
		LeaderElection:                true,
		LeaderElectionNamespace:       lease.Namespace,
		LeaderElectionID:              lease.Name,
		LeaderElectionReleaseOnCancel: true,
		// The Lease outlasts the test's patience, so only its release can let another candidate in.
		LeaseDuration: new(2 * patience),
		RetryPeriod:   new(50 * time.Millisecond),
	})
	must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- manager.Start(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		must(t, <-stopped)
	})
	t.Cleanup(stop)
	return candidate{manager, stop}
}

func (c candidate) leads() bool {
	select {
	case <-c.Elected():
		return true
	default:
		return false
	}
}

func TestASecondManagerLeadsOnlyWhenTheFirstHasStopped(t *testing.T) {
	key := client.ObjectKey{Namespace: newNamespace(t), Name: "leader"}
	first := startCandidate(t, key)
	eventually(t, func(context.Context) error { return equal(first.leads(), true) })

	second := startCandidate(t, key)
	lease := &coordinationv1.Lease{}
	renewals := map[string]bool{}
	eventually(t, func(ctx context.Context) error {
		err := admin.Get(ctx, key, lease)
		renewals[lease.ResourceVersion] = true
		return errors.Join(err, equal(len(renewals) > 3, true))
	})
	must(t, equal(second.leads(), false))

	first.stop()
	eventually(t, func(context.Context) error { return equal(second.leads(), true) })
	must(t, admin.Get(t.Context(), key, lease))
	must(t, equal(lease.Spec.LeaseTransitions, new(int32(1))))
}
