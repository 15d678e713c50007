"""What the words in a column's name say about it."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from wattprint.data.units import SPELLED_UNIT, Unit, find_unit

Role = Literal["grid", "battery", "solar", "load", "flow", "plain", "unknown", "foreign"]
"""What a column measures. A ``flow`` goes from one of the first four to another, a ``plain`` name
has only words such as "power", and a ``foreign`` column is neither power nor energy."""

# Each pattern matches a whole word, without accents.
_WORDS = {
    "import": r"import\w*|fromgrid|\w*bezug\w*|bezogen|afname|levering|delivered|purchased?"
    r"|bought|buy|drawn|offtake|soutir\w*|prelev\w*|prelievo",
    "export": r"export\w*|togrid|feedin|return(ed)?|ret|inje[ck]\w*|\w*einspeis\w*|eingespeist"
    r"|eksport\w*|terug\w*|received|sold|sell|immess\w*|immission[ei]|vertid[oa]"
    r"|rue?cklieferung",
    "net": r"net|netto",
    "grid": r"mains?|aggregate|grid|netz(leistung)?|reseau|rete",
    "battery": r"batter(y|ies|ie|ij|ia)\w*|akkus?|accu|batt?|speicher|powerwall",
    "discharge": r"discharg\w+|entnahme|entlad\w+|ontlad\w+",
    "charge": r"charg(e|ed|ing)|(be)?ladung|(op)?laden?|stored|gespeichert",
    "flow": r"self|eigen\w+|direkt\w+|direct(ly)?|autoconsum\w+",
    "solar": r"solar|pv|photovolt\w+|generat(ed|ion)|\w*erzeugung|\w*ertrag|yield|opwek\w*"
    r"|(solar|pv)(produktion|leistung|strom)",
    "inverter": r"inverter|wechselrichter|omvormer|onduleur",
    "production": r"produc(ed|tion|tie|cion)|produk(tion|sjon)|produzione|generacion|tuotanto",
    "load": r"consum\w+|consomm\w+|usage|used?|loads?|demand|\w*verbrauch|\w*verbruik|forbruk\w*"
    r"|forbrug|kulutus",
    "home": r"house(hold)?|home|whole|site|haus",
    "power": r"power|wattage|\w*leistung|vermogen|puissance|potenza|potencia|\w*effekt",
    "marker": r"l|t|phase|fase|leg|tariff?|tarief|tou|fascia|tracker|mppt",
    "tariff": r"day|night|dag|nacht|peak|offpeak|shoulder|ht|nt|normaa?l|dal|low|laag|high"
    r"|(on|mid|superoff)peak|(hoch|nieder|hoog|laag|dal|normaal)tarie?f|controlled|piek|pleines?|creuses?",
    "leg": r"[0-4abc]",
    "filler": r"energ(y|ie|ia)|active?|act|real|apparent|aprt|total|sum|value|wert|state|reading"
    r"|meter|ele[ck]tri\w*|elec|sensor|avg|average|mean|from|to|of|in|out|the|cumulative|counter"
    r"|global|p|volume|strom|gesamt|interval|zae?hler(stand)?|(meter)?stand|instant\w*|actual|column"
    r"|accumulated|e|ins|vom|aus|dem|values|einheitstarif|system|heures|today|daily",
    "extreme": r"max(imum)?|min(imum)?",
    # A name with one of these words is not power, unless it also has a unit of power or energy.
    "foreign": r"voltage|volts?|[uvi]rms|\w*spann[iu]ng|tension|stromstarke|amperes?|frequency|hz"
    r"|temp|\w*temperat\w+|humidity|percent(age)?|costs?|kosten|pf|factor|duration|co2|rssi"
    r"|intensity|therms?|ccf|gallons?|charges|revenue",
    # These words rule out measured power even beside such a unit, as in "Forecast (kWh)".
    "never_power": r"react(ive)?|k?varh?|blind\w+|mw|soc|price\w*|\w*preis|prijs|prix|limit"
    r"|setpoint|forecast|ladezustand|\w+grenze|previous|similar|vorjahr\w*",
    # These words rule it out only if the name has no unknown word, so "water heater" is a load.
    "seldom_power": r"current|amps?|v|i|gas|water|id|index|number|no|status|quality|flag|issues"
    r"|level|rate|year|month|week|weekday|hour|minute|second|capacity|unnamed|serial|unix|epoch"
    r"|time\w*|date|table|[qu]|\w*nummer|postcode|notes?|comments?|remarks?",
}
_KIND = re.compile("|".join(f"(?P<{kind}_>{words})" for kind, words in _WORDS.items()))
# The standards' notation for a meter's registers: OBIS codes, and active or reactive with a sign.
_REGISTERS = {
    r"\b1-[01]:(?=\d+\.)": "",
    r"(?<![^\W_])(?:[AP]\+|(?<![^\[(])\+[AP])(?![^\W_])": " import ",
    r"(?<![^\W_])(?:[AP]-|(?<![^\[(])-[AP])(?![^\W_])": " export ",
    r"(?<![^\W_])(?:[RQ][-+]|(?<![^\[(])[-+][RQ])(?![^\W_])": " reactive ",
    r"(?<![\d.])1\.(?:7|9|29)\.0\b": " import ",
    r"(?<![\d.])2\.(?:7|9|29)\.0\b": " export ",
}
_PHRASES = {
    r"\b1 8 0\b": "import",  # the OBIS codes of counters, whose dots are often left out
    r"\b2 8 0\b": "export",
    r"\b1 8 (\d)\b": r"import tariff \1",
    r"\b2 8 (\d)\b": r"export tariff \1",
    r"\bgrid supplied\b": "fromgrid",
    r"\bforward(?= (active )?energy)": "import",
    r"\breverse(?= (active )?energy)": "export",
    r"\blast (year|month|week)\b": "previous",
    r"\b(power|accumulated|lastmeter)(production|consumption)\b": r"\1 \2",
    r"\b(akku|batter(?:y|ie|ij)|speicher)([a-z]{4,})": r"\1 \2",
    r"\b\d+ min\b": "interval",
    r"\blast ?meter\b": "meter",
    r"\bfeed in\b": "feedin",
    r"\b(super ?)?(off|on|mid) ?peak\b": r"\1\2peak",
    r"\bsuper offpeak\b": "superoffpeak",
    r"\bpeak demand\b": "max demand",
    r"\b(from|to) (the )?grid\b": r"\1grid",
    r"\bstate of (charge|capacity|health)\b": "soc",
}
_JOINED_UNIT = re.compile(r"(?<=[a-z]{2})(?<![kK])(?=(?:[kK][wW]|W)[hH]?$)")
_FOREIGN_UNIT = re.compile(r"(?i)[%°€$£]|\bm[3³]|[\[(]\s*(v|a|ma|hz|c|s|l|ms|eur|usd)\s*[\])]")
_RATIO = re.compile(r"(?i)(?:[\[(]\s*[^\s\[(/]{1,5}\s*/\s*|(?<![a-z])per[ _])[km]wh|w/m\^?[2²]")
_APPARENT = re.compile(r"(?i)apparent|aprt|schein|(?<![a-z])k?vah?(?![a-z])")
_STORED = {"level", "capacity", "remaining", "stand", "fullstand"}
_TIME_NAME = re.compile(
    r"\w*(time|date|zeit|datum|tijd)\w*|ts|unix|epoch|when|utc|start|heure|fecha|changed|updated"
)
DIRECTION = re.compile(r"(?i)direction|richtung|richting|\bflow\b|\bsens\b")
"""The name of a column or a title line that says which way the energy flows."""


@dataclass(frozen=True)
class Meaning:
    """What a column measures, as far as its name tells."""

    role: Role
    direction: int = 0
    """1 for import or charge, -1 for export or discharge, and 0 for a signed value. It is also -1
    for solar power that is only named as production, which is some meters' word for export."""
    unit: Unit | None = None
    says_power: bool = False
    all_known: bool = True
    """Whether no word is unknown. ``Solar (W)`` is solar power, but ``solar_pump`` a pump."""
    leg: str = ""
    """The words that name its phase or tariff."""
    marked_leg: bool = False
    """Whether the leg is surely a part of a whole, as in ``L1`` but not in ``house_1``."""
    stem: tuple[str, ...] = ()
    """The words that it shares with the other legs."""
    apparent: bool = False
    """Whether it is apparent power, in volt-amperes."""

    @property
    def is_power(self) -> bool:
        """Whether the name itself says that the column holds power or energy."""
        return self.role != "foreign" and (self.says_power or bool(self.unit))


