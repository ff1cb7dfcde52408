package greeter_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"testing"

	"github.com/go-logr/logr"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"roadstead.dev/tests/greeter"
)

var (
	scheme = runtime.NewScheme()
	// config and admin may do anything, and read from the server.
	config *rest.Config
	admin  client.WithWatch
	// operator runs with no more rights than it needs.
	operator ctrl.Manager
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) (err error) {
	if err := greeter.AddToScheme(scheme); err != nil {
		return err
	}
	environment := &envtest.Environment{
		Scheme:                scheme,
		CRDDirectoryPaths:     []string{"config/crd"},
		ErrorIfCRDPathMissing: true,
		CRDInstallOptions:     envtest.CRDInstallOptions{MaxTime: patience},
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{"config/webhook"}},
	}
	defer func() { err = errors.Join(err, environment.Stop()) }()
	if config, err = environment.Start(); err != nil {
		return err
	}
	if admin, err = client.NewWithWatch(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}

	version, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	if err != nil {
		return err
	}
	fmt.Println("The server is", version)

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if operator, err = newOperator(ctx, environment); err != nil {
		return err
	}
	stopped := make(chan error, 1)
	go func() { stopped <- operator.Start(ctx) }()

	select {
	case err := <-stopped:
		return fmt.Errorf("the operator did not start: %w", err)
	case <-operator.Elected():
	}
	if err := poll(ctx, webhooksAreCalled); err != nil {
		return err
	}

	m.Run()
	cancel()
	return <-stopped
}

func newOperator(ctx context.Context, environment *envtest.Environment) (ctrl.Manager, error) {
	user, err := environment.AddUser(envtest.User{Name: greeter.Name}, config)
	if err != nil {
		return nil, err
	}
	if err := grantRights(ctx); err != nil {
		return nil, err
	}

	serving := environment.WebhookInstallOptions
	manager, err := ctrl.NewManager(user.Config(), ctrl.Options{
		Scheme:                  scheme,
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		LeaderElection:          true,
		LeaderElectionNamespace: "default",
		LeaderElectionID:        greeter.Name,
		WebhookServer: webhook.NewServer(webhook.Options{
			Host:    serving.LocalServingHost,
			Port:    serving.LocalServingPort,
			CertDir: serving.LocalServingCertDir,
		}),
	})
	if err != nil {
		return nil, err
	}
	return manager, greeter.SetupWithManager(ctx, manager)
}

func grantRights(ctx context.Context) error {
	allow := func(group, resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	}
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: greeter.Name},
		Rules: []rbacv1.PolicyRule{
			allow("example.com", "greetings", "list", "watch", "update", "patch"),
			allow("example.com", "greetings/status", "update"),
			allow("", "configmaps", "list", "watch", "create", "patch"),
			allow("", "events", "create", "patch"),
			allow("events.k8s.io", "events", "create", "patch"),
			allow("coordination.k8s.io", "leases", "get", "create", "update"),
		},
	}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: greeter.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: greeter.Name}},
	}
	return errors.Join(admin.Create(ctx, role), admin.Create(ctx, binding))
}

// webhooksAreCalled succeeds once the webhook server listens and the API server knows of both webhooks.
func webhooksAreCalled(ctx context.Context) error {
	probe := newGreeting("default", "probe", "")
	if err := admin.Create(ctx, probe, client.DryRunAll); err != nil {
		return err
	}
	if probe.Spec.Whom == "" {
		return errors.New("the defaulting webhook is not called")
	}
	if admin.Create(ctx, newGreeting("default", "probe", "nobody"), client.DryRunAll) == nil {
		return errors.New("the validating webhook is not called")
	}
	return nil
}
