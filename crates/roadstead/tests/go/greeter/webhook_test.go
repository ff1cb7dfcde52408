package greeter_test

import (
	"context"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"roadstead.dev/tests/greeter"
	v1 "roadstead.dev/tests/greeter/api/v1"
	"roadstead.dev/tests/greeter/api/v1beta1"
)

func TestTheWebhookAndTheSchemaGiveDefaults(t *testing.T) {
	greeting := newGreeting(newNamespace(t), "first", "")
	must(t, admin.Create(t.Context(), greeting))
	must(t, equal(greeting.Spec, v1.GreetingSpec{Whom: "world", Salutation: "Hello"}))
}

func TestTheWebhooksRefusalKeepsItsReasonAndItsCause(t *testing.T) {
	err := admin.Create(t.Context(), newGreeting(newNamespace(t), "first", "nobody"))
	refused(t, err, metav1.StatusReasonInvalid, `admission webhook "validate.greetings.example.com" denied the request: `+
		`Greeting.example.com "first" is invalid: spec.whom: Invalid value: "nobody": must be somebody`)

	cause, _ := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	must(t, equal(cause.Field, "spec.whom"))
}

func TestTheSchemaRefusesWhatTheWebhookWouldAllow(t *testing.T) {
	greeting := newGreeting(newNamespace(t), "first", strings.Repeat("a", 21))
	err := admin.Create(t.Context(), greeting)
	refused(t, err, metav1.StatusReasonInvalid, "spec.whom: Too long: may not be more than 20 bytes")

	greeting.Spec.Whom = "harbour"
	must(t, admin.Create(t.Context(), greeting))
	err = admin.Patch(t.Context(), greeting, mergePatch(`{"spec": {"salutation": "Ahoy"}}`))
	refused(t, err, metav1.StatusReasonInvalid, "is immutable")
}

func TestTheWebhookCanRefuseADeletion(t *testing.T) {
	greeting := newGreeting(newNamespace(t), "first", "harbour")
	greeting.Labels = map[string]string{greeter.KeepLabel: "true"}
	must(t, admin.Create(t.Context(), greeting))

	const phrase = "denied the request: it is to be kept"
	refused(t, admin.Delete(t.Context(), greeting), metav1.StatusReasonForbidden, phrase)
	err := admin.DeleteAllOf(t.Context(), &v1.Greeting{}, client.InNamespace(greeting.Namespace))
	refused(t, err, metav1.StatusReasonForbidden, phrase)
}

// warnings collects what the server warns of.
type warnings []string

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _ string, text string) {
	*w = append(*w, text)
}

func TestTheWebhooksWarningReachesTheClient(t *testing.T) {
	var heard warnings
	listening := rest.CopyConfig(config)
	listening.WarningHandlerWithContext = &heard
	listener, err := client.New(listening, client.Options{Scheme: scheme})
	must(t, err)

	greeting := newGreeting(newNamespace(t), "first", "harbour")
	must(t, admin.Create(t.Context(), greeting))
	becomesReady(t, greeting, 1)
	must(t, listener.Patch(t.Context(), greeting, mergePatch(`{"spec": {"whom": "sea"}}`)))
	must(t, equal(heard, warnings{`"harbour" is no longer greeted`}))
}

func TestAnOlderVersionIsConvertedForTheStoreAndForTheWebhooks(t *testing.T) {
	namespace := newNamespace(t)
	older := &v1beta1.Greeting{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "first"}}
	must(t, admin.Create(t.Context(), older))
	must(t, equal(older.Spec.Recipient, "world"))

	err := admin.Patch(t.Context(), older, mergePatch(`{"spec": {"recipient": "nobody"}}`))
	refused(t, err, metav1.StatusReasonInvalid, "must be somebody")

	must(t, admin.Patch(t.Context(), older, mergePatch(`{"spec": {"recipient": "harbour"}}`)))
	says(t, namespace, "first", "Hello, harbour")
}

func TestListsAndWatchesAreConverted(t *testing.T) {
	greeting := newGreeting(newNamespace(t), "first", "harbour")
	must(t, admin.Create(t.Context(), greeting))
	becomesReady(t, greeting, 1)

	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(v1beta1.GroupVersion.WithKind("GreetingList"))
	must(t, admin.List(t.Context(), list, client.InNamespace(greeting.Namespace)))
	must(t, equal(len(list.Items), 1))
	must(t, equal[any](list.Items[0].Object["spec"], map[string]any{"recipient": "harbour", "salutation": "Hello"}))

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	since := &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}
	watcher, err := admin.Watch(ctx, list, &client.ListOptions{Namespace: greeting.Namespace, Raw: since})
	must(t, err)
	defer watcher.Stop()

	must(t, admin.Patch(ctx, greeting, mergePatch(`{"spec": {"whom": "sea"}}`)))
	event := <-watcher.ResultChan()
	changed, isObject := event.Object.(*unstructured.Unstructured)
	if !isObject {
		t.Fatalf("got %v, want a Greeting", event)
	}
	must(t, equal[any](changed.Object["spec"], map[string]any{"recipient": "sea", "salutation": "Hello"}))
}
