"""Users' own messages, read by a mapping file or a decoding function."""

import json
from datetime import UTC, datetime
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testkit.results import assert_same_rows, read
from tests.brokers import IDLE, START, minutes, send
from wattprint.io.mapping import MappingDecoder, Reading, load_mapping, translate
from wattprint.io.mapping.file import Term
from wattprint.pipelines import Kafka, stream
from wattprint.schemas import InputError

NOW = 1_730_000_000


@pytest.fixture
def mapped(tmp_path):
    """A function from a mapping's text and a Kafka message to its readings and its problem."""

    def decode(text, body, arrival_s=NOW):
        (tmp_path / "map.toml").write_text(text)
        terms = load_mapping(tmp_path / "map.toml").terms
        value = body if isinstance(body, bytes) else json.dumps(body).encode()
        read = partial(MappingDecoder(terms, False).decode, terms, b"key", value, arrival_s)
        keyed, problem = translate(read, arrival_s)
        return [(key.decode(), *list(json.loads(v).items())[1:]) for key, v in keyed], problem

    return decode


def test_nested_fields_units_and_the_meter_in_the_body(mapped):
    text = """
    meter_field = "device.id"
    time = "ts"
    Unit = "kw"
    [Mains]
    field = ["obis.1-0:1.7.0", "-phases.1.out"]
    [battery]
    field = "storage"
    unit = "W"
    invert = true
    """
    body = {"device": {"id": 7}, "ts": NOW * 1000 + 250, "obis": {"1-0:1.7.0": "1.5"}}
    body |= {"phases": [{}, {"out": 0.25}], "storage": [100, 200]}
    time = "time", NOW + 0.25
    assert mapped(text, body) == (
        [("7", time, ("mains", 1250)), ("7", time, ("battery", -300))],
        "",
    )
    assert len(mapped(text, [body, body])[0]) == 4
    readings, problem = mapped(text, body | {"phases": []})
    assert [reading[2][0] for reading in readings] == ["battery"]
    assert problem == "it has no value for phases.1.out, which is part of mains"


@pytest.mark.parametrize(
    "time",
    [
        NOW,
        NOW * 10**3,
        NOW * 10**6,
        NOW * 10**9,
        str(NOW),
        "2024-10-27T04:33:20+01:00",
        "2024-10-27 03:33:20Z",
        "2024-10-27T04:33:20",
    ],
)
def test_times_as_devices_write_them(mapped, time):
    text = "[mains]\nfield = 'w'\ntime = 't'\ntimezone = 'Europe/Berlin'"
    assert mapped(text, {"w": 1, "t": time}, 0)[0] == [("key", ("time", NOW), ("mains", 1))]


@pytest.mark.parametrize("hour", [0, 1])
def test_the_hour_that_comes_twice_goes_by_the_arrival(mapped, hour):
    text = "[mains]\nfield = 'w'\ntime = 't'\ntimezone = 'Europe/Berlin'"
    true_s = datetime(2024, 10, 27, hour, 30, tzinfo=UTC).timestamp()
    ((_, time, _),), _ = mapped(text, {"w": 1, "t": "2024-10-27T02:30:00"}, true_s + 2)
    assert time == ("time", true_s)


@pytest.mark.parametrize("value", [b"312.5", b" +312.5\n", b'"312.5"', b"\xef\xbb\xbf312.5"])
def test_a_bare_number_is_dated_by_its_arrival(mapped, value):
    assert mapped("[mains]", value) == ([("key", ("time", NOW), ("mains", 312.5))], "")


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ({"w": None, "t": NOW}, "w is not a finite number"),
        ({"w": "nan", "t": NOW}, "w is not a finite number"),
        ({"w": True, "t": NOW}, "w is not a finite number"),
        ({"w": 1e12, "t": NOW}, "between -1e9 and 1e9"),
        ({"watts": 1, "t": NOW}, "it has no field w"),
        ({"w": 1}, "it has no time in t"),
        ({"w": 1, "t": 12.5}, "is the meter's clock set?"),
        ({"w": 1, "t": "2024-01-01T00:00:00"}, "has no time zone"),
        ({"w": 1, "t": "noon"}, "neither a Unix time nor"),
        (b'{"w": ', "malformed"),
        pytest.param(b"[" * 100_000, "malformed", id="deep"),
        pytest.param(b" " * 600_000, "oversized", id="large"),
    ],
)
def test_a_bad_message_is_refused_with_its_reason(mapped, body, problem):
    readings, found = mapped("[mains]\nfield = 'w'\ntime = 't'", body)
    assert (readings, problem in found) == ([], True)


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abt0"), inner),
)


