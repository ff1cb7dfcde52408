// Prints, as JSON, what Kubernetes' Go modules say about their API types. `cargo xtask table` runs it once for each
// release, in a copy of this folder.
package main

import (
	"encoding/json"
	"log"
	"os"
	"reflect"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	apiregistration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// definitions is set by a file that xtask adds once openapi-gen has run.
var definitions common.GetOpenAPIDefinitions

type facts struct {
	Kinds   []kind                 `json:"kinds"`
	Structs structs                `json:"structs"`
	Schemas map[string]spec.Schema `json:"schemas"`
}

type kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Type       string `json:"type"`
	// The minor releases in which a beta version is first served, deprecated, and no longer served; 0 for never.
	Introduced int `json:"introduced"`
	Deprecated int `json:"deprecated"`
	Removed    int `json:"removed"`
	// The apiVersion to use in its place, if there is one.
	Replacement string `json:"replacement"`
}

func main() {
	types := scheme.Scheme
	more := runtime.NewSchemeBuilder(apiextensions.AddToScheme, apiregistration.AddToScheme, meta.AddMetaToScheme)
	if err := more.AddToScheme(types); err != nil {
		log.Fatal(err)
	}

	found := facts{Structs: structs{}, Schemas: schemas()}
	found.Structs.add(reflect.TypeFor[meta.List]())
	for id, goType := range types.AllKnownTypes() {
		described := kind{APIVersion: id.GroupVersion().String(), Kind: id.Kind, Type: found.Structs.add(goType)}
		described.readLifecycle(reflect.New(goType).Interface())
		found.Kinds = append(found.Kinds, described)
	}
	if err := json.NewEncoder(os.Stdout).Encode(found); err != nil {
		log.Fatal(err)
	}
}

func (k *kind) readLifecycle(object any) {
	if it, ok := object.(interface{ APILifecycleIntroduced() (int, int) }); ok {
		_, k.Introduced = it.APILifecycleIntroduced()
	}
	if it, ok := object.(interface{ APILifecycleDeprecated() (int, int) }); ok {
		_, k.Deprecated = it.APILifecycleDeprecated()
	}
	if it, ok := object.(interface{ APILifecycleRemoved() (int, int) }); ok {
		_, k.Removed = it.APILifecycleRemoved()
	}
	if it, ok := object.(interface {
		APILifecycleReplacement() schema.GroupVersionKind
	}); ok {
		k.Replacement = it.APILifecycleReplacement().GroupVersion().String()
	}
}

func schemas() map[string]spec.Schema {
	byName := map[string]spec.Schema{}
	for name, definition := range definitions(spec.MustCreateRef) {
		byName[openAPIName(name)] = definition.Schema
	}
	return byName
}

// openAPIName turns k8s.io/api/core/v1.Pod into io.k8s.api.core.v1.Pod, and leaves the latter as it is.
func openAPIName(goName string) string {
	host, path, hasPath := strings.Cut(goName, "/")
	if !hasPath {
		return goName
	}
	labels := strings.Split(host, ".")
	slices.Reverse(labels)
	return strings.Join(append(labels, strings.Split(path, "/")...), ".")
}
