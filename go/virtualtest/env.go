package virtualtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const defaultTTL = 10 * time.Minute

// renewalsPerTTL leaves room for a renewal or two to fail.
const renewalsPerTTL = 4

// Options describe the clusters of an [Env]. The zero value gives an empty base with all controllers and no nodes.
type Options struct {
	// Namespace is where the host keeps the clusters. It must exist. The default is "default".
	Namespace string

	// Base names a virtual cluster in Namespace to use in place of a new one, which needs the right to get it.
	// [Env.Close] leaves it. Release, SimulatedNodes and Controllers then apply to the forks, and default to the base's.
	Base string

	// Release is the release of Kubernetes, such as "1.36". The default is the host's.
	Release string

	// SimulatedNodes is the number of nodes on which pods become Ready without running.
	SimulatedNodes int

	// Controllers chooses controllers as --controllers does: "none", "garbagecollector,namespace" or "*,-cronjob".
	// The default is all of them.
	Controllers string

	// TTL is how long the clusters outlast a test binary that is killed. The default is ten minutes. A binary that is
	// stopped in a debugger cannot renew them either, so raise it for that.
	TTL time.Duration
}

// Env is a base cluster and its forks. Its methods may be called concurrently.
type Env struct {
	host     *host
	base     string
	ownsBase bool
	forkSpec spec

	stopRenewing context.CancelFunc
	renewing     sync.WaitGroup

	mutex    sync.Mutex
	forks    map[string]struct{}
	isClosed bool
}

// New makes a base cluster on a host, or finds [Options.Base]. The context limits this call only.
//
// If the server has no virtual clusters, as kube-apiserver has none, the error wraps [ErrUnsupported].
func New(ctx context.Context, hostConfig *rest.Config, options Options) (*Env, error) {
	if options.TTL < 0 {
		return nil, fmt.Errorf("virtualtest: the TTL %v is negative", options.TTL)
	}
	host, err := connect(ctx, hostConfig, cmp.Or(options.Namespace, metav1.NamespaceDefault))
	if err != nil {
		return nil, fmt.Errorf("virtualtest: %w", err)
	}

	wanted := spec{
		Ephemeral:       true,
		EmulatedVersion: options.Release,
		SimulatedNodes:  options.SimulatedNodes,
		Controllers:     options.Controllers,
		TTLSeconds:      int64(math.Ceil(cmp.Or(options.TTL, defaultTTL).Seconds())),
	}
	env := &Env{host: host, ownsBase: options.Base == "", forkSpec: wanted, forks: map[string]struct{}{}}

	var base virtualCluster
	if env.ownsBase {
		if base, err = host.create(ctx, "base-", wanted); err != nil {
			return nil, fmt.Errorf("virtualtest: cannot make the base: %w", err)
		}
	} else if base, err = host.get(ctx, options.Base); err != nil {
		return nil, fmt.Errorf("virtualtest: cannot find the base in the namespace %q: %w", host.namespace, err)
	}
	env.base = base.Name
	env.forkSpec.From.VirtualCluster = base.Name

	// An existing base may expire sooner than the forks, or never.
	shortest := time.Duration(min(wanted.TTLSeconds, cmp.Or(base.Spec.TTLSeconds, wanted.TTLSeconds))) * time.Second
	ctx, env.stopRenewing = context.WithCancel(context.WithoutCancel(ctx))
	env.renewing.Go(func() { env.renew(ctx, shortest/renewalsPerTTL) })
	return env, nil
}

// Config returns a new config for the base, with which to prepare it. A change shows in later forks only.
func (e *Env) Config() *rest.Config {
	return e.host.inside(e.base)
}

// Fork makes a copy of the base as it is now, and returns a config for it with the host's credentials and no rate limit.
// It fails the test if it cannot.
//
// The copy is deleted when the test and its subtests have ended, after any cleanup that is registered later.
func (e *Env) Fork(t testing.TB) *rest.Config {
	t.Helper()
	name, err := e.fork(t.Context(), namePrefix(t.Name()))
	if err != nil {
		t.Fatalf("virtualtest: cannot fork %s/%s: %v", e.host.namespace, e.base, err)
	}
	t.Cleanup(func() {
		if err := e.release(name); err != nil {
			t.Error(err)
		}
	})
	return e.host.inside(name)
}

// Close deletes any forks that remain, and the base unless it is [Options.Base]. It may be called again.
func (e *Env) Close() error {
	e.mutex.Lock()
	e.isClosed = true
	e.mutex.Unlock()
	e.stopRenewing()
	e.renewing.Wait()

	var failures []error
	for _, name := range e.liveForks() {
		failures = append(failures, e.release(name))
	}
	if e.ownsBase {
		failures = append(failures, e.release(e.base))
	}
	return errors.Join(failures...)
}

var errClosed = errors.New("the Env is closed")

func (e *Env) fork(ctx context.Context, prefix string) (string, error) {
	fork, err := e.host.create(ctx, prefix, e.forkSpec)

	// Looking only now also catches a Close that came during the request.
	e.mutex.Lock()
	isClosed := e.isClosed
	if err == nil && !isClosed {
		e.forks[fork.Name] = struct{}{}
	}
	e.mutex.Unlock()

	switch {
	case !isClosed:
		return fork.Name, err
	case err != nil:
		return "", errClosed
	default:
		return "", errors.Join(errClosed, e.release(fork.Name))
	}
}

// release stops renewing a cluster before it deletes it, so that the cluster expires if the request fails.
func (e *Env) release(name string) error {
	e.mutex.Lock()
	delete(e.forks, name)
	e.mutex.Unlock()

	// A test's own context is cancelled before its cleanup runs.
	if err := e.host.delete(context.Background(), name); err != nil {
		return fmt.Errorf("virtualtest: cannot delete %s/%s: %w", e.host.namespace, name, err)
	}
	return nil
}

func (e *Env) liveForks() []string {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.Collect(maps.Keys(e.forks))
}

// renew keeps the clusters from expiring. Otherwise one long test would lose the base for all that follow it.
func (e *Env) renew(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		for _, name := range append(e.liveForks(), e.base) {
			// The next round tries again, and a cluster that is gone fails the test that needs it.
			_ = e.host.use(ctx, name)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
