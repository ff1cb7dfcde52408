package virtualtest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"

	"roadstead.dev/virtualtest"
)

func TestParallelForksSeeTheBaseAndTheirOwnWritesOnly(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	env := newEnv(t, host, virtualtest.Options{Namespace: namespace})
	write(t, env.Config(), "fixture")

	t.Run("forks", func(t *testing.T) {
		for i := range 20 {
			own := fmt.Sprint("own-", i)
			t.Run(own, func(t *testing.T) {
				t.Parallel()
				fork := env.Fork(t)
				write(t, fork, own)
				write(t, fork, "same")
				must(t, core(fork).Secrets("default").Delete(t.Context(), "fixture", metav1.DeleteOptions{}))
				holds(t, fork, own, "same")
			})
		}
	})

	holds(t, env.Config(), "fixture")
	holds(t, host)
	must(t, equal(clustersIn(t, namespace), []string{nameOf(env.Config())}))
}

func TestAChangeOfTheBaseShowsInLaterForksOnly(t *testing.T) {
	t.Parallel()
	env := newEnv(t, host, virtualtest.Options{})
	earlier := env.Fork(t)
	write(t, env.Config(), "late")
	holds(t, earlier)
	holds(t, env.Fork(t), "late")
}

func TestAForkOutlastsItsTestsOwnCleanupAndNoMore(t *testing.T) {
	t.Parallel()
	env := newEnv(t, host, virtualtest.Options{})
	var fork *rest.Config
	list := func() error {
		_, err := core(fork).Namespaces().List(context.Background(), metav1.ListOptions{})
		return err
	}
	t.Run("Ünusual name/"+strings.Repeat("long_", 60), func(t *testing.T) {
		fork = env.Fork(t)
		t.Cleanup(func() { must(t, list()) })
	})
	must(t, equal(apierrors.ReasonForError(list()), metav1.StatusReasonNotFound))
	mentions(t, nameOf(fork), "testaforkoutlasts")
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestDiscoveryAndInformersWorkOverProtobuf(t *testing.T) {
	t.Parallel()
	config := rest.CopyConfig(host)
	config.ContentType = runtime.ContentTypeProtobuf
	env := newEnv(t, config, virtualtest.Options{})
	write(t, env.Config(), "fixture")
	fork, sibling := env.Fork(t), env.Fork(t)

	resources, err := discovery.NewDiscoveryClientForConfigOrDie(fork).ServerPreferredResources()
	must(t, err)
	mentions(t, resources, "deployments")

	fork.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil && !strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
				t.Errorf("%s is answered in %s", request.URL, response.Header.Get("Content-Type"))
			}
			return response, err
		})
	})
	source := cache.NewListWatchFromClient(core(fork).RESTClient(), "secrets", "default", fields.Everything())
	informer := cache.NewSharedInformer(source, &corev1.Secret{}, 0)
	go informer.RunWithContext(t.Context())
	eventually(t, func() error { return equal(informer.GetStore().ListKeys(), []string{"default/fixture"}) })

	write(t, sibling, "foreign")
	write(t, fork, "own")
	must(t, core(fork).Secrets("default").Delete(t.Context(), "fixture", metav1.DeleteOptions{}))
	eventually(t, func() error { return equal(informer.GetStore().ListKeys(), []string{"default/own"}) })
}

func TestClientsHaveNoRateLimitAndTheHostsConfigIsUntouched(t *testing.T) {
	t.Parallel()
	config := rest.CopyConfig(host)
	config.QPS, config.RateLimiter = 1, flowcontrol.NewFakeNeverRateLimiter()
	env := newEnv(t, config, virtualtest.Options{})
	for _, cluster := range []*rest.Config{env.Config(), env.Fork(t)} {
		must(t, equal(core(cluster).RESTClient().GetRateLimiter(), nil))
	}
	must(t, errors.Join(equal(config.Host, host.Host), equal(config.QPS, 1)))
}

func TestTheHostMayBeWrittenInAnyWayThatClientGoTakes(t *testing.T) {
	t.Parallel()
	for _, address := range []string{host.Host + "/", strings.TrimPrefix(host.Host, "https://")} {
		config := rest.CopyConfig(host)
		config.Host = address
		write(t, newEnv(t, config, virtualtest.Options{}).Fork(t), "own")
	}
}

func TestOptionsShapeTheForks(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	options := virtualtest.Options{Namespace: namespace, Release: "1.35", SimulatedNodes: 2, Controllers: "*,-cronjob"}
	fork := newEnv(t, host, options).Fork(t)

	version, err := discovery.NewDiscoveryClientForConfigOrDie(fork).ServerVersion()
	must(t, err)
	mentions(t, version, "v1.35.")
	eventually(t, func() error {
		nodes, err := core(fork).Nodes().List(t.Context(), metav1.ListOptions{})
		return errors.Join(err, equal(len(nodes.Items), 2))
	})

	clusters, err := virtualClusters(namespace).List(t.Context(), metav1.ListOptions{})
	must(t, errors.Join(err, equal(len(clusters.Items), 2)))
	for field, want := range map[string]any{"controllers": "*,-cronjob", "ephemeral": true, "ttlSecondsAfterLastUse": int64(600)} {
		for _, cluster := range clusters.Items {
			got, _, err := unstructured.NestedFieldNoCopy(cluster.Object, "spec", field)
			must(t, errors.Join(err, equal(got, want)))
		}
	}
}

