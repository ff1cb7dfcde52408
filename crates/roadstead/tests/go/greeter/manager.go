// Package greeter is a small operator on controller-runtime. It keeps a ConfigMap for each Greeting.
package greeter

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "roadstead.dev/tests/greeter/api/v1"
	"roadstead.dev/tests/greeter/api/v1beta1"
)

// Name is the operator's name as a field manager and in Events.
const Name = "greeter"

// WhomIndex finds the cached Greetings for one person.
const WhomIndex = "whom"

// AddToScheme registers the built-in types and both versions of Greeting.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme), v1beta1.AddToScheme(scheme))
}

// SetupWithManager adds the index, the webhooks and the controller to a manager.
func SetupWithManager(ctx context.Context, manager ctrl.Manager) error {
	whom := func(object client.Object) []string {
		return []string{object.(*v1.Greeting).Spec.Whom}
	}
	return errors.Join(
		manager.GetFieldIndexer().IndexField(ctx, &v1.Greeting{}, WhomIndex, whom),
		ctrl.NewWebhookManagedBy(manager, &v1.Greeting{}).WithDefaulter(admitter{}).WithValidator(admitter{}).Complete(),
		AddController(manager),
	)
}

// AddController adds the controller alone, so that the manager needs no webhook server.
func AddController(manager ctrl.Manager) error {
	greeter := &reconciler{Client: manager.GetClient(), events: manager.GetEventRecorder(Name)}
	return ctrl.NewControllerManagedBy(manager).For(&v1.Greeting{}).Owns(&corev1.ConfigMap{}).Complete(greeter)
}
