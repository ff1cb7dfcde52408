/** The official client, on the server that KUBECONFIG names. */

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { EventEmitter, on, once } from "node:events";
import { PassThrough, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";

import * as k8s from "@kubernetes/client-node";

import { startGreeter } from "../src/greeter.js";

/** How long a test waits for anything. Only a test that fails reaches it. */
const patience = { timeout: 60_000 };

const config = new k8s.KubeConfig();
config.loadFromDefault();
const core = config.makeApiClient(k8s.CoreV1Api);
const objects = k8s.KubernetesObjectApi.makeApiClient(config);
const namespace = "default";

/**
 * Repeats a check until it no longer throws.
 *
 * @param {() => Promise<void>} check
 */
async function eventually(check) {
  const deadline = Date.now() + patience.timeout / 2;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) {
        throw error;
      }
      await setTimeout(20);
    }
  }
}

describe("objects", () => {
  test("one is created, read, replaced and deleted", patience, async () => {
    const name = "first";
    const created = await core.createNamespacedSecret({
      namespace,
      body: { metadata: { name }, stringData: { text: "ahoy" } },
    });
    assert.deepEqual(created.data, { text: "YWhveQ==" });
    assert.deepEqual(await core.readNamespacedSecret({ namespace, name }), created);

    // The client sends the times that it has read back with milliseconds.
    const body = { ...created, data: { text: "Ynll" } };
    const replaced = await core.replaceNamespacedSecret({ namespace, name, body });
    assert.deepEqual(replaced.data, body.data);
    await assert.rejects(core.replaceNamespacedSecret({ namespace, name, body }), { code: 409 });

    const status = await core.deleteNamespacedSecret({ namespace, name });
    assert.equal(status.details.uid, created.metadata.uid);
    await assert.rejects(core.readNamespacedSecret({ namespace, name }), { code: 404 });
  });

  test("a list comes in pages", patience, async () => {
    for (const name of ["a", "b", "c"]) {
      await core.createNamespacedConfigMap({ namespace, body: { metadata: { name, labels: { paged: "true" } } } });
    }

    const query = { namespace, labelSelector: "paged", limit: 2 };
    const first = await core.listNamespacedConfigMap(query);
    const second = await core.listNamespacedConfigMap({ ...query, _continue: first.metadata._continue });
    const names = [first, second].map((page) => page.items.map((item) => item.metadata.name));
    assert.deepEqual(names, [["a", "b"], ["c"]]);
    assert.equal(second.metadata._continue, undefined);
  });

  test("each kind of patch treats a list in its own way", patience, async () => {
    const name = "patched";
    const service = k8s.loadYaml(`
      apiVersion: v1
      kind: Service
      metadata: {name: ${name}}
      spec: {ports: [{name: a, port: 1}]}
    `);
    await objects.create(service);

    const portsAfter = async (strategy, body) => {
      const options = k8s.setHeaderOptions("Content-Type", strategy);
      const patched = await core.patchNamespacedService({ namespace, name, body, fieldManager: "test" }, options);
      return patched.spec.ports.map(({ port }) => port).sort();
    };
    const only = (port) => ({ ...service, spec: { ports: [{ name: `p${port}`, port }] } });
    const { JsonPatch, MergePatch, ServerSideApply, StrategicMergePatch } = k8s.PatchStrategy;

    assert.deepEqual(await portsAfter(StrategicMergePatch, only(2)), [1, 2]);
    assert.deepEqual(await portsAfter(MergePatch, only(3)), [3]);
    assert.deepEqual(await portsAfter(ServerSideApply, only(4)), [3, 4]);
    assert.deepEqual(await portsAfter(ServerSideApply, only(5)), [3, 5]);
    assert.deepEqual(await portsAfter(JsonPatch, [{ op: "remove", path: "/spec/ports/0" }]), [5]);
  });

  test("a refusal names the field", patience, async () => {
    const greeting = {
      apiVersion: "example.com/v1",
      kind: "Greeting",
      metadata: { name: "never" },
      spec: { times: 0 },
    };
    await assert.rejects(objects.create(greeting), {
      code: 422,
      message: /spec.times in body should be greater than or equal to 1/,
    });
  });
});

