import pytest

from testkit import mosquitto as kit


@pytest.fixture
def start_mosquitto(tmp_path):
    """Starts a broker of the test's own, with further lines of configuration."""
    if not kit.PROGRAM:
        pytest.skip("Mosquitto is not installed")
    brokers = []

    def start(*settings):
        brokers.append(kit.Mosquitto(tmp_path / f"broker{len(brokers)}", *settings))
        return brokers[-1].__enter__()

    yield start
    for broker in brokers:
        broker.stop()


@pytest.fixture
def mosquitto(start_mosquitto):
    return start_mosquitto()
