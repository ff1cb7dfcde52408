/** A small operator that keeps a ConfigMap for each Greeting. */

import * as k8s from "@kubernetes/client-node";

/**
 * @typedef {k8s.KubernetesObject & {
 *   metadata: { name: string },
 *   spec: { whom: string },
 * }} Greeting
 */

/**
 * Starts the operator for one namespace, and returns its informer.
 *
 * @param {k8s.KubeConfig} config
 * @param {string} namespace
 * @param {(error: unknown) => void} onError
 * @returns {Promise<k8s.Informer<Greeting> & k8s.ObjectCache<Greeting>>}
 */
export async function startGreeter(config, namespace, onError) {
  const core = config.makeApiClient(k8s.CoreV1Api);
  const custom = config.makeApiClient(k8s.CustomObjectsApi);
  const greetings = { group: "example.com", version: "v1", plural: "greetings", namespace };

  /** @param {Greeting} greeting */
  async function greet({ metadata: { name }, spec }) {
    const text = `Hello, ${spec.whom}`;
    const body = { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { text } };
    await core.patchNamespacedConfigMap(
      { namespace, name, body, fieldManager: "greeter", force: true },
      k8s.setHeaderOptions("Content-Type", k8s.PatchStrategy.ServerSideApply),
    );
    await custom.patchNamespacedCustomObjectStatus(
      { ...greetings, name, body: { status: { text } } },
      k8s.setHeaderOptions("Content-Type", k8s.PatchStrategy.MergePatch),
    );
  }

  /** @param {Greeting} greeting */
  async function forget({ metadata: { name } }) {
    await core.deleteNamespacedConfigMap({ namespace, name });
  }

  let queue = Promise.resolve();

  /**
   * A handler that does its work once that of all earlier events is done.
   *
   * @param {(greeting: Greeting) => Promise<void>} work
   * @returns {(greeting: Greeting) => void}
   */
  const inTurn = (work) => (greeting) => {
    queue = queue.then(() => work(greeting)).catch(onError);
  };

  /** @type {k8s.ListPromise<Greeting>} */
  const list = () => custom.listNamespacedCustomObject(greetings);
  const path = `/apis/example.com/v1/namespaces/${namespace}/greetings`;
  const informer = k8s.makeInformer(config, path, list);
  informer.on("add", inTurn(greet));
  informer.on("update", inTurn(greet));
  informer.on("delete", inTurn(forget));
  informer.on("error", onError);
  await informer.start();
  return informer;
}
