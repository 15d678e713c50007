"""What the words in a column's name say about it."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from wattprint.data.units import SPELLED_UNIT, Unit, find_unit

Role = Literal["grid", "battery", "solar", "load", "flow", "plain", "unknown", "foreign"]
"""``flow`` goes from one of the others to another, ``plain`` has only words such as "power", and
``foreign`` is neither power nor energy."""

# Each pattern matches a whole word, without accents.
_WORDS = {
    "import": r"import\w*|fromgrid|\w*bezug\w*|bezogen|afname|levering|delivered|purchased?"
    r"|bought|buy|drawn|offtake|soutir\w*|prelev\w*|prelievo",
    "export": r"export\w*|togrid|feedin|return(ed)?|ret|inject\w*|\w*einspeis\w*|eingespeist"
    r"|terug\w*|received|sold|sell|immess\w*",
    "net": r"net|netto",
    "grid": r"mains?|aggregate|grid|netz(leistung)?|reseau|rete",
    "battery": r"batter(y|ies|ie|ij|ia)\w*|akku\w*|accu|batt?|speicher|powerwall",
    "discharge": r"discharg\w+|entnahme|entlad\w+|ontlad\w+",
    "charge": r"charg(e|ed|ing)|(be)?ladung|(op)?laden|stored|gespeichert",
    "flow": r"self|eigen\w+|direkt\w+",
    "solar": r"solar|pv|photovolt\w+|generat(ed|ion)|\w*erzeugung|\w*ertrag|yield|opwek\w*",
    "production": r"produc(ed|tion|tie)|produk(tion|sjon)",
    "load": r"consum\w+|consomm\w+|usage|used?|load|demand|\w*verbrauch|\w*verbruik|forbruk\w*",
    "home": r"house(hold)?|home|whole|site|haus",
    "power": r"power|wattage|\w*leistung|vermogen|puissance|potenza|potencia|\w*effekt",
    "marker": r"l|t|phase|fase|leg|tariff?|tarief",
    "tariff": r"day|night|dag|nacht|peak|offpeak|ht|nt|normal|normaal|dal|low|high",
    "leg": r"[0-4abc]",
    "filler": r"energ(y|ie|ia)|active?|act|real|apparent|total|sum|value|wert|state|reading|meter"
    r"|electric\w*|elec|sensor|avg|average|mean|from|to|of|in|out|the|cumulative|counter|global|p"
    r"|volume|strom|gesamt|interval|zahler(stand)?|meterstand|instant\w*|actual|column"
    r"|accumulated|e|ins|vom|aus|dem",
    "extreme": r"max(imum)?|min(imum)?",
    "foreign": r"voltage|volts?|\w*spannung|stromstarke|amperes?|frequency|hz|temp(eratur\w*)?"
    r"|humidity|percent(age)?|costs?|kosten|pf|factor|duration|co2|rssi|intensity",
    "never": r"reactive|k?varh?|blind\w+|mw|soc|price|\w*preis|prijs|prix|limit|setpoint|forecast",
    "minor": r"current|amps?|v|i|gas|water|id|index|number|no|status|quality|flag|issues|level"
    r"|rate|year|month|week|weekday|hour|minute|second|capacity|unnamed|serial|unix|epoch|time\w*|date"
    r"|table",
}
_KIND = re.compile("|".join(f"(?P<{kind}_>{words})" for kind, words in _WORDS.items()))
_PHRASES = {
    r"\b1 8 0\b": "import",  # the OBIS codes of a meter's registers
    r"\b2 8 0\b": "export",
    r"\b1 8 (\d)\b": r"import tariff \1",
    r"\b2 8 (\d)\b": r"export tariff \1",
    r"\b(power|accumulated|lastmeter)(production|consumption)\b": r"\1 \2",
    r"\blast ?meter\b": "meter",
    r"\bfeed in\b": "feedin",
    r"\boff peak\b": "offpeak",
    r"\bpeak demand\b": "max demand",
    r"\b(from|to) (the )?grid\b": r"\1grid",
    r"\bstate of (charge|capacity|health)\b": "soc",
}
_JOINED_UNIT = re.compile(r"(?<=[a-z]{2})(?<![kK])(?=[kK]?Wh?$)")
_FOREIGN_UNIT = re.compile(r"(?i)[%°€$£]|\bm[3³]|[\[(]\s*(v|a|ma|hz|c|s|l|ms|eur|usd)\s*[\])]")
_RATIO = re.compile(r"(?i)(?:[\[(]\s*[^\s\[(/]{1,5}\s*/\s*|(?<![a-z])per[ _])[km]wh|w/m\^?[2²]")
_STORED = {"level", "capacity", "remaining"}
_TIME_NAME = re.compile(
    r"\w*(time|date|zeit|datum|tijd)\w*|ts|unix|epoch|when|utc|start|heure|fecha|changed|updated"
)


@dataclass(frozen=True)
class Meaning:
    role: Role
    direction: int = 0
    """1 for import or charge, -1 for export or discharge, and 0 for a signed value. It is also -1
    for solar power that is only named as production, which is some meters' word for export."""
    unit: Unit | None = None
    says_power: bool = False
    whole: bool = True
    """No word is unknown. ``Solar (W)`` is solar power, but ``solar_pump`` is a pump."""
    leg: str = ""
    """Which phase or tariff it is of."""
    marked_leg: bool = False
    """As in ``L1``, which is surely a part of a whole, unlike ``house_1``."""
    stem: tuple[str, ...] = ()
    """The words that it shares with the other legs."""

    @property
    def is_power(self) -> bool:
        return self.role != "foreign" and (self.says_power or bool(self.unit))


