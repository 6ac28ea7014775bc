"""The built-in agent on a real small model, such as SmolLM2-135M-Instruct, served by llama.cpp on loopback."""

import json
import os
import shutil
import socket
import subprocess
import time
from threading import Event

import httpx
import pytest

from babysitter.runner.executors.builtin import ask_builtin_agent
from babysitter.runner.job import Job
from babysitter.runner.options import RunnerOptions

MODEL_FILE = os.environ.get("BABYSITTER_TEST_GGUF")
SERVER = shutil.which("llama-server")

pytestmark = pytest.mark.skipif(
    not (MODEL_FILE and SERVER), reason="needs llama-server on PATH, and a chat model's file in BABYSITTER_TEST_GGUF"
)


@pytest.fixture
def model_url(user):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    limits = ["--ctx-size", "8192", "--n-predict", "60", "--temp", "0", "--threads", "1", "--parallel", "1"]
    command = [SERVER, "--model", MODEL_FILE, "--host", "127.0.0.1", "--port", str(port), *limits]
    with open(user.home / "server.log", "w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            client = httpx.Client(transport=httpx.HTTPTransport(retries=7))
            while client.get(f"http://127.0.0.1:{port}/health").status_code == 503:
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_a_small_model_fills_a_schema(user, model_url):
    city = {"type": "string", "enum": ["Berlin", "Paris", "Rome"]}
    schema = {"type": "object", "required": ["city"], "properties": {"city": city}, "additionalProperties": False}
    job = Job({}, user.project, user.home / "task", RunnerOptions(base_url=model_url), Event())

    reply = ask_builtin_agent(job, "Which city is the capital of France?", schema, "small", 240)

    assert json.loads(reply.text) == {"city": "Paris"}
    assert reply.usage["inputTokens"] > 0 and reply.usage["costUsd"] is None
