"""A real Mosquitto on loopback, and a client that keeps all that it is sent."""

import getpass
import os
import shutil
import socket
import subprocess
import threading
import time

from paho.mqtt import client as paho

from deploy.services import HOST, free_ports

PROGRAM = shutil.which("mosquitto", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")


class Mosquitto:
    """``settings`` are further lines of its configuration, for its one listener."""

    def __init__(self, folder, *settings):
        (self.port,) = free_ports(1)
        self.folder, self.address = folder, f"{HOST}:{self.port}"
        folder.mkdir(parents=True, exist_ok=True)
        lines = [
            f"user {getpass.getuser()}",
            f"listener {self.port} {HOST}",
            "allow_anonymous true",
        ]
        lines += ["set_tcp_nodelay true", f"persistence_location {folder}/", *settings]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with (self.folder / "log").open("ab") as log:
            command = [PROGRAM, "-c", self.folder / "mosquitto.conf"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex((HOST, self.port)):
                    return
            time.sleep(0.02)
        raise RuntimeError((self.folder / "log").read_text())

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Client:
    """``seen`` has each (topic, text) that came, and ``last`` the latest text of each topic."""

    def __init__(self, broker, *topics):
        self.seen, self.last, ready = [], {}, threading.Event()
        self.client = client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe([(t, 1) for t in topics or ["nothing"]])
        client.on_subscribe, client.on_message = lambda *_: ready.set(), self._keep
        client.reconnect_delay_set(1, 1)
        client.connect(HOST, broker.port)
        client.loop_start()
        assert ready.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def send(self, topic, *payloads, retain=False):
        """Publish at QoS 1, and wait until the broker has all of them."""
        while not self.client.is_connected():
            time.sleep(0.02)
        for sent in [self.client.publish(topic, payload, 1, retain) for payload in payloads]:
            sent.wait_for_publish(30)

    def texts(self, topic):
        return [text for name, text in self.seen if name == topic]

    def _keep(self, client, _, message):
        self.last[message.topic] = text = message.payload.decode(errors="replace")
        self.seen.append((message.topic, text))