def words_of(name: str) -> list[str]:
    """Split a name into words in lower case, without accents and without its unit."""
    return _spelled(name).split()


@lru_cache(maxsize=4096)
def _spelled(name: str) -> str:
    """Thousands of files may have the same columns, so the result is remembered."""
    text = SPELLED_UNIT.sub(" ", _JOINED_UNIT.sub(" ", name))
    for register, word in _REGISTERS.items():
        text = re.sub(register, word, text)
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text)
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    text = " ".join(re.findall(r"co2|[^\W\d_]{1,40}|\d+", text.casefold()))
    for phrase, word in _PHRASES.items():
        text = re.sub(phrase, word, text)
    return text


def kind_of_word(word: str) -> str:
    """Return the key of ``_WORDS`` that a word belongs to, or "" if it is unknown."""
    return (match.lastgroup or "")[:-1] if (match := _KIND.fullmatch(word)) else ""


def is_time_name(name: str) -> bool:
    """Tell whether a name has a word for a date or a time."""
    return any(map(_TIME_NAME.fullmatch, words_of(name)))


def meaning_of(name: str, ignored: Collection[str] = ()) -> Meaning:
    """Interpret a name, apart from ``ignored`` words such as a device's name on every column."""
    unit = find_unit(_JOINED_UNIT.sub(" ", name))
    words = [word for word in words_of(name) if word not in ignored]
    kinds = list(map(kind_of_word, words))
    said, all_known = set(kinds), "" not in kinds
    role, direction = _role(said, set(words), all_known)
    measured = bool(unit) or "power" in said
    if (
        "never_power" in said
        or _RATIO.search(name)
        or (role == "battery" and _STORED & set(words))
        or (not unit and words in ([], ["interval"]))
        or (not unit and ("foreign" in said or _FOREIGN_UNIT.search(name)))
        or ("extreme" in said and not (unit and unit.is_energy))
        or (not measured and ("id" in words or words[-1] == "current"))
        or (all_known and not measured and role == "plain" and said <= {"marker", "tariff"})
        or (
            all_known and "seldom_power" in said and (not measured or {"gas", "water"} & set(words))
        )
    ):
        return Meaning("foreign")
    legs = [word for word, kind in zip(words, kinds, strict=True) if kind in ("leg", "tariff")]
    lettered = (measured or "energy" in words) and any(word.isalpha() for word in legs)
    return Meaning(
        role,
        direction,
        unit,
        "power" in said,
        all_known,
        " ".join(legs),
        bool(legs) and (lettered or bool(said & {"marker", "tariff"})),
        tuple(word for word in words if word not in legs),
        bool(_APPARENT.search(name)),
    )


def _role(said: set[str], words: set[str], all_known: bool) -> tuple[Role, int]:
    way = ("in" in words) - ("out" in words)
    trade = ("import" in said) - ("export" in said)
    if "battery" in said or (all_known and said & {"charge", "discharge"}):
        if said & {"grid", "solar", "production", "load"} or words & {"fromgrid", "togrid"}:
            return "flow", 0
        if "aus" in words:
            return "battery", -1
        towards = ("to" in words) - ("from" in words)
        return "battery", ("charge" in said) - ("discharge" in said) or trade or way or towards
    if "flow" in said or {"load", "solar"} <= said:
        return "flow", 0
    if said & {"import", "export"}:
        return "grid", trade
    if "solar" in said:
        return "solar", 0
    if "production" in said:
        return "grid" if "grid" in said else "solar", -1
    if "grid" in said or (all_known and "net" in said):
        return "grid", 0 if "net" in said else way or int("load" in said)
    if said & {"load", "home"}:
        return "load", 0
    if "inverter" in said:
        return "solar", 0
    if all_known and way < 0:
        return "grid", -1
    return "plain" if all_known else "unknown", 0
