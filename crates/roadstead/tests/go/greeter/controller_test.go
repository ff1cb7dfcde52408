package greeter_test

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"roadstead.dev/tests/greeter"
	v1 "roadstead.dev/tests/greeter/api/v1"
)

// becomesReady waits until the controller has seen this generation, and reads the Greeting again.
func becomesReady(t *testing.T, greeting *v1.Greeting, generation int64) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		if err := admin.Get(ctx, client.ObjectKeyFromObject(greeting), greeting); err != nil {
			return err
		}
		ready := meta.FindStatusCondition(greeting.Status.Conditions, "Ready")
		if ready == nil {
			return errors.New("it has no condition")
		}
		return equal(ready.ObservedGeneration, generation)
	})
}

func TestTheConfigMapAndTheStatusFollowTheSpec(t *testing.T) {
	greeting := newGreeting(newNamespace(t), "first", "harbour")
	must(t, admin.Create(t.Context(), greeting))
	stale := greeting.DeepCopyObject().(*v1.Greeting)

	becomesReady(t, greeting, 1)
	configMap := says(t, greeting.Namespace, "first", "Hello, harbour")
	must(t, equal(metav1.IsControlledBy(configMap, greeting), true))

	greeting.Spec.Whom = "sea"
	must(t, admin.Update(t.Context(), greeting))
	becomesReady(t, greeting, 2)
	says(t, greeting.Namespace, "first", "Hello, sea")

	refused(t, admin.Update(t.Context(), stale), metav1.StatusReasonConflict, "the object has been modified")
}

func TestAnEventTellsOfTheGreeting(t *testing.T) {
	greeting := newGreeting(newNamespace(t), "first", "harbour")
	must(t, admin.Create(t.Context(), greeting))

	eventually(t, func(ctx context.Context) error {
		events := &corev1.EventList{}
		about := client.MatchingFields{"involvedObject.uid": string(greeting.UID), "reason": "Greeted"}
		if err := admin.List(ctx, events, about); err != nil || len(events.Items) == 0 {
			return errors.Join(err, errors.New("there is no Event"))
		}
		return equal(events.Items[0].Message, "Hello, harbour")
	})
}

func TestTheControllerTakesBackItsOwnFieldsAndNoOthers(t *testing.T) {
	namespace := newNamespace(t)
	must(t, admin.Create(t.Context(), newGreeting(namespace, "first", "harbour")))
	says(t, namespace, "first", "Hello, harbour")

	edit := applycorev1.ConfigMap("first", namespace).WithData(map[string]string{"text": "Go away", "note": "mine"})
	err := admin.Apply(t.Context(), edit, client.FieldOwner("editor"))
	refused(t, err, metav1.StatusReasonConflict, `conflict with "greeter": .data.text`)

	must(t, admin.Apply(t.Context(), edit, client.FieldOwner("editor"), client.ForceOwnership))
	must(t, equal(says(t, namespace, "first", "Hello, harbour").Data["note"], "mine"))
}

func TestFinalizersHoldADeletedGreeting(t *testing.T) {
	greeting := newGreeting(newNamespace(t), "first", "harbour")
	greeting.Finalizers = []string{"example.com/test"}
	must(t, admin.Create(t.Context(), greeting))
	becomesReady(t, greeting, 1)
	must(t, equal(greeting.Finalizers, []string{"example.com/test", greeter.Finalizer}))

	must(t, admin.Delete(t.Context(), greeting))
	says(t, greeting.Namespace, "first-farewell", "Goodbye, harbour")
	eventually(t, func(ctx context.Context) error {
		err := admin.Get(ctx, client.ObjectKeyFromObject(greeting), greeting)
		return errors.Join(err, equal(greeting.Finalizers, []string{"example.com/test"}))
	})

	err := admin.Patch(t.Context(), greeting, mergePatch(`{"metadata": {"finalizers": ["example.com/late"]}}`))
	refused(t, err, metav1.StatusReasonInvalid, "no new finalizers can be added if the object is being deleted")

	greeting.Finalizers = nil
	must(t, admin.Update(t.Context(), greeting))
	goes(t, admin, greeting)
}

// Suites count on kube-apiserver collecting nothing: they invent owners, and clean up by hand.
func TestTheSuiteDeletesChildrenAndFinalizesNamespacesItself(t *testing.T) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: newNamespace(t)}}
	child := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace:       namespace.Name,
		Name:            "child",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "invented", UID: "1"}},
	}}
	must(t, admin.Create(t.Context(), child))

	must(t, admin.Delete(t.Context(), namespace))
	eventually(t, func(ctx context.Context) error {
		err := admin.Create(ctx, newGreeting(namespace.Name, "late", ""), client.DryRunAll)
		return equal(apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), true)
	})

	// The operator's round trips give any controller of the server's the time to act.
	elsewhere := newGreeting(newNamespace(t), "first", "harbour")
	must(t, admin.Create(t.Context(), elsewhere))
	becomesReady(t, elsewhere, 1)

	must(t, admin.Delete(t.Context(), child))
	must(t, admin.Get(t.Context(), client.ObjectKeyFromObject(namespace), namespace))
	must(t, equal(namespace.Status.Phase, corev1.NamespaceTerminating))

	namespace.Spec.Finalizers = nil
	must(t, admin.SubResource("finalize").Update(t.Context(), namespace))
	goes(t, admin, namespace)
}