func TestCloseDeletesTheForksAndLeavesAnExistingBase(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	base := newEnv(t, host, virtualtest.Options{Namespace: namespace}).Config()
	write(t, base, "fixture")

	env := newEnv(t, host, virtualtest.Options{Namespace: namespace, Base: nameOf(base), SimulatedNodes: 1})
	fork := env.Fork(t)
	holds(t, fork, "fixture")
	eventually(t, func() error {
		nodes, err := core(fork).Nodes().List(t.Context(), metav1.ListOptions{})
		return errors.Join(err, equal(len(nodes.Items), 1))
	})

	must(t, env.Close())
	mentions(t, failureOfFork(t, env), "the Env is closed")
	must(t, equal(clustersIn(t, namespace), []string{nameOf(base)}))
}

func TestClustersLastWhileTheirProcessDoesAndExpireAfterIt(t *testing.T) {
	t.Parallel()
	const ttl = 4 * time.Second
	var isKilled atomic.Bool
	mortal := rest.CopyConfig(host)
	mortal.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if isKilled.Load() {
				return nil, errors.New("the process is gone")
			}
			return next.RoundTrip(request)
		})
	})
	// Cleanup must reach the host.
	defer isKilled.Store(false)

	living := newEnv(t, host, virtualtest.Options{TTL: ttl})
	idle := living.Fork(t)

	// Only the borrower renews this base, whose time to live is much shorter than the borrower's own.
	shared := newNamespace(t)
	lent := newEnv(t, mortal, virtualtest.Options{Namespace: shared, TTL: ttl}).Config()
	borrower := newEnv(t, host, virtualtest.Options{Namespace: shared, Base: nameOf(lent)})

	// Once these have expired, all of the above would have too.
	abandoned := newNamespace(t)
	newEnv(t, mortal, virtualtest.Options{Namespace: abandoned, TTL: ttl + 2*time.Second}).Fork(t)
	isKilled.Store(true)
	eventually(t, func() error { return equal(clustersIn(t, abandoned), nil) })

	holds(t, idle)
	holds(t, living.Fork(t))
	holds(t, borrower.Fork(t))
}

func TestTheDocumentedRightsAreEnough(t *testing.T) {
	t.Parallel()
	namespace, group := newNamespace(t), []string{"roadstead.dev"}
	rbac := kubernetes.NewForConfigOrDie(host).RbacV1()
	_, err := rbac.Roles(namespace).Create(t.Context(), &rbacv1.Role{
		ObjectMeta: metav1.ObjectMeta{Name: "tester"},
		Rules: []rbacv1.PolicyRule{
			{APIGroups: group, Resources: []string{"virtualclusters"}, Verbs: []string{"create", "delete"}},
			{APIGroups: group, Resources: []string{"virtualclusters/proxy"}, Verbs: []string{"get"}},
		},
	}, metav1.CreateOptions{})
	must(t, err)
	_, err = rbac.RoleBindings(namespace).Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "tester"},
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: "tester"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Name: "tester"}},
	}, metav1.CreateOptions{})
	must(t, err)

	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "tester"}}
	accounts := core(host).ServiceAccounts(namespace)
	_, err = accounts.Create(t.Context(), account, metav1.CreateOptions{})
	must(t, err)
	token, err := accounts.CreateToken(t.Context(), "tester", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(t, err)

	tester := rest.AnonymousClientConfig(host)
	tester.BearerToken = token.Status.Token
	write(t, newEnv(t, tester, virtualtest.Options{Namespace: namespace}).Fork(t), "own")
}

func TestNewSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	for phrase, options := range map[string]virtualtest.Options{
		`namespaces "absent" not found`: {Namespace: "absent"},
		`"unknown" not found`:           {Namespace: namespace, Base: "unknown"},
		"spec.emulatedVersion":          {Namespace: namespace, Release: "1.2"},
		"spec.simulatedNodes":           {Namespace: namespace, SimulatedNodes: -1},
		`no controller "typo"`:          {Namespace: namespace, Controllers: "typo"},
		"is negative":                   {Namespace: namespace, TTL: -time.Second},
	} {
		_, err := virtualtest.New(t.Context(), host, options)
		mentions(t, err, phrase)
	}

	_, err := virtualtest.New(t.Context(), nil, virtualtest.Options{})
	mentions(t, err, "config is nil")
	_, err = virtualtest.New(t.Context(), newEnv(t, host, virtualtest.Options{}).Config(), virtualtest.Options{})
	must(t, equal(errors.Is(err, virtualtest.ErrUnsupported), true))
}

func TestForkFailsTheTestIfTheBaseIsGone(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	env := newEnv(t, host, virtualtest.Options{Namespace: namespace})
	must(t, virtualClusters(namespace).Delete(t.Context(), nameOf(env.Config()), metav1.DeleteOptions{}))
	mentions(t, failureOfFork(t, env), "spec.from.virtualCluster: Not found")
}
