import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from deploy import services
from wattprint.data import Home, discover, load_signatures, simulator
from wattprint.evaluation import fit_disaggregator
from wattprint.io.kafka import Kafka
from wattprint.models import HarmonicIdentifier, StepNet, save_model

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    default = Path(__file__).parents[2] / "shared" / "data"
    parser.addoption("--data", type=Path, default=default, help="the folder of real recordings")


def pytest_collection_modifyitems(items):
    """The longest file starts first, or one process would end up alone with it."""
    items.sort(key=lambda item: item.path.name != "test_flink.py")


@pytest.fixture(scope="session")
def real(request):
    folder = request.config.getoption("--data")
    if not folder.is_dir():
        pytest.skip("the real recordings are absent; name their folder with --data")
    return folder


@pytest.fixture(scope="session")
def released(real):
    """What the release e80073b stored. It lies beside the real recordings."""
    if not (folder := real.parent / "released" / "e80073b").is_dir():
        pytest.skip("the release's stored models and results are absent")
    return folder


@pytest.fixture(scope="session")
def home():
    return Home(3)


@pytest.fixture(scope="session")
def disaggregator(home):
    return fit_disaggregator(StepNet(remixes=5, steps=600), [home.power(4)])


@pytest.fixture(scope="session")
def recordings(home, tmp_path_factory):
    return simulator.write_recordings(home, tmp_path_factory.mktemp("recordings"))


@pytest.fixture(scope="session")
def signatures(recordings):
    return load_signatures(discover(recordings).recordings)


@pytest.fixture(scope="session")
def identifier(signatures):
    return HarmonicIdentifier().fit(*signatures.examples)


@pytest.fixture(scope="session")
def folders(disaggregator, identifier, tmp_path_factory):
    """Both models, saved."""
    root = tmp_path_factory.mktemp("models")
    save_model(disaggregator, root / "power")
    save_model(identifier, root / "waveform")
    return {"power": root / "power", "waveform": root / "waveform"}


@pytest.fixture(scope="session")
def java():
    if missing := services.missing_tools():
        pytest.skip(f"Kafka and Flink need Java 25 and Maven, but {missing[0]} is not on PATH")
    with pytest.MonkeyPatch.context() as patch:
        # These servers live for minutes, and would spend most of that on Java's slower compiler.
        patch.setenv("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")
        yield


@pytest.fixture(scope="session")
def broker(java, tmp_path_factory):
    with services.Kafka(tmp_path_factory.mktemp("kafka"), services.free_ports(2)) as running:
        yield running


@pytest.fixture
def kafka(broker):
    """Topics of the test's own, which do not exist yet."""
    return Kafka(broker.brokers, uuid.uuid4().hex)