describe("watches", () => {
  test("one tells of each change", patience, async (t) => {
    const name = "watched";
    const emitter = new EventEmitter();
    const events = on(emitter, "event");
    const next = async () => (await events.next()).value;

    const created = await core.createNamespacedConfigMap({ namespace, body: { metadata: { name } } });
    const watch = await new k8s.Watch(config).watch(
      `/api/v1/namespaces/${namespace}/configmaps`,
      { fieldSelector: `metadata.name=${name}` },
      (type, object) => emitter.emit("event", type, object.data?.text),
      (error) => emitter.emit("event", "ended", error),
    );
    t.after(() => watch.abort());
    assert.deepEqual(await next(), ["ADDED", undefined]);

    await core.replaceNamespacedConfigMap({ namespace, name, body: { ...created, data: { text: "ahoy" } } });
    assert.deepEqual(await next(), ["MODIFIED", "ahoy"]);
    await core.deleteNamespacedConfigMap({ namespace, name });
    assert.deepEqual(await next(), ["DELETED", "ahoy"]);
  });

  test("an informer drives the operator through a Greeting's whole life", patience, async (t) => {
    const name = "greeted";
    const greeting = { apiVersion: "example.com/v1", kind: "Greeting", metadata: { namespace, name }, spec: {} };
    await objects.create(greeting);

    const informer = await startGreeter(config, namespace, (error) => t.diagnostic(String(error)));
    t.after(() => informer.stop());
    const says = (text) =>
      eventually(async () => {
        assert.deepEqual(informer.get(name, namespace).status, { text });
        assert.deepEqual((await core.readNamespacedConfigMap({ namespace, name })).data, { text });
      });
    await says("Hello, world");

    await objects.replace({ ...(await objects.read(greeting)), spec: { whom: "harbour" } });
    await says("Hello, harbour");

    await objects.delete(greeting);
    await eventually(() => assert.rejects(core.readNamespacedConfigMap({ namespace, name }), { code: 404 }));
    assert.equal(informer.get(name, namespace), undefined);
  });
});

describe("the pod web", () => {
  /**
   * Runs a command to its end.
   *
   * @param {string[]} command
   * @param {Readable | null} stdin
   */
  async function exec(command, stdin = null) {
    const [stdout, stderr] = [new PassThrough(), new PassThrough()];
    const { promise: status, resolve } = Promise.withResolvers();
    await new k8s.Exec(config).exec(namespace, "web", "web", command, stdout, stderr, stdin, false, resolve);
    const [output, errors] = await Promise.all([text(stdout), text(stderr)]);
    return { output, errors, status: await status };
  }

  test("its log is read and followed", patience, async () => {
    assert.equal(await core.readNamespacedPodLog({ namespace, name: "web" }), "web has started\n");

    const log = new PassThrough();
    await new k8s.Log(config).log(namespace, "web", "web", log, { follow: true });
    assert.equal(String(await once(log, "data")), "web has started\n");
  });

  test("a command reads its input to the end", patience, async () => {
    const input = "ahoy\n".repeat(100_000);
    const { output, status } = await exec(["cat"], Readable.from([Buffer.from(input)]));
    assert.ok(output === input, `${output.length} bytes came back`);
    assert.equal(status.status, "Success");
  });

  test("a command that fails has its exit code", patience, async () => {
    const { errors, status } = await exec(["missing"]);
    assert.equal(errors, "missing: not found\n");
    assert.equal(status.reason, "NonZeroExitCode");
    assert.deepEqual(status.details.causes, [{ reason: "ExitCode", message: "127" }]);
  });

  test("a port is forwarded", patience, async (t) => {
    const [input, output] = [new PassThrough(), new PassThrough()];
    const socket = await new k8s.PortForward(config).portForward(namespace, "web", [80], output, null, input);
    t.after(() => socket.close());

    input.write("ahoy");
    let echoed = "";
    for await (const chunk of output) {
      echoed += chunk;
      if (echoed.length >= 4) {
        break;
      }
    }
    assert.equal(echoed, "ahoy");
  });
});
