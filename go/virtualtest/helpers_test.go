package virtualtest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"roadstead.dev/virtualtest"
)

// patience is how long a test waits for anything. Only a test that fails reaches it.
const patience = time.Minute

// host may do anything on the server.
var host *rest.Config

func TestMain(m *testing.M) {
	// KUBECONFIG could name a cluster that matters.
	file := os.Getenv("VIRTUALTEST_KUBECONFIG")
	if file == "" {
		log.Fatal("set VIRTUALTEST_KUBECONFIG to the kubeconfig of a `roadstead serve --in-memory`")
	}
	var err error
	if host, err = clientcmd.BuildConfigFromFlags("", file); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](got, want T) error {
	if reflect.DeepEqual(got, want) {
		return nil
	}
	return fmt.Errorf("got %#v, want %#v", got, want)
}

func mentions(t *testing.T, message any, phrase string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(message), phrase) {
		t.Fatalf("got %q, want a mention of %q", message, phrase)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	var complaint error
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		complaint = check()
		return complaint == nil, nil
	})
	must(t, errors.Join(err, complaint))
}

// newNamespace makes a namespace on the host, and expects it to hold no cluster once the test has cleaned up.
func newNamespace(t *testing.T) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	namespace, err := core(host).Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, equal(clustersIn(t, namespace.Name), nil)) })
	return namespace.Name
}

// newEnv makes an Env that is closed after the test, by default in a new namespace.
func newEnv(t *testing.T, config *rest.Config, options virtualtest.Options) *virtualtest.Env {
	t.Helper()
	if options.Namespace == "" {
		options.Namespace = newNamespace(t)
	}
	env, err := virtualtest.New(t.Context(), config, options)
	must(t, err)
	t.Cleanup(func() { must(t, env.Close()) })
	return env
}

func virtualClusters(namespace string) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: "roadstead.dev", Version: "v1", Resource: "virtualclusters"}
	return dynamic.NewForConfigOrDie(host).Resource(resource).Namespace(namespace)
}

func clustersIn(t *testing.T, namespace string) (names []string) {
	t.Helper()
	list, err := virtualClusters(namespace).List(context.Background(), metav1.ListOptions{})
	must(t, err)
	for _, cluster := range list.Items {
		names = append(names, cluster.GetName())
	}
	return names
}

func nameOf(cluster *rest.Config) string {
	return path.Base(cluster.Host)
}

func core(cluster *rest.Config) typedcorev1.CoreV1Interface {
	return kubernetes.NewForConfigOrDie(cluster).CoreV1()
}

// write makes a Secret, a kind of which a new cluster has none.
func write(t *testing.T, cluster *rest.Config, name string) {
	t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := core(cluster).Secrets("default").Create(t.Context(), secret, metav1.CreateOptions{})
	must(t, err)
}

// holds expects a cluster to have just these Secrets.
func holds(t *testing.T, cluster *rest.Config, want ...string) {
	t.Helper()
	list, err := core(cluster).Secrets("default").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	var names []string
	for _, secret := range list.Items {
		names = append(names, secret.Name)
	}
	must(t, equal(names, want))
}

// doomed is a test that is expected to fail.
type doomed struct {
	testing.TB
	message string
}

func (d *doomed) Fatalf(format string, arguments ...any) {
	d.message = fmt.Sprintf(format, arguments...)
	runtime.Goexit()
}

// failureOfFork returns the message with which Fork ends a test.
func failureOfFork(t *testing.T, env *virtualtest.Env) string {
	test, ended := &doomed{TB: t}, make(chan struct{})
	go func() {
		defer close(ended)
		env.Fork(test)
	}()
	<-ended
	return test.message
}
