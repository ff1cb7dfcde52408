package greeter

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "roadstead.dev/tests/greeter/api/v1"
)

// Finalizer holds a deleted Greeting until its farewell is written.
const Finalizer = "example.com/farewell"

type reconciler struct {
	client.Client
	events events.EventRecorder
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	greeting := &v1.Greeting{}
	if err := r.Get(ctx, request.NamespacedName, greeting); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	if greeting.DeletionTimestamp != nil {
		return ctrl.Result{}, r.takeLeave(ctx, greeting)
	}
	if controllerutil.AddFinalizer(greeting, Finalizer) {
		return ctrl.Result{}, r.Update(ctx, greeting)
	}
	return ctrl.Result{}, r.greet(ctx, greeting)
}

func (r *reconciler) greet(ctx context.Context, greeting *v1.Greeting) error {
	text := greeting.Spec.Salutation + ", " + greeting.Spec.Whom
	owner := applymetav1.OwnerReference().
		WithAPIVersion(v1.GroupVersion.String()).
		WithKind("Greeting").
		WithName(greeting.Name).
		WithUID(greeting.UID).
		WithController(true)
	configMap := applycorev1.ConfigMap(greeting.Name, greeting.Namespace).
		WithOwnerReferences(owner).
		WithData(map[string]string{"text": text})
	if err := r.Apply(ctx, configMap, client.FieldOwner(Name), client.ForceOwnership); err != nil {
		return err
	}

	ready := metav1.Condition{
		Type:               "Ready",
		Status:             metav1.ConditionTrue,
		Reason:             "Greeted",
		Message:            text,
		ObservedGeneration: greeting.Generation,
	}
	if !meta.SetStatusCondition(&greeting.Status.Conditions, ready) {
		return nil
	}
	r.events.Eventf(greeting, nil, corev1.EventTypeNormal, "Greeted", "Greet", "%s", text)
	return r.Status().Update(ctx, greeting)
}

func (r *reconciler) takeLeave(ctx context.Context, greeting *v1.Greeting) error {
	before := greeting.DeepCopyObject().(*v1.Greeting)
	if !controllerutil.RemoveFinalizer(greeting, Finalizer) {
		return nil
	}

	farewell := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: greeting.Namespace, Name: greeting.Name + "-farewell"},
		Data:       map[string]string{"text": "Goodbye, " + greeting.Spec.Whom},
	}
	if err := r.Create(ctx, farewell); client.IgnoreAlreadyExists(err) != nil {
		return err
	}

	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	return client.IgnoreNotFound(r.Patch(ctx, greeting, patch))
}