def words_of(name: str) -> list[str]:
    """A name's words, without its unit."""
    text = SPELLED_UNIT.sub(" ", _JOINED_UNIT.sub(" ", name))
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text)
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    text = " ".join(re.findall(r"co2|[^\W\d_]{1,40}|\d+", text.casefold()))
    for phrase, word in _PHRASES.items():
        text = re.sub(phrase, word, text)
    return text.split()


def kind_of_word(word: str) -> str:
    """Empty if it is unknown."""
    return (match.lastgroup or "")[:-1] if (match := _KIND.fullmatch(word)) else ""


def is_time_name(name: str) -> bool:
    return any(map(_TIME_NAME.fullmatch, words_of(name)))


def meaning_of(name: str, ignored: Collection[str] = ()) -> Meaning:
    """``ignored`` words, such as a device's name before each of its columns, say nothing."""
    unit = find_unit(_JOINED_UNIT.sub(" ", name))
    words = [word for word in words_of(name) if word not in ignored]
    kinds = list(map(kind_of_word, words))
    said, whole = set(kinds), "" not in kinds
    role, direction = _role(said, set(words), whole)
    measured = bool(unit) or "power" in said
    if (
        "never" in said
        or _RATIO.search(name)
        or (role == "battery" and _STORED & set(words))
        or not (unit or words)
        or (not unit and ("foreign" in said or _FOREIGN_UNIT.search(name)))
        or ("extreme" in said and whole and not (unit and unit.is_energy))
        or (whole and not measured and role == "plain" and said <= {"marker", "tariff"})
        or (whole and "minor" in said and (not measured or {"gas", "water"} & set(words)))
    ):
        return Meaning("foreign")
    legs = [word for word, kind in zip(words, kinds, strict=True) if kind in ("leg", "tariff")]
    lettered = (measured or "energy" in words) and any(word.isalpha() for word in legs)
    return Meaning(
        role,
        direction,
        unit,
        "power" in said,
        whole,
        " ".join(legs),
        bool(legs) and (lettered or bool(said & {"marker", "tariff"})),
        tuple(word for word in words if word not in legs),
    )


def _role(said: set[str], words: set[str], whole: bool) -> tuple[Role, int]:
    way = ("in" in words) - ("out" in words)
    trade = ("import" in said) - ("export" in said)
    if "battery" in said or (whole and said & {"charge", "discharge"}):
        if said & {"grid", "solar", "production", "load"} or words & {"fromgrid", "togrid"}:
            return "flow", 0
        if "aus" in words:
            return "battery", -1
        return "battery", ("charge" in said) - ("discharge" in said) or trade or way
    if "flow" in said or ("load" in said and said & {"solar", "production"}):
        return "flow", 0
    if said & {"import", "export"}:
        return "grid", trade
    if "solar" in said:
        return "solar", 0
    if "production" in said:
        return "grid" if "grid" in said else "solar", -1
    if "grid" in said or (whole and "net" in said):
        return "grid", 0 if "net" in said else way or int("load" in said)
    if said & {"load", "home"}:
        return "load", 0
    if whole and way < 0:
        return "grid", -1
    return "plain" if whole else "unknown", 0
