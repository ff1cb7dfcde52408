// Package v1beta1 is an older version of Greeting, in which a field has another name.
package v1beta1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "roadstead.dev/tests/greeter/api/v1"
)

// GroupVersion is where this package's type is served.
var GroupVersion = schema.GroupVersion{Group: "example.com", Version: "v1beta1"}

// AddToScheme registers this package's type.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Greeting{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Greeting asks for a ConfigMap that greets somebody.
type Greeting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   GreetingSpec      `json:"spec"`
	Status v1.GreetingStatus `json:"status,omitzero"`
}

// GreetingSpec says whom to greet, and how.
type GreetingSpec struct {
	// Recipient is `whom` in v1.
	Recipient  string `json:"recipient,omitempty"`
	Salutation string `json:"salutation,omitempty"`
}

// ConvertTo implements conversion.Convertible.
func (g *Greeting) ConvertTo(hub conversion.Hub) error {
	target := hub.(*v1.Greeting)
	target.ObjectMeta = g.ObjectMeta
	target.Spec = v1.GreetingSpec{Whom: g.Spec.Recipient, Salutation: g.Spec.Salutation}
	target.Status = g.Status
	return nil
}

// ConvertFrom implements conversion.Convertible.
func (g *Greeting) ConvertFrom(hub conversion.Hub) error {
	source := hub.(*v1.Greeting)
	g.ObjectMeta = source.ObjectMeta
	g.Spec = GreetingSpec{Recipient: source.Spec.Whom, Salutation: source.Spec.Salutation}
	g.Status = source.Status
	return nil
}

// DeepCopyObject implements runtime.Object.
func (g *Greeting) DeepCopyObject() runtime.Object {
	copied := *g
	g.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	copied.Status.Conditions = slices.Clone(g.Status.Conditions)
	return &copied
}
