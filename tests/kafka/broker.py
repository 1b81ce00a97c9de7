"""A real Apache Kafka for tests and benchmarks: in a container where Docker answers, else from Apache's jars."""

import functools
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "kafka"
LAUNCHER = runpy.run_path(str(SCRIPT))
HOST, VERSION = LAUNCHER["HOST"], LAUNCHER["VERSION"]
CRASH_SAFE_VERSION = "4.2.2"
"""Later ones can leave a transaction hanging when the only broker crashes in a commit (KAFKA-20734)."""


class JarBroker:
    def __init__(self, folder, settings=None, version=VERSION):
        self.folder, self._version = folder, version
        port, secure_port = LAUNCHER["free_ports"](2)
        self.address, self.secure_address = f"{HOST}:{port}", f"{HOST}:{secure_port}"
        self.options = [f"--port={port}"]
        if settings:
            self.options += [f"--secure-port={secure_port}", *(f"--set={k}={v}" for k, v in settings.items())]

    def start(self):
        assert self._script("start", f"--version={self._version}", *self.options).split()[-1] == self.address
        self.options = []

    def stop(self, crash=False):
        self._script("stop", *(["--kill"] if crash else []))

    def remove(self):
        self._script("stop", "--kill", "--wipe")

    def send_signal(self, number):
        os.kill(LAUNCHER["running_pid"](Path(self.folder).resolve()), number)

    def _script(self, *arguments):
        result = subprocess.run(
            [sys.executable, SCRIPT, *arguments, f"--dir={self.folder}"], capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout


class ThreeBrokers(ExitStack):
    """One cluster with replication 3. Each node is a broker and a controller; `nodes` holds them by id."""

    def __enter__(self):
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="brokers-")))
        self.nodes = {number: JarBroker(folder / str(number)) for number in (1, 2, 3)}
        self.address = ",".join(node.address for node in self.nodes.values())
        # Each node's spare port serves its controller.
        shared = {
            "controller.quorum.voters": ",".join(f"{n}@{node.secure_address}" for n, node in self.nodes.items()),
            **{f"{kind}.replication.factor": 3 for kind in ("default", "offsets.topic", "transaction.state.log")},
            **dict.fromkeys(("min.insync.replicas", "transaction.state.log.min.isr"), 2),
        }
        for number, node in self.nodes.items():
            own = {"node.id": number, "listeners": f"PLAINTEXT://{node.address},CONTROLLER://{node.secure_address}"}
            node.options += [
                "--cluster-id=dGhyZWUtYnJva2Vycy0wMQ",
                *(f"--set={k}={v}" for k, v in (shared | own).items()),
            ]
            self.callback(node.remove)
        try:
            with ThreadPoolExecutor() as together:  # No node serves until two are up.
                list(together.map(JarBroker.start, self.nodes.values()))
        except BaseException:
            self.close()
            raise
        return self


class ContainerBroker:
    """Its ports are the same inside and out, and fixed, so that clients find it again after a restart."""

    def __init__(self, folder, settings=None, version=VERSION):
        from testcontainers.core.container import DockerContainer

        self._port, secure_port = LAUNCHER["free_ports"](2)
        self.address, self.secure_address = f"{HOST}:{self._port}", f"{HOST}:{secure_port}"
        ports = {"PLAINTEXT": self._port} | ({"SECURE": secure_port} if settings else {})
        config = LAUNCHER["ONE_NODE"] | (settings or {})
        config["advertised.listeners"] = ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items())
        config["listeners"] = ",".join(f"{name}://:{port}" for name, port in (ports | {"CONTROLLER": 9093}).items())
        config["controller.quorum.voters"] = "1@localhost:9093"
        self._container = DockerContainer(f"apache/kafka:{version}")
        for name, value in config.items():
            self._container.with_env("KAFKA_" + name.upper().replace(".", "_").replace("-", "___"), value)
        for port in ports.values():
            self._container.with_bind_ports(port, (HOST, port))
        self._created = False

    def start(self):
        (self._container.get_wrapped_container() if self._created else self._container).start()
        self._created = True
        deadline = time.monotonic() + LAUNCHER["START_TIMEOUT_S"]
        while not LAUNCHER["serves"](self._port):
            assert time.monotonic() < deadline, self._container.get_logs()
            time.sleep(0.2)

    def stop(self, crash=False):
        self._container.get_wrapped_container().stop(timeout=0 if crash else LAUNCHER["STOP_TIMEOUT_S"])

    def remove(self):
        self._container.stop()


@functools.cache
def broker_class():
    """None on a machine that has neither Docker nor Java and Maven."""
    if shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0:
        return ContainerBroker
    return JarBroker if shutil.which("java") and shutil.which("mvn") else None


@contextmanager
def temporary_broker(settings=None, version=VERSION):
    """`settings` are those of a SASL_SSL listener named SECURE, which is there only if they are given."""
    with tempfile.TemporaryDirectory(prefix="broker-") as folder:
        broker = broker_class()(folder, settings, version)
        try:
            broker.start()
            yield broker
        finally:
            broker.remove()
