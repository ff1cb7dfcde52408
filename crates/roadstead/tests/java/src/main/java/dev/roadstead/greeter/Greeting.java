package dev.roadstead.greeter;

import io.fabric8.kubernetes.api.model.Namespaced;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.client.CustomResource;
import io.fabric8.kubernetes.model.annotation.Group;
import io.fabric8.kubernetes.model.annotation.Version;

/** Asks for a ConfigMap that greets somebody. */
@Group("example.com")
@Version("v1")
public final class Greeting extends CustomResource<Greeting.Spec, Greeting.Status>
    implements Namespaced {
  private static final long serialVersionUID = 1;

  /** Whom to greet, and how often. The server fills in what is null. */
  public record Spec(String whom, Integer times) {}

  /** What was said. */
  public record Status(String text) {}

  /** A Greeting with nothing but its name. */
  public static Greeting named(String namespace, String name) {
    var greeting = new Greeting();
    greeting.setMetadata(new ObjectMetaBuilder().withNamespace(namespace).withName(name).build());
    return greeting;
  }
}
