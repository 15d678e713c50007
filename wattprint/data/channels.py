"""Which columns of a table hold samples of voltage and current, and on which phase."""

import re
from collections.abc import Sequence

from wattprint.schemas import InputError

_PHASES = {name: number for names in ("123", "abc", "rst") for number, name in enumerate(names, 1)}
_QUANTITY = r"(?P<quantity>voltage|volts?|v|u|current|amps?|i)"
_PHASE = r"(?:phase|ph|leg|line|l)?(?P<phase>[123abcrst])n?"
_SUFFIX = r"(?:value)?(?:v|volts?|a|amp\w*)?"
_PATTERNS = [re.compile(form + _SUFFIX) for form in (_QUANTITY + _PHASE, _PHASE + _QUANTITY)]


def sample_columns(keys: Sequence[str]) -> list[tuple[int, int]]:
    """Return the positions of each phase's voltage and current, or nothing if there are none.

    ``keys`` are the columns' names, as ``column_keys`` spells them. Names such as ``voltage_1``,
    ``Va``, ``U L1`` and ``Phase A current`` give a phase. Two legs may share one voltage.
    """
    voltages, currents = _by_phase(keys)
    if "voltage" in keys and "current" in keys and not (voltages and currents):
        return [(keys.index("voltage"), keys.index("current"))]
    shared = [*voltages.values(), *(k for k, key in enumerate(keys) if key == "voltage")]
    if not shared:
        return []
    return [(voltages.get(phase, shared[0]), currents[phase]) for phase in sorted(currents)]


def check_phases(path: str, keys: Sequence[str], columns: list[tuple[int, int]]) -> None:
    """Raise ``InputError`` unless each current has the voltage that its power is measured with."""
    if not columns:
        raise InputError(f"{path} has no voltage and current columns")
    named_voltages, named_currents = _by_phase(keys)
    if named_currents and (lacking := named_voltages.keys() - named_currents.keys()):
        raise InputError(
            f"{path} has a voltage but no current for phase {min(lacking)}, so that phase's power "
            "would be missing; add its current, or remove its voltage if it has no load"
        )
    voltages = {voltage for voltage, _ in columns}
    if len(voltages) < len(columns) and (len(columns) > 2 or len(named_voltages) > 1):
        raise InputError(
            f"{path} has {len(columns)} currents but not a voltage for each; only the two legs of "
            "a split-phase supply can share one"
        )


def _by_phase(keys: Sequence[str]) -> tuple[dict[int, int], dict[int, int]]:
    """Return the position of each phase's voltage, and of each phase's current."""
    voltages: dict[int, int] = {}
    currents: dict[int, int] = {}
    for position, key in enumerate(keys):
        letters = re.sub(r"[\W_]", "", key)
        if key in ("voltage", "current") or letters in ("volts", "amps"):
            continue
        if match := next(filter(None, (form.fullmatch(letters) for form in _PATTERNS)), None):
            found = voltages if match["quantity"][0] in "vu" else currents
            found.setdefault(_PHASES[match["phase"]], position)
    return voltages, currents
