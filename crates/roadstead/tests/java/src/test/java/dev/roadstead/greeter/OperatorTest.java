package dev.roadstead.greeter;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.javaoperatorsdk.operator.Operator;
import java.util.List;
import java.util.Objects;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The Java Operator SDK, on the server that KUBECONFIG names. */
class OperatorTest {
  /** Not the namespace of the other tests, whose Greetings are to be left alone. */
  private static final String NAMESPACE = "kube-public";

  @AutoClose private final KubernetesClient client = new KubernetesClientBuilder().build();

  @AutoClose("stop")
  private final Operator operator = new Operator();

  private Greeting says(Greeting greeting, String text) {
    var status = new Greeting.Status(text);
    return client
        .resource(greeting)
        .waitUntilCondition(it -> status.equals(it.getStatus()), 1, MINUTES);
  }

  @Test
  void theOperatorSeesAGreetingThroughItsWholeLife() {
    operator.register(new GreetingReconciler(), options -> options.settingNamespace(NAMESPACE));
    operator.start();

    Greeting greeting = Greeting.named(NAMESPACE, "first");
    greeting.setSpec(new Greeting.Spec(null, null));
    client.resource(greeting).create();
    Greeting greeted = says(greeting, "Hello, world");
    assertEquals(List.of("greetings.example.com/finalizer"), greeted.getFinalizers());

    greeting.setSpec(new Greeting.Spec("harbour", 1));
    client.resource(greeting).forceConflicts().serverSideApply();
    says(greeting, "Hello, harbour");

    client.resource(greeting).delete();
    client.resource(greeting).waitUntilCondition(Objects::isNull, 1, MINUTES);
    var farewell = client.configMaps().inNamespace(NAMESPACE).withName("first").get();
    assertEquals("Goodbye, harbour", farewell.getData().get("text"));
  }
}
