// Package forks_test runs controller-runtime in forks, on whichever host envtest starts or finds.
package forks_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"roadstead.dev/tests/greeter"
	v1 "roadstead.dev/tests/greeter/api/v1"
	"roadstead.dev/virtualtest"
)

// patience is how long a test waits for anything. Only a test that fails reaches it.
const patience = time.Minute

var (
	scheme = runtime.NewScheme()
	host   *rest.Config
	env    *virtualtest.Env
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) (err error) {
	ctx := context.Background()
	if err := greeter.AddToScheme(scheme); err != nil {
		return err
	}
	environment := &envtest.Environment{}
	defer func() { err = errors.Join(err, environment.Stop()) }()
	if host, err = environment.Start(); err != nil {
		return err
	}

	if env, err = virtualtest.New(ctx, host, virtualtest.Options{SimulatedNodes: 1}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, env.Close(), nothingIsLeft(ctx)) }()

	crds := envtest.CRDInstallOptions{Paths: []string{"../greeter/config/crd"}, ErrorIfPathMissing: true, MaxTime: patience}
	if _, err := envtest.InstallCRDs(env.Config(), crds); err != nil {
		return err
	}
	base, err := client.New(env.Config(), client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	if err := base.Create(ctx, &v1.Greeting{ObjectMeta: named("fixture"), Spec: v1.GreetingSpec{Whom: "base"}}); err != nil {
		return err
	}
	m.Run()
	return nil
}

func nothingIsLeft(ctx context.Context) error {
	resource := schema.GroupVersionResource{Group: "roadstead.dev", Version: "v1", Resource: "virtualclusters"}
	left, err := dynamic.NewForConfigOrDie(host).Resource(resource).List(ctx, metav1.ListOptions{})
	if err == nil && len(left.Items) > 0 {
		return fmt.Errorf("virtual clusters are left: %v", left.Items)
	}
	return err
}

func TestEachForkHasAnOperatorOfItsOwn(t *testing.T) {
	t.Parallel()
	for _, whom := range []string{"Ada", "Grace", "Edsger", "Barbara"} {
		t.Run(whom, func(t *testing.T) {
			t.Parallel()
			fork := env.Fork(t)
			startOperator(t, fork)
			admin := newClient(t, fork)

			greeting := &v1.Greeting{ObjectMeta: named("same"), Spec: v1.GreetingSpec{Whom: whom}}
			must(t, admin.Create(t.Context(), greeting))
			for name, text := range map[string]string{"fixture": "Hello, base", "same": "Hello, " + whom} {
				configMap := &corev1.ConfigMap{ObjectMeta: named(name)}
				until(t, admin, configMap, func(err error) bool { return err == nil && configMap.Data["text"] == text })
			}

			// The operator lifts its finalizer, and the fork's garbage collector does the rest.
			must(t, admin.Delete(t.Context(), greeting))
			until(t, admin, &corev1.ConfigMap{ObjectMeta: named("same")}, apierrors.IsNotFound)
		})
	}
}

func TestACRDIsDeletedInOneForkOnlyAndNeverReachesTheHost(t *testing.T) {
	t.Parallel()
	fork, sibling := env.Fork(t), env.Fork(t)
	admin := newClient(t, fork)
	must(t, envtest.UninstallCRDs(fork, envtest.CRDInstallOptions{Paths: []string{"../greeter/config/crd"}}))

	fixture := &v1.Greeting{ObjectMeta: named("fixture")}
	until(t, admin, fixture, func(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) })
	for _, other := range []*rest.Config{sibling, env.Config()} {
		must(t, newClient(t, other).Get(t.Context(), client.ObjectKeyFromObject(fixture), fixture))
	}
	if err := newClient(t, host).List(t.Context(), &v1.GreetingList{}); !meta.IsNoMatchError(err) {
		t.Fatalf("got %v from the host, want no such kind", err)
	}
}

func TestADeploymentRollsOutWhateverTheHostRuns(t *testing.T) {
	t.Parallel()
	admin := newClient(t, env.Fork(t))
	labels := map[string]string{"app": "web"}
	deployment := &appsv1.Deployment{ObjectMeta: named("web"), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "app"}}},
		},
	}}
	must(t, admin.Create(t.Context(), deployment))
	until(t, admin, deployment, func(err error) bool { return err == nil && deployment.Status.ReadyReplicas == 1 })
}

// startOperator runs a manager until the test ends. All of them want the same Lease, which each fork has for itself.
func startOperator(t *testing.T, fork *rest.Config) {
	t.Helper()
	manager, err := ctrl.NewManager(fork, ctrl.Options{
		Scheme:                  scheme,
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		Controller:              config.Controller{SkipNameValidation: new(true)},
		LeaderElection:          true,
		LeaderElectionNamespace: "default",
		LeaderElectionID:        greeter.Name,
	})
	must(t, err)
	must(t, greeter.AddController(manager))

	stopped := make(chan error, 1)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
}

func newClient(t *testing.T, cluster *rest.Config) client.Client {
	t.Helper()
	admin, err := client.New(cluster, client.Options{Scheme: scheme})
	must(t, err)
	return admin
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "default", Name: name}
}

// until reads an object again and again, until the outcome is the wanted one.
func until(t *testing.T, reader client.Reader, object client.Object, isWanted func(error) bool) {
	t.Helper()
	var outcome error
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		outcome = reader.Get(t.Context(), client.ObjectKeyFromObject(object), object)
		return isWanted(outcome), nil
	})
	if err != nil {
		t.Fatalf("%v: the last read gave %v and %+v", err, outcome, object)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
