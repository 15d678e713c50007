"""Signing in to a real broker, and what a stream checks and reports there."""

import base64
import bz2
import http.server
import json
import logging
import subprocess
import threading
import time
from types import SimpleNamespace

import apache_beam as beam
import pytest
from apache_beam.portability.api import beam_runner_api_pb2
from kafka import admin

from deploy import services
from testkit.object_store import NO_OTHER_AWS_SETTINGS
from tests.brokers import minutes, send
from tests.io import msk
from wattprint.io.kafka.checks import check_topics
from wattprint.io.kafka.connection import ROLES
from wattprint.io.kafka.group import MonitoredReader
from wattprint.io.kafka.reader import TopicReader
from wattprint.io.kafka.writer import TopicWriter
from wattprint.pipelines import Kafka, StreamOptions, replay, stream
from wattprint.pipelines.live import cluster
from wattprint.pipelines.stream import plan
from wattprint.schemas import WattprintError
from wattprint.schemas.messages import MAX_FRAME_BYTES, MAX_KEY_BYTES
from wattprint.schemas.site import Site

SECRET = "correct-horse"


@pytest.fixture(scope="module")
def guarded(java, tmp_path_factory):
    """A broker with a listener for each way of signing in. The user `guest` has no rights."""
    folder = tmp_path_factory.mktemp("tls")
    names = "PLAINTEXT", "CONTROLLER", "SASL_SSL", "SSL", "BEHIND_MSK", "MSK"
    ports = dict(zip(names, services.free_ports(6), strict=True))
    openssl = "openssl req -x509 -newkey rsa -noenc -subj /CN=fleet -keyout key.pem -out ca.pem"
    openssl += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(openssl.split(), cwd=folder, check=True, capture_output=True)
    pair = folder / "pair.pem"
    pair.write_text((folder / "key.pem").read_text() + (folder / "ca.pem").read_text())
    at = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    advertised = {name: at[name] for name in names[:4]} | {"BEHIND_MSK": at["MSK"]}
    logins = {
        "plain": f'plain.PlainLoginModule required user_fleet="{SECRET}" user_guest="{SECRET}";',
        "scram-sha-256": "scram.ScramLoginModule required;",
        "scram-sha-512": "scram.ScramLoginModule required;",
        "oauthbearer": "oauthbearer.OAuthBearerLoginModule required "
        "unsecuredLoginStringClaim_sub=broker;",
    }
    settings = {
        "listeners": ",".join(f"{name}://{at[name]}" for name in names[:5]),
        "advertised.listeners": ",".join(f"{name}://{to}" for name, to in advertised.items()),
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,"
        "PLAINTEXT:PLAINTEXT,BEHIND_MSK:PLAINTEXT",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pair,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(logins).upper(),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:fleet;User:CN=fleet",
        "offsets.topic.num.partitions": "1",
    } | {
        f"listener.name.sasl_ssl.{name}.sasl.jaas.config": f"org.apache.kafka.common.security.{how}"
        for name, how in logins.items()
    }
    with services.Kafka(folder, (ports["PLAINTEXT"], ports["CONTROLLER"]), settings):
        yield SimpleNamespace(at=at, ports=ports, ca=folder / "ca.pem", pair=pair)


@pytest.fixture
def config(guarded, tmp_path):
    path = tmp_path / "kafka.toml"
    path.write_text(f'ssl_cafile = "{guarded.ca}"\nsasl_username = "fleet"\n')
    return path


