// Package v1 is the version of Greeting that is stored, and that the controller works with.
package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is where this package's types are served.
var GroupVersion = schema.GroupVersion{Group: "example.com", Version: "v1"}

// AddToScheme registers this package's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Greeting{}, &GreetingList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Greeting asks for a ConfigMap that greets somebody.
type Greeting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   GreetingSpec   `json:"spec"`
	Status GreetingStatus `json:"status,omitzero"`
}

// GreetingSpec says whom to greet, and how.
type GreetingSpec struct {
	// Whom has its default from the webhook.
	Whom string `json:"whom,omitempty"`
	// Salutation has its default from the schema, where a rule makes it immutable.
	Salutation string `json:"salutation,omitempty"`
}

// GreetingStatus tells how far the controller has come.
type GreetingStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GreetingList is a list of Greetings.
type GreetingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Greeting `json:"items"`
}

// Hub marks the version that the others convert to and from.
func (*Greeting) Hub() {}

// DeepCopyObject implements runtime.Object.
func (g *Greeting) DeepCopyObject() runtime.Object {
	copied := *g
	g.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	copied.Status.Conditions = slices.Clone(g.Status.Conditions)
	return &copied
}

// DeepCopyObject implements runtime.Object.
func (l *GreetingList) DeepCopyObject() runtime.Object {
	copied := GreetingList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for _, item := range l.Items {
		copied.Items = append(copied.Items, *item.DeepCopyObject().(*Greeting))
	}
	return &copied
}
