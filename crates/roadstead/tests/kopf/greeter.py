"""An operator that keeps a ConfigMap for each Greeting."""

import json
import subprocess
from typing import Any

import kopf

GREETINGS = "greetings.example.com"


def run_kubectl(*words: str, given: str = "") -> None:
    subprocess.run(["kubectl", *words], input=given, text=True, check=True)


@kopf.on.create(GREETINGS, id="greeted")
@kopf.on.update(GREETINGS, id="greeted")
def greet(name: str, body: kopf.Body, **_: Any) -> dict[str, str]:
    text = f"Hello, {body.spec['whom']}"
    child = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name},
        "data": {"text": text},
    }
    kopf.adopt(child, owner=body)
    run_kubectl("apply", "--server-side", "--filename=-", given=json.dumps(child))
    kopf.info(body, reason="Greeted", message=text)
    return {"text": text}


@kopf.on.delete(GREETINGS)
def take_leave(name: str, **_: Any) -> None:
    run_kubectl("create", "configmap", f"{name}-farewell")