@given(st.fixed_dictionaries({"a": ANY_JSON, "b": ANY_JSON, "t": ANY_JSON | st.just(NOW)}))
def test_no_json_surprises_the_decoder(body):
    terms = [Term("mains", field="a", time="t"), Term("battery", field="a.0", meter_field="b")]
    read = partial(MappingDecoder(terms, False).decode, terms, b"k", json.dumps(body).encode(), NOW)
    assert "raised" not in translate(read, NOW)[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it maps nothing"),
        ("[grid]\nfield = 'w'", "'grid' is neither a setting nor one of"),
        ("[mains]\nfeld = 'w'", r"\[mains\]: 'feld' is none of topic, field"),
        ("[mains]\nunit = 'kWh'", "map power, not energy"),
        ("[mains]\ntimezone = 'Berlin'", "is no time zone"),
        ("[mains]\ntime = 't'", "it needs a field"),
        ("[mains]\npreset = 'shelly'", "none of shelly-3em"),
        (
            "[[plug]]\npreset = 'Tasmota'",
            r"\[\[plug\]\] number 1: the preset tasmota needs a device",
        ),
        ("[mains]\ntopic = 'tele/+/SENSOR'", "has a wildcard"),
        ("[mains]\ntopic = 'a/x{meter}'", "one whole level"),
        ("[mains]\nfield = ['a', 'a']", "listed twice"),
        ("[mains\n", "line 1"),
    ],
)
def test_a_mistake_in_the_file_is_named(mapped, text, message):
    with pytest.raises(InputError, match=rf"map\.toml: .*{message}"):
        mapped(text, b"1")


def test_a_mapping_for_mqtt_is_refused_with_kafka(tmp_path):
    (tmp_path / "map.toml").write_text("[mains]\npreset = 'dsmr'")
    with pytest.raises(InputError, match="are for MQTT"):
        stream(Kafka("127.0.0.1:9"), [], tmp_path, mapping=tmp_path / "map.toml")


def test_a_mapping_and_a_function_give_the_rows_of_wattprints_own_messages(
    kafka, disaggregator, tmp_path
):
    def decode(key, value):
        body = json.loads(value)
        yield Reading(body["id"], datetime.fromtimestamp(body["ms"] / 1000, UTC), body["kw"] * 1000)

    send(kafka, minutes(range(90)))
    stream(kafka, disaggregator, tmp_path / "own", IDLE)
    theirs = Kafka(kafka.brokers, f"{kafka.topic_prefix}x")
    bodies = [{"id": "m", "ms": (START + 60 * k) * 1000, "kw": k / 1000} for k in range(90)]
    send(theirs, [(None, json.dumps(body).encode(), 0) for body in [{"id": "m"}, *bodies]])
    text = "[mains]\nfield = 'kw'\nunit = 'kW'\ntime = 'ms'\nmeter_field = 'id'"
    (tmp_path / "map.toml").write_text(text)
    for name, mapping, reason in [
        ("file", tmp_path / "map.toml", "it has no field kw"),
        ("function", decode, "the decoder raised KeyError: 'ms'"),
    ]:
        stream(theirs, disaggregator, tmp_path / name, IDLE, mapping=mapping)
        assert_same_rows(tmp_path / name, tmp_path / "own", ["power"])
        assert read(tmp_path / name, "rejects")["reason"].to_pylist() == [reason]
