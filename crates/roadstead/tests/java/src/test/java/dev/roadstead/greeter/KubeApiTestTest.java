package dev.roadstead.greeter;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.fabric8.kubeapitest.KubeAPIServer;
import io.fabric8.kubeapitest.KubeAPIServerConfigBuilder;
import io.fabric8.kubernetes.api.model.Secret;
import io.fabric8.kubernetes.api.model.SecretBuilder;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import java.util.Map;
import java.util.Objects;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** fabric8's kube-api-test, which starts the programs that it finds under KUBE_API_TEST_DIR. */
class KubeApiTestTest {
  /** As `@EnableKubeAPIServer` makes it, except that it may not download kube-apiserver. */
  @AutoClose("stop")
  private final KubeAPIServer server =
      new KubeAPIServer(
          KubeAPIServerConfigBuilder.anAPIServerConfig().withOfflineMode(true).build());

  @Test
  void theServerStartsAndTakesTheClientsCertificate() {
    server.start();
    Config config = Config.fromKubeconfig(server.getKubeConfigYaml());

    try (var client = new KubernetesClientBuilder().withConfig(config).build()) {
      Secret secret =
          new SecretBuilder()
              .withNewMetadata()
              .withNamespace("default")
              .withName("first")
              .endMetadata()
              .addToStringData("text", "ahoy")
              .build();
      client.resource(secret).create();

      Secret stored = client.resource(secret).waitUntilCondition(Objects::nonNull, 1, MINUTES);
      assertEquals(Map.of("text", "YWhveQ=="), stored.getData());
    }
  }
}
