package greeter_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"roadstead.dev/tests/greeter"
	v1 "roadstead.dev/tests/greeter/api/v1"
)

func TestTheCachesIndexAndTheServersFieldSelectorFindTheSame(t *testing.T) {
	namespace := newNamespace(t)
	for name, whom := range map[string]string{"a": "harbour", "b": "sea", "c": "harbour"} {
		must(t, admin.Create(t.Context(), newGreeting(namespace, name, whom)))
	}

	readers := map[string]client.Reader{greeter.WhomIndex: operator.GetCache(), "spec.whom": admin}
	for field, reader := range readers {
		eventually(t, func(ctx context.Context) error {
			list := &v1.GreetingList{}
			err := reader.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{field: "harbour"})

			var names []string
			for _, greeting := range list.Items {
				names = append(names, greeting.Name)
			}
			slices.Sort(names)
			return errors.Join(err, equal(names, []string{"a", "c"}))
		})
	}
}

func TestACacheWithASelectorFollowsObjectsAndTheirMetadataInAndOut(t *testing.T) {
	namespace := newNamespace(t)
	selected := labels.Set{"cached": "true"}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "a", Labels: selected}}
	must(t, admin.Create(t.Context(), secret))

	informers, err := cache.New(config, cache.Options{
		Scheme:               scheme,
		DefaultNamespaces:    map[string]cache.Config{namespace: {}},
		DefaultLabelSelector: selected.AsSelector(),
	})
	must(t, err)
	stopped := make(chan error, 1)
	go func() { stopped <- informers.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })

	metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	views := []client.Object{&corev1.Secret{}, metadata}
	areCurrent := func(ctx context.Context) error {
		var complaints []error
		for _, view := range views {
			err := informers.Get(ctx, client.ObjectKeyFromObject(secret), view)
			complaints = append(complaints, err, equal(view.GetResourceVersion(), secret.ResourceVersion))
		}
		return errors.Join(complaints...)
	}
	eventually(t, areCurrent)

	must(t, admin.Patch(t.Context(), secret, mergePatch(`{"metadata": {"labels": null}}`)))
	for _, view := range views {
		goes(t, informers, view)
	}

	must(t, admin.Patch(t.Context(), secret, mergePatch(`{"metadata": {"labels": {"cached": "true"}}}`)))
	eventually(t, areCurrent)
}