def test_a_stream_signs_in_and_keeps_the_secret(
    guarded, config, disaggregator, folders, tmp_path, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    kafka, out = Kafka(guarded.at["SASL_SSL"], config_file=str(config)), tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setenv("WATTPRINT_KAFKA_SASL_PASSWORD", SECRET)
        replay([], kafka, simulate=1)
    config.write_text(config.read_text() + f'sasl_password = "{SECRET}"')
    assert stream(kafka, folders["power"], out, StreamOptions(0.5)).estimates == 1440
    assert SECRET not in caplog.text
    assert not any(SECRET.encode() in p.read_bytes() for p in out.rglob("*") if p.is_file())

    pipeline = beam.Pipeline("FnApiRunner")
    job = plan(kafka, {"power": disaggregator}, str(out), StreamOptions(), Site())
    cluster.build(job, pipeline, {kafka.topic("power"): ""})
    graph = b"".join(pickled_steps(pipeline))
    assert str(config).encode() in graph
    assert SECRET.encode() not in graph


def pickled_steps(pipeline):
    """Beam compresses what it pickles, so a plain search of the graph would find nothing."""
    for step in pipeline.to_runner_api().components.transforms.values():
        if step.spec.urn == "beam:transform:pardo:v1":
            yield bz2.decompress(
                base64.b64decode(
                    beam_runner_api_pb2.ParDoPayload.FromString(step.spec.payload).do_fn.payload
                )
            )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"SASL_PASSWORD": "wrong-horse"}, "any password"),
        ({}, "needs both"),
        ({"SASL_PASSWORD": SECRET, "SSL_CAFILE": "absent.pem"}, "absent.pem is not a file"),
        ({"SASL_PASSWORD": SECRET, "SECURITY_PROTOCOL": "plaintext"}, "TLS setting"),
        ({"SASL_PASSWORD": SECRET, "SASL_MECHANISM": "magic"}, "sasl_mechanism"),
    ],
)
def test_wrong_settings_are_named(guarded, config, monkeypatch, settings, message):
    monkeypatch.setattr("wattprint.io.kafka.connection._CONNECT_MS", 2000)
    for name, value in settings.items():
        monkeypatch.setenv(f"WATTPRINT_KAFKA_{name}", value)
    with pytest.raises(WattprintError, match=message) as error:
        Kafka(guarded.at["SASL_SSL"], config_file=str(config)).ensure_topics(["any"])
    assert "horse" not in str(error.value)


def test_an_unknown_certificate_is_refused(guarded, monkeypatch):
    monkeypatch.setattr("wattprint.io.kafka.connection._CONNECT_MS", 2000)
    monkeypatch.setenv("WATTPRINT_KAFKA_SASL_USERNAME", "fleet")
    monkeypatch.setenv("WATTPRINT_KAFKA_SASL_PASSWORD", SECRET)
    with pytest.raises(WattprintError, match=r"(?i)certificate"):
        Kafka(guarded.at["SASL_SSL"]).ensure_topics(["any"])


@pytest.fixture
def sign_in(guarded, monkeypatch):
    monkeypatch.setattr("wattprint.io.kafka.connection._CONNECT_MS", 4000)

    def with_settings(listener, prefix="any", **settings):
        for name, value in ({"ssl_cafile": guarded.ca} | settings).items():
            monkeypatch.setenv(f"WATTPRINT_KAFKA_{name.upper()}", str(value))
        return Kafka(guarded.at[listener], prefix)

    return with_settings


def passes_a_message(kafka):
    send(kafka, [(b"m", stamp := str(time.time()).encode(), 0)])
    reader = TopicReader(kafka.settings(), [kafka.topic("power")], {})
    values = [message.value for message in reader.read_to_end()]
    reader.close()
    return values[-1] == stamp


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_scram(guarded, sign_in, mechanism):
    with Kafka(guarded.at["PLAINTEXT"]).admin() as brokers:
        account = admin.UserScramCredentialUpsertion("fleet", mechanism, SECRET)
        brokers.alter_user_scram_credentials([account])
    account = {"sasl_username": "fleet", "sasl_password": SECRET}
    assert passes_a_message(sign_in("SASL_SSL", sasl_mechanism=mechanism.lower(), **account))


def test_a_client_certificate(guarded, sign_in):
    with pytest.raises(WattprintError, match="TLS setting"):
        sign_in("SSL").ensure_topics(["any"])
    assert passes_a_message(sign_in("SSL", ssl_certfile=guarded.ca, ssl_keyfile=guarded.pair))


