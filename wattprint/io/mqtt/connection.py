"""One connection to an MQTT broker, which comes back by itself when the broker does."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from wattprint.io.mqtt.settings import Login
from wattprint.schemas import WattprintError

_CONNECT_S = 10
_KEEPALIVE_S = 30
_LONGEST_RETRY_S = 5
_MOST_UNCONFIRMED = 5000
"""MQTT numbers the messages in flight with 16 bits, so there cannot be any number of them."""
_SETTLE_S = 5


class Connection:
    """A client with a network thread of its own, in which the callbacks run.

    Args:
        login: The broker and the account.
        client_id: The name by which the broker knows the session.
        is_persistent: Whether the broker is to keep messages for this client while it is away.
        topics: The filters to subscribe to.
        on_message: Is given each message's topic and payload, except for retained ones, which are
            old. The broker is told that a message has arrived only once this returns.
        on_connect: Is called after each connection, with whether the broker kept the session.
        will: The topic that the broker is to set to ``offline`` if the connection breaks.
    """

    def __init__(
        self,
        login: Login,
        client_id: str,
        is_persistent: bool,
        topics: Sequence[str],
        on_message: Callable[[str, bytes], None],
        on_connect: Callable[[bool], None],
        will: str | None = None,
    ) -> None:
        self.login, self.topics, self.qos = login, topics, int(is_persistent)
        self.on_message, self.on_connect = on_message, on_connect
        self.failure: BaseException | None = None
        """What ended the network thread, if anything has."""
        self._answered, self._refusal = threading.Event(), ""
        self._is_subscribed = False
        self._unconfirmed: deque[paho.MQTTMessageInfo] = deque()
        self._lock = threading.Lock()
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2, client_id, clean_session=not is_persistent
        )
        client.username_pw_set(login.username, login.password)
        if login.tls:
            client.tls_set_context(login.tls)
        if will:
            client.will_set(will, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, _LONGEST_RETRY_S)
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_message, client.on_disconnect = self._received, self._disconnected

    def open(self) -> None:
        """Connect and subscribe, or raise ``WattprintError``."""
        hint = "check the address, that the broker is up, and any TLS setting"
        try:
            self._client.connect(self.login.host, self.login.port, _KEEPALIVE_S)
        except OSError as error:
            cause = f"{error.strerror or error}; {hint}"
        else:
            self._client.loop_start()
            is_answered = self._answered.wait(_CONNECT_S)
            cause = self._refusal if is_answered else f"it does not answer; {hint}"
        if cause:
            self.close()
            raise WattprintError(f"MQTT at {self.login!r}: {cause}")

    def close(self) -> None:
        self.settle()
        self._client.disconnect()
        self._client.loop_stop()

    @property
    def is_connected(self) -> bool:
        """Whether the client is connected and subscribed."""
        return self._is_subscribed and self._client.is_connected()

    def publish(
        self, topic: str, payload: str | bytes, retain: bool = False
    ) -> paho.MQTTMessageInfo:
        """Queue a message, which is sent after each reconnection until the broker confirms it."""
        receipt = self._client.publish(topic, payload, qos=1, retain=retain)
        if receipt.rc == paho.MQTT_ERR_NO_CONN:
            # The message is queued all the same, but with this code its receipt would raise.
            receipt.rc = paho.MQTT_ERR_SUCCESS
        with self._lock:
            self._unconfirmed.append(receipt)
        return receipt

    def wait_for_room(self) -> None:
        """Wait while very many messages are unconfirmed. Do not call this from a callback."""
        while self._count_unconfirmed() > _MOST_UNCONFIRMED and not self.failure:
            time.sleep(0.01)

    def settle(self) -> None:
        """Wait a few seconds for the broker to confirm all messages, unless it is away."""
        deadline = time.monotonic() + _SETTLE_S
        while self._count_unconfirmed() and self.is_connected and time.monotonic() < deadline:
            time.sleep(0.01)

    def _count_unconfirmed(self) -> int:
        with self._lock:
            receipts = self._unconfirmed
            while receipts and (receipts[0].rc or receipts[0].is_published()):
                receipts.popleft()
            return len(receipts)

    def _connected(self, client: paho.Client, _: Any, flags: Any, reason: Any, __: Any) -> None:
        if reason.is_failure:
            self._refuse(f"it refused the connection ({reason}); check the user name and password")
            return
        # What was missed must be dealt with before the first new message comes.
        self.on_connect(flags.session_present)
        if self.topics:
            client.subscribe([(topic, self.qos) for topic in self.topics])
        else:
            self._subscribed(client, None, 0, [], None)

    def _subscribed(self, client: paho.Client, _: Any, mid: int, reasons: Any, __: Any) -> None:
        for topic, reason in zip(self.topics, reasons, strict=True):
            if reason.is_failure:
                self._refuse(f"this account may not read {topic}")
                return
        self._refusal, self._is_subscribed = "", True
        self._answered.set()

    def _disconnected(self, *_: Any) -> None:
        self._is_subscribed = False
        if not self._answered.is_set():
            self._refuse("it hung up; check whether it needs TLS, or a client's certificate")

    def _refuse(self, cause: str) -> None:
        if self._answered.is_set() and cause != self._refusal:
            logging.getLogger(__name__).warning("MQTT at %r: %s", self.login, cause)
        self._refusal = cause
        self._answered.set()

    def _received(self, client: paho.Client, _: Any, message: paho.MQTTMessage) -> None:
        try:
            if not message.retain:
                self.on_message(message.topic, bytes(message.payload))
        except Exception as error:
            # This ends the thread with the message unconfirmed, so the broker keeps it.
            self.failure = error
            raise SystemExit from None
