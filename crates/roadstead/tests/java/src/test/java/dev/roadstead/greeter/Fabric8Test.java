package dev.roadstead.greeter;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import io.fabric8.kubernetes.api.model.apps.Deployment;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.Watch;
import io.fabric8.kubernetes.client.Watcher;
import io.fabric8.kubernetes.client.WatcherException;
import io.fabric8.kubernetes.client.dsl.PodResource;
import io.fabric8.kubernetes.client.dsl.internal.WatchConnectionManager;
import io.fabric8.kubernetes.client.informers.ResourceEventHandler;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** fabric8 with its default settings, on the server that KUBECONFIG names. */
@Timeout(value = 2, unit = MINUTES)
class Fabric8Test {
  @AutoClose private static final KubernetesClient client = new KubernetesClientBuilder().build();

  private final BlockingQueue<String> events = new LinkedBlockingQueue<>();
  private final PodResource web = client.pods().inNamespace("default").withName("web");

  private static ConfigMap configMap(String name, String text) {
    return new ConfigMapBuilder()
        .withNewMetadata()
        .withNamespace("default")
        .withName(name)
        .endMetadata()
        .addToData("text", text)
        .build();
  }

  private static BufferedReader lines(InputStream stream) {
    return new BufferedReader(new InputStreamReader(stream, UTF_8));
  }

  @Test
  void aWatchRunsOverAWebSocket() throws Exception {
    var watcher =
        new Watcher<ConfigMap>() {
          @Override
          public void eventReceived(Action action, ConfigMap changed) {
            events.add(action + " " + changed.getData().get("text").length());
          }

          @Override
          public void onClose(WatcherException cause) {
            events.add(cause.toString());
          }
        };
    var watched = client.resource(configMap("watched", "a"));

    try (Watch watch = watched.watch(watcher)) {
      // Where the upgrade is refused, fabric8 falls back to HTTP without a word.
      assertInstanceOf(WatchConnectionManager.class, watch);
      watched.create();
      assertEquals("ADDED 1", events.take());
      client.resource(configMap("watched", "a".repeat(500_000))).update();
      assertEquals("MODIFIED 500000", events.take());
      watched.delete();
      assertEquals("DELETED 500000", events.take());
    }
  }

  @Test
  void anInformerFollowsCustomObjects() throws Exception {
    var handler =
        new ResourceEventHandler<Greeting>() {
          @Override
          public void onAdd(Greeting greeting) {
            events.add("added " + greeting.getSpec().whom());
          }

          @Override
          public void onUpdate(Greeting old, Greeting greeting) {
            events.add("updated " + greeting.getSpec().whom());
          }

          @Override
          public void onDelete(Greeting greeting, boolean wasMissed) {
            events.add((wasMissed ? "missed " : "deleted ") + greeting.getSpec().whom());
          }
        };
    Greeting greeting = Greeting.named("default", "informed");
    greeting.setSpec(new Greeting.Spec(null, null));
    var informed = client.resource(greeting);
    informed.create();

    try (var informer = informed.inform(handler)) {
      assertEquals("added world", events.take());
      informed.edit(
          current -> {
            current.setSpec(new Greeting.Spec("harbour", 2));
            return current;
          });
      assertEquals("updated harbour", events.take());
      informed.delete();
      assertEquals("deleted harbour", events.take());
      assertEquals(List.of(), informer.getStore().list());
    }
  }

  @Test
  void aCustomObjectIsValidatedAndHasAStatusOfItsOwn() {
    Greeting greeting = Greeting.named("default", "checked");
    greeting.setSpec(new Greeting.Spec("harbour", 0));
    var refusal =
        assertThrows(KubernetesClientException.class, () -> client.resource(greeting).create());
    assertEquals(422, refusal.getCode());
    assertEquals("spec.times", refusal.getStatus().getDetails().getCauses().get(0).getField());

    greeting.setSpec(new Greeting.Spec("harbour", 1));
    greeting.setStatus(new Greeting.Status("said"));
    assertNull(client.resource(greeting).create().getStatus());
    Greeting updated = client.resource(greeting).updateStatus();
    assertEquals("said", updated.getStatus().text());
    assertEquals(1, updated.getMetadata().getGeneration());
  }

  @Test
  void anApplyConflictsUnlessItIsForced() {
    client.resource(configMap("applied", "mine")).fieldManager("first").serverSideApply();

    var second = client.resource(configMap("applied", "yours")).fieldManager("second");
    var conflict = assertThrows(KubernetesClientException.class, second::serverSideApply);
    assertEquals(409, conflict.getCode());
    assertEquals(".data.text", conflict.getStatus().getDetails().getCauses().get(0).getField());

    ConfigMap forced = second.forceConflicts().serverSideApply();
    assertEquals("yours", forced.getData().get("text"));
    assertEquals("second", forced.getMetadata().getManagedFields().get(0).getManager());
  }

  @Test
  void aDeploymentIsLoadedScaledAndRestarted() {
    client
        .resource(
            """
            apiVersion: apps/v1
            kind: Deployment
            metadata: {namespace: default, name: scaled}
            spec:
              selector: {matchLabels: {app: scaled}}
              template:
                metadata: {labels: {app: scaled}}
                spec: {containers: [{name: app, image: app}]}
            """)
        .create();

    var scaled = client.apps().deployments().inNamespace("default").withName("scaled");
    assertEquals(3, scaled.scale(3).getSpec().getReplicas());
    Deployment restarted = scaled.rolling().restart();
    assertEquals(3, restarted.getMetadata().getGeneration());
  }

  @Test
  void aLogIsReadAndFollowed() throws Exception {
    assertEquals("web has started\n", web.getLog());
    try (var log = web.watchLog()) {
      assertEquals("web has started", lines(log.getOutput()).readLine());
    }
  }

  @Test
  void aCommandHasItsOutputAndItsExitCode() throws Exception {
    var output = new ByteArrayOutputStream();
    try (var command = web.writingOutput(output).exec("echo", "a b", "c")) {
      assertEquals(0, command.exitCode().get());
    }
    assertEquals("a b c\n", output.toString(UTF_8));

    var errors = new ByteArrayOutputStream();
    try (var command = web.writingError(errors).exec("missing")) {
      assertEquals(127, command.exitCode().get());
    }
    assertEquals("missing: not found\n", errors.toString(UTF_8));
  }

  @Test
  void aPortIsForwarded() throws Exception {
    InetAddress loopback = InetAddress.getLoopbackAddress();
    try (var forward = web.portForward(80, loopback, 0);
        var socket = new Socket(loopback, forward.getLocalPort())) {
      socket.setSoTimeout((int) MINUTES.toMillis(1));
      socket.getOutputStream().write("ahoy\n".getBytes(UTF_8));
      assertEquals("ahoy", lines(socket.getInputStream()).readLine());
    }
  }
}
