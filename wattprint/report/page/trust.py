"""How far each appliance's estimate can be trusted, where ``trust.json`` says so."""

from collections import defaultdict

import pyarrow as pa

from wattprint.report.page.energy import Days
from wattprint.report.page.files import Query, ResultFiles
from wattprint.report.page.keys import NAME
from wattprint.report.page.packing import shorten
from wattprint.schemas.trust import Trust, read_trust

_MODELS_QUERY = Query("power", pa.schema({"meter": NAME, "model": NAME}), 1 << 20, ("model",))


class Verdicts:
    """Looks up the verdicts of ``trust.json`` by meter, for the models that made its rows."""

    def __init__(self, files: ResultFiles) -> None:
        self._entries: dict[tuple[str, str | None], list[Trust]] = {}
        """By model and meter. The meter None stands for every one that is not listed."""
        for group in read_trust(files.folder, files.storage):
            for meter in [None] if group.meters is None else group.meters:
                self._entries[group.model, meter] = group.appliances
        self._all_models = {model for model, _ in self._entries}
        self._models: dict[str, set[str]] = defaultdict(set)
        if len(self._all_models) > 1:
            files.scan(_MODELS_QUERY, self._note_models)

    def of(self, meters: list[str], days: Days | None) -> list[list[str]]:
        """Return the name, a word and its grounds for each appliance that has energy in ``days``.

        Where the verdicts of these meters or their models differ, the least favourable is given.
        """
        if days is None or not self._entries:
            return []
        entries = {entry for meter in meters for entry in self._of_meter(meter)}
        means_w = days.energy_wh.sum(axis=1) / max(float(days.hours.sum()), 1e-9)
        rows = []
        for name, mean_w in sorted(zip(days.names, means_w, strict=True), key=lambda row: -row[1]):
            if mean_w and (matches := [entry for entry in entries if entry.appliance == name]):
                worst = min(matches, key=lambda entry: (entry.share_right(), entry.verdict()))
                verdict = (
                    worst.verdict() if len(meters) > 1 else worst.verdict(mean_w, days.hides_solar)
                )
                rows.append([shorten(text) for text in (name, *verdict)])
        return rows

    def _of_meter(self, meter: str) -> list[Trust]:
        # An older file names no model, and its verdicts are for any rows that have none.
        models = self._models.get(meter, self._all_models)
        return [
            entry
            for model in {model if model in self._all_models else "" for model in models}
            for entry in self._entries.get((model, meter), self._entries.get((model, None), []))
        ]

    def _note_models(self, batch: pa.RecordBatch) -> None:
        for pair in pa.table(batch).group_by(["meter", "model"]).aggregate([]).to_pylist():
            self._models[pair["meter"]].add(pair["model"] or "")
