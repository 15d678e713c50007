"""Two legs and three phases: their events, and the files and frames that carry them."""

import struct
from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import panel
from wattprint.data import ReadOptions, discover, read_waveform
from wattprint.data.simulator import write_waveform
from wattprint.schemas import InputError
from wattprint.schemas.frames import decode_frame, encode_frame
from wattprint.signal.events import find_events
from wattprint.signal.windows import WaveformWindowing

THREE = panel([(0, 100)], [(0, 200)], [(0, 300)], seconds=0.1)


def listed(*blocks):
    return [(e.change, e.phase, round(e.watts, -1)) for block in blocks for e in block.rows()]


def test_a_load_across_phases_is_one_event_with_its_whole_power():
    waveform = panel([(1, 1000), (3, 0)], [(1, 1000), (2, 1200), (3, 200)], [(1, 1000), (3, 0)])
    events = find_events(waveform)
    assert listed(events) == [("on", "1+2+3", 3000), ("on", "2", 200), ("off", "1+2+3", 3000)]
    assert events.power[2, 0] == pytest.approx([1000, 1200, 1000], rel=0.02)


def test_a_heater_between_two_phases_has_a_heaters_signature():
    waveform = panel([], [], [])
    across = (waveform.voltage[0] - waveform.voltage[1]) * 2000 / (3 * 230**2)
    waveform.current[:2, 6400:] = across[6400:], -across[6400:]
    events = find_events(waveform)
    assert listed(events) == [("on", "1+2", 2000)]
    voltage, current = events.signatures[0, :2]
    assert current == pytest.approx(voltage * 2000 / 230**2, abs=0.05)


def test_two_legs_with_one_clamp_reversed_and_a_dead_phase():
    legs = panel([(0, 50), (1, 2050)], [(0, 300), (1, 2300)], volts=120, hertz=60)
    legs.current[1] *= -1
    assert listed(find_events(legs))[-1] == ("on", "1+2", 4000)
    dead = panel([(1, 500)], [], [])
    dead.voltage[2] = 0
    assert listed(find_events(dead)) == [("on", "1", 500)]


def test_a_load_at_the_edge_of_a_window_is_found_once():
    for start_s in np.arange(3.96, 4.04, 0.007):
        waveform = panel(*[[(start_s, 700)]] * 3, seconds=6, rate=2000)
        found = map(find_events, WaveformWindowing(4).windows(waveform))
        assert listed(*found) == [("on", "1+2+3", 2100)]


@pytest.mark.parametrize(
    "header",
    [
        "voltage_1,current_1,voltage_2,current_2,voltage_3,current_3",
        "Va,Ia,Vb,Ib,Vc,Ic",
        "U L1 [V],I L1 [A],U L2 [V],I L2 [A],U L3 [V],I L3 [A]",
        "Van (V),Ia (A),Vbn (V),Ib (A),Vcn (V),Ic (A)",
        "Phase A Voltage,Phase A Current,Phase B Voltage,Phase B Current,C voltage,C current",
    ],
)
def test_tables_of_three_phases(tmp_path, header):
    samples = np.stack([THREE.voltage, THREE.current], axis=1).reshape(6, -1).T
    np.savetxt(tmp_path / "a.csv", samples, delimiter=",", header=header, comments="")
    (found,) = read_waveform(discover(tmp_path).recordings[0], ReadOptions(sample_rate=6400))
    assert np.array_equal([found.voltage, found.current], [THREE.voltage, THREE.current])


def test_a_phase_with_no_current_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("Va,Vb,Vc,Ia,Ib\n-1,2,3,4,5\n")
    with pytest.raises(InputError, match="no current for phase 3"):
        list(read_waveform(discover(tmp_path).recordings[0], ReadOptions(sample_rate=6400)))


def test_only_two_legs_may_share_a_voltage(tmp_path):
    (tmp_path / "a.csv").write_text("voltage,current_1,current_2\n-1,2,3\n")
    (tmp_path / "b.csv").write_text("voltage,current_1,current_2,current_3\n-1,2,3,4\n")
    legs, three = discover(tmp_path).recordings
    (found,) = read_waveform(legs, ReadOptions(sample_rate=6400))
    assert (found.voltage.tolist(), found.current.tolist()) == ([[-1], [-1]], [[2], [3]])
    with pytest.raises(InputError, match="not a voltage for each"):
        list(read_waveform(three))


@pytest.mark.parametrize(("delimiter", "mark"), [(",", ","), (",", "."), (";", ",")])
def test_an_analysers_elapsed_times_and_rows_of_rms_values(tmp_path, delimiter, mark):
    rows = [["X-Data", "AVValue[Volts]", "AIValue[Amps]", "AVrmsValue[Volts]"]]
    rows += [[f"0d - 00:01:00{mark}{k * 100_000:09}", f"{-k}", "1", ""] for k in range(50)]
    rows.insert(20, [f"0d - 00:01:00{mark}001750000", "", "", "230"])
    (tmp_path / "a.txt").write_text("".join(f"{delimiter.join(row)}\r\r\n" for row in rows))
    (found,) = read_waveform(discover(tmp_path).recordings[0])
    assert (found.sample_rate, found.start_ns) == (10_000, 60 * 10**9)
    assert found.voltage.tolist() == [-k for k in range(50)]


def test_audio_and_frames_carry_the_phases(tmp_path):
    write_waveform(THREE, tmp_path / "a.wav")
    (audio,) = read_waveform(discover(tmp_path).recordings[0])
    for found in audio, decode_frame("m", encode_frame(THREE)):
        assert np.array_equal([found.voltage, found.current], [THREE.voltage, THREE.current])
    header = struct.pack("<4sHHqdffII", b"WPWF", 2, 1, 0, 6400, 2, 0.5, 1, 2)
    legs = decode_frame("m", header + struct.pack("<4h", 1, 2, 3, 4))
    assert (legs.voltage.tolist(), legs.current.tolist()) == ([[2], [6]], [[1], [2]])
    assert encode_frame(replace(THREE, voltage=[1.0], current=[1.0]))[4] == 1
    with pytest.raises(InputError, match="1, 2 or 3 phases"):
        decode_frame("m", header[:-4] + struct.pack("<I", 4) + bytes(16))
