package greeter_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "roadstead.dev/tests/greeter/api/v1"
)

// patience is how long a test waits for anything. Only a test that fails reaches it.
const patience = time.Minute

// poll repeats a check until it succeeds, or else returns its last complaint.
func poll(ctx context.Context, check func(context.Context) error) error {
	var complaint error
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		complaint = check(ctx)
		return complaint == nil, nil
	})
	return errors.Join(err, complaint)
}

func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	must(t, poll(t.Context(), check))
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

// refused expects an error for this reason, with this phrase in its message.
func refused(t *testing.T, err error, reason metav1.StatusReason, phrase string) {
	t.Helper()
	if apierrors.ReasonForError(err) != reason || !strings.Contains(fmt.Sprint(err), phrase) {
		t.Fatalf("got %q (%v), want %q (%s)", apierrors.ReasonForError(err), err, reason, phrase)
	}
}

// newNamespace makes a namespace for one test, and returns its name.
func newNamespace(t *testing.T) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	must(t, admin.Create(t.Context(), namespace))
	return namespace.Name
}

func newGreeting(namespace, name, whom string) *v1.Greeting {
	return &v1.Greeting{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1.GreetingSpec{Whom: whom},
	}
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}

// says waits until a ConfigMap has this text, and returns it.
func says(t *testing.T, namespace, name, text string) *corev1.ConfigMap {
	t.Helper()
	configMap := &corev1.ConfigMap{}
	eventually(t, func(ctx context.Context) error {
		err := admin.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, configMap)
		return errors.Join(err, equal(configMap.Data["text"], text))
	})
	return configMap
}

// goes waits until a reader no longer finds an object.
func goes(t *testing.T, reader client.Reader, object client.Object) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		err := reader.Get(ctx, client.ObjectKeyFromObject(object), object)
		return equal(apierrors.ReasonForError(err), metav1.StatusReasonNotFound)
	})
}
