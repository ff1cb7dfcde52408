package dev.roadstead.greeter;

import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import io.javaoperatorsdk.operator.api.reconciler.Cleaner;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.api.reconciler.DeleteControl;
import io.javaoperatorsdk.operator.api.reconciler.Reconciler;
import io.javaoperatorsdk.operator.api.reconciler.UpdateControl;

/** Keeps a ConfigMap for each Greeting. The Java Operator SDK adds the finalizer. */
public final class GreetingReconciler implements Reconciler<Greeting>, Cleaner<Greeting> {
  @Override
  public UpdateControl<Greeting> reconcile(Greeting greeting, Context<Greeting> context) {
    String text = "Hello, " + greeting.getSpec().whom();
    say(text, greeting, context);

    Greeting patch =
        Greeting.named(greeting.getMetadata().getNamespace(), greeting.getMetadata().getName());
    patch.setStatus(new Greeting.Status(text));
    return UpdateControl.patchStatus(patch);
  }

  @Override
  public DeleteControl cleanup(Greeting greeting, Context<Greeting> context) {
    say("Goodbye, " + greeting.getSpec().whom(), greeting, context);
    return DeleteControl.defaultDelete();
  }

  private static void say(String text, Greeting greeting, Context<Greeting> context) {
    ConfigMap configMap =
        new ConfigMapBuilder()
            .withNewMetadata()
            .withNamespace(greeting.getMetadata().getNamespace())
            .withName(greeting.getMetadata().getName())
            .endMetadata()
            .addToData("text", text)
            .build();
    context.getClient().resource(configMap).fieldManager("greeter").serverSideApply();
  }
}
