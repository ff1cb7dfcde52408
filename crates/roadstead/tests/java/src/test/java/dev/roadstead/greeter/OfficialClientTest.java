package dev.roadstead.greeter;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.google.gson.reflect.TypeToken;
import io.kubernetes.client.Exec;
import io.kubernetes.client.custom.Quantity;
import io.kubernetes.client.custom.V1Patch;
import io.kubernetes.client.openapi.ApiClient;
import io.kubernetes.client.openapi.ApiException;
import io.kubernetes.client.openapi.apis.CoreV1Api;
import io.kubernetes.client.openapi.apis.CustomObjectsApi;
import io.kubernetes.client.openapi.models.V1ConfigMap;
import io.kubernetes.client.openapi.models.V1ConfigMapList;
import io.kubernetes.client.openapi.models.V1ObjectMeta;
import io.kubernetes.client.openapi.models.V1Pod;
import io.kubernetes.client.openapi.models.V1PodList;
import io.kubernetes.client.util.Config;
import io.kubernetes.client.util.Watch;
import io.kubernetes.client.util.Yaml;
import io.kubernetes.client.util.generic.GenericKubernetesApi;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The official client, on the server that KUBECONFIG names. */
@Timeout(value = 2, unit = MINUTES)
class OfficialClientTest {
  private static ApiClient client;

  private final CoreV1Api core = new CoreV1Api(client);
  private final CustomObjectsApi custom = new CustomObjectsApi(client);

  @BeforeAll
  static void connect() throws IOException {
    client = Config.defaultClient().setReadTimeout((int) MINUTES.toMillis(1));
  }

  private Object create(String name, List<String> finalizers) throws ApiException {
    var greeting =
        Map.of(
            "apiVersion",
            "example.com/v1",
            "kind",
            "Greeting",
            "metadata",
            Map.of("name", name, "finalizers", finalizers),
            "spec",
            Map.of("times", 2));
    return custom
        .createNamespacedCustomObject("example.com", "v1", "default", "greetings", greeting)
        .execute();
  }

  private Object read(String name) throws ApiException {
    return custom
        .getNamespacedCustomObject("example.com", "v1", "default", "greetings", name)
        .execute();
  }

  private Object replace(String name, Object greeting) throws ApiException {
    return custom
        .replaceNamespacedCustomObject("example.com", "v1", "default", "greetings", name, greeting)
        .execute();
  }

  @SuppressWarnings("unchecked")
  private static Map<String, Object> part(Object greeting, String name) {
    return ((Map<String, Map<String, Object>>) greeting).get(name);
  }

  /**
   * The client reads each number of a custom object as a double, and so sends `generation: 1.0`.
   */
  @Test
  void aCustomObjectIsReplacedWithWhatWasRead() throws ApiException {
    Object greeting = create("replaced", List.of());
    assertEquals(1.0, part(greeting, "metadata").get("generation"));

    part(greeting, "spec").put("whom", "harbour");
    Object replaced = replace("replaced", greeting);
    assertEquals(Map.of("whom", "harbour", "times", 2.0), part(replaced, "spec"));
    assertEquals(2.0, part(replaced, "metadata").get("generation"));

    assertEquals(
        409, assertThrows(ApiException.class, () -> replace("replaced", greeting)).getCode());
  }

  @Test
  void aFinalizerIsRemoved() throws ApiException {
    create("held", List.of("example.com/test"));
    custom
        .deleteNamespacedCustomObject("example.com", "v1", "default", "greetings", "held")
        .execute();

    Object greeting = read("held");
    part(greeting, "metadata").remove("finalizers");
    replace("held", greeting);
    assertEquals(404, assertThrows(ApiException.class, () -> read("held")).getCode());
  }

  /** Its models send an empty list or map for each one that is not set. */
  @Test
  void aPodIsCreatedReplacedAndDeleted() {
    var pods = new GenericKubernetesApi<>(V1Pod.class, V1PodList.class, "", "v1", "pods", client);
    String manifest =
        """
        metadata: {namespace: default, name: official}
        spec: {containers: [{name: app, image: app, resources: {limits: {cpu: "0.5"}}}]}
        """;
    V1Pod wanted = Yaml.loadAs(manifest, V1Pod.class);
    // Kubernetes refuses `overhead: {}`, which each user of this client has to learn.
    assertEquals(403, pods.create(wanted).getHttpStatusCode());

    wanted.getSpec().setOverhead(null);
    var created = pods.create(wanted);
    assertNull(created.getStatus());

    V1Pod pod = created.getObject();
    var container = pod.getSpec().getContainers().get(0);
    assertEquals(Map.of("cpu", new Quantity("500m")), container.getResources().getRequests());
    container.setImage("other");
    assertEquals(200, pods.update(pod).getHttpStatusCode());
    assertEquals(200, pods.delete("default", "official").getHttpStatusCode());
  }

  @Test
  void aWatchTellsOfEachChange() throws ApiException, IOException {
    var maps =
        new GenericKubernetesApi<>(
            V1ConfigMap.class, V1ConfigMapList.class, "", "v1", "configmaps", client);
    String version =
        core.listNamespacedConfigMap("default").execute().getMetadata().getResourceVersion();
    var call =
        core.listNamespacedConfigMap("default")
            .fieldSelector("metadata.name=official")
            .resourceVersion(version)
            .watch(true)
            .buildCall(null);
    var type = new TypeToken<Watch.Response<V1ConfigMap>>() {}.getType();

    try (Watch<V1ConfigMap> watch = Watch.createWatch(client, call, type)) {
      core.createNamespacedConfigMap(
              "default", new V1ConfigMap().metadata(new V1ObjectMeta().name("official")))
          .execute();
      assertEquals("ADDED", watch.next().type);

      var patch = new V1Patch("{\"data\": {\"text\": \"ahoy\"}}");
      maps.patch("default", "official", V1Patch.PATCH_FORMAT_STRATEGIC_MERGE_PATCH, patch)
          .throwsApiException();
      assertEquals(Map.of("text", "ahoy"), watch.next().object.getData());

      assertEquals(
          "Success", core.deleteNamespacedConfigMap("official", "default").execute().getStatus());
      assertEquals("DELETED", watch.next().type);
    }
  }

  @Test
  void aCommandHasItsOutputAndItsExitCode() throws Exception {
    Process command = new Exec(client).exec("default", "web", new String[] {"missing"}, false);
    assertEquals(
        "missing: not found\n", new String(command.getErrorStream().readNBytes(19), UTF_8));
    assertEquals(127, command.waitFor());
  }
}
