package greeter

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "roadstead.dev/tests/greeter/api/v1"
)

// KeepLabel protects a Greeting from deletion.
const KeepLabel = "example.com/keep"

// admitter is both the defaulting and the validating webhook.
type admitter struct{}

// Default implements admission.Defaulter.
func (admitter) Default(_ context.Context, greeting *v1.Greeting) error {
	if greeting.Spec.Whom == "" {
		greeting.Spec.Whom = "world"
	}
	return nil
}

// ValidateCreate implements admission.Validator.
func (admitter) ValidateCreate(_ context.Context, greeting *v1.Greeting) (admission.Warnings, error) {
	return nil, validate(greeting)
}

// ValidateUpdate implements admission.Validator.
func (admitter) ValidateUpdate(_ context.Context, old, greeting *v1.Greeting) (admission.Warnings, error) {
	var warnings admission.Warnings
	if old.Spec.Whom != greeting.Spec.Whom {
		warnings = append(warnings, fmt.Sprintf("%q is no longer greeted", old.Spec.Whom))
	}
	return warnings, validate(greeting)
}

// ValidateDelete implements admission.Validator.
func (admitter) ValidateDelete(_ context.Context, greeting *v1.Greeting) (admission.Warnings, error) {
	if _, isKept := greeting.Labels[KeepLabel]; isKept {
		return nil, errors.New("it is to be kept")
	}
	return nil, nil
}

func validate(greeting *v1.Greeting) error {
	if greeting.Spec.Whom != "nobody" {
		return nil
	}
	mistake := field.Invalid(field.NewPath("spec", "whom"), greeting.Spec.Whom, "must be somebody")
	kind := v1.GroupVersion.WithKind("Greeting").GroupKind()
	return apierrors.NewInvalid(kind, greeting.Name, field.ErrorList{mistake})
}