def test_oauth(sign_in):
    forms = []

    class Issuer(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            forms.append(self.rfile.read(int(self.headers["Content-Length"])))
            is_known = base64.b64decode(self.headers["Authorization"][6:]) == b"fleet:a%2Bb"
            parts = {"alg": "none"}, {"sub": "fleet", "exp": round(time.time()) + 600}
            encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in parts)
            token = "".join(part.decode().rstrip("=") + "." for part in encoded)
            self.send_response(200 if is_known else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": token, "expires_in": 600}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Issuer) as issuer:
        threading.Thread(target=issuer.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{issuer.server_port}/token"
        account = {"oauth_token_url": url, "oauth_scope": "kafka", "sasl_username": "fleet"}
        assert passes_a_message(sign_in("SASL_SSL", sasl_password="a+b", **account))
        assert forms == [b"grant_type=client_credentials&scope=kafka"]
        with pytest.raises(WattprintError, match=f"no token from {url}: HTTP Error 401"):
            sign_in("SASL_SSL", sasl_password="wrong", **account).ensure_topics(["any"])
        issuer.shutdown()


def test_msk_iam(guarded, sign_in, monkeypatch):
    keys = {"AWS_ACCESS_KEY_ID": msk.KEY, "AWS_SECRET_ACCESS_KEY": msk.SECRET}
    for name, value in (NO_OTHER_AWS_SETTINGS | keys).items():
        monkeypatch.setenv(name, value)
    kafka = sign_in("MSK", sasl_mechanism="aws_msk_iam")
    with msk.gate(guarded.ports["MSK"], guarded.ports["BEHIND_MSK"], guarded.pair):
        assert passes_a_message(kafka)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        with pytest.raises(WattprintError, match="Access denied"):
            kafka.ensure_topics(["any"])
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    with pytest.raises(WattprintError, match="needs a region"):
        kafka.settings()


def test_missing_rights_are_named(guarded, sign_in, caplog):
    owner = Kafka(guarded.at["PLAINTEXT"], "rights")
    roles = "power", "estimates", "alerts"
    owner.ensure_topics([owner.topic(role) for role in roles])
    send(owner, minutes(range(3)))

    def allow(*rights):
        acls = [
            admin.ACL(
                "User:guest",
                "*",
                admin.ACLOperation[right],
                admin.ACLPermissionType.ALLOW,
                admin.ResourcePattern(admin.ResourceType.TOPIC, owner.topic(role)),
            )
            for right, role in rights
        ]
        with pytest.MonkeyPatch.context() as patch:
            for name in ("SSL_CAFILE", "SASL_USERNAME", "SASL_PASSWORD"):
                patch.delenv(f"WATTPRINT_KAFKA_{name}")
            with owner.admin() as brokers:
                brokers.create_acls(acls)
        time.sleep(0.5)

    guest = sign_in("SASL_SSL", "rights", sasl_username="guest", sasl_password=SECRET)
    with pytest.raises(WattprintError, match=r"sees no topic rights\.power, and may not create"):
        guest.ensure_topics([guest.topic("power")])
    allow(("READ", "power"), ("READ", "estimates"), ("WRITE", "alerts"))
    with pytest.raises(WattprintError, match="lacks") as error:
        check_topics(guest, roles)
    lacking = set(str(error.value).partition("lacks ")[2].split(", "))
    assert lacking == {"WRITE on rights.estimates", "READ on rights.alerts"}
    allow(("WRITE", "estimates"), ("READ", "alerts"))
    (note,) = check_topics(guest, roles)
    assert note.startswith("without DESCRIBE_CONFIGS")

    reader = MonitoredReader(guest.group, guest.settings(), [guest.topic("power")], {})
    assert len(list(reader.read_to_end())) == 3
    reader.close()
    assert "rights.stream refuses its offsets (GroupAuthorizationFailedError)" in caplog.text


@pytest.mark.parametrize("role", ["power", "alerts", "estimates"])
def test_a_compacted_topic_is_refused_unless_the_files_have_its_messages(kafka, role):
    with kafka.admin() as brokers:
        compacted = {"num_partitions": 1, "configs": {"cleanup.policy": "compact,delete"}}
        brokers.create_topics({kafka.topic(role): compacted}, wait_for_metadata=True)
    if role == "estimates":
        assert "is compacted" in check_topics(kafka, [role])[0]
    else:
        with pytest.raises(WattprintError, match=f"{role} is compacted"):
            check_topics(kafka, [role])


def test_new_topics_pass_the_checks_and_take_the_largest_frame(kafka):
    kafka.ensure_topics([kafka.topic(role) for role in ROLES])
    assert check_topics(kafka, ROLES) == []
    writer = TopicWriter(kafka.settings(), 60)
    writer.send(kafka.topic("waveforms"), "m" * MAX_KEY_BYTES, bytes(MAX_FRAME_BYTES))
    writer.flush()
    writer.close()
    of_others = Kafka(kafka.brokers, topics={"waveforms": kafka.topic("events")})
    assert "set its max.message.bytes" in check_topics(of_others, ["waveforms"])[0]


@pytest.mark.parametrize(
    ("topics", "message"),
    [
        ({"readings": "a"}, "readings is none of power"),
        ({"power": "a b"}, "only letters"),
        ({"power": "wattprint.alerts"}, "cannot serve as two"),
    ],
)
def test_wrong_topic_names_are_refused(topics, message):
    with pytest.raises(WattprintError, match=message):
        Kafka("127.0.0.1:9", topics=topics)
