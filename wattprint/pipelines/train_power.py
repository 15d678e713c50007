"""Training for power: choosing between one model and one for each meter, and fitting them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sklearn.base import clone

from wattprint import evaluation
from wattprint.data.corrections import Correction
from wattprint.evaluation.home import FittedHome, HomeFindings, HomeTask
from wattprint.evaluation.reading import LabelledReader
from wattprint.evaluation.splits import Meters, metered
from wattprint.models import Disaggregator, Fleet, HomeModel, Starter
from wattprint.models.power.starter.corrections import Mark
from wattprint.schemas import InputError, ModelError, PowerSeries, Span
from wattprint.schemas.inventory import kind_of
from wattprint.schemas.ownership import Owned
from wattprint.schemas.records import BATTERY
from wattprint.schemas.site import Site


@dataclass
class PowerTraining:
    """Fits ``model``, or a copy of it for each meter.

    Attributes:
        scratch: A folder for the files that pass between a cluster's workers.
        beam_args: Beam's options, for the job that fits a fleet's homes.
    """

    model: Disaggregator
    meters: Meters
    site: Site
    corrections: Sequence[Correction]
    reader: LabelledReader
    scratch: str
    beam_args: Sequence[str]

    def run(self) -> tuple[Disaggregator, HomeFindings | None, list[Owned]]:
        """Return the fitted model, what it found in homes with no sub-meters, and ownership."""
        marks = self._marks_by_meter()
        if absent := self.site.inventories.keys() - {series.meter for series in self.meters}:
            self.reader.on_note(
                f"the site file lists appliances for meter {min(absent)}, which the data lacks"
            )
        if len(self.meters) > 1 and self._is_pooled and not marks:
            return self._fit_pooled(), None, []
        homes = self._fit_each([self._task(series, marks[series.meter]) for series in self.meters])
        if not (models := {home.meter: home.model for home in homes if home.model}):
            raise InputError(homes[0].problem)
        if failed := [home for home in homes if not home.model]:
            more = f" and {len(failed) - 1:,} more" * (len(failed) > 1)
            self.reader.on_note(
                f"meter {failed[0].meter}{more} got no model of its own: {failed[0].problem}"
            )
        model = models[homes[0].meter] if len(homes) == 1 else Fleet.of(models, self._default())
        findings = [home.findings for home in homes if home.findings]
        owned = [row for home in homes for row in home.owned]
        return model, HomeFindings.total(findings) if findings else None, owned

    @property
    def _is_pooled(self) -> bool:
        """Whether one model is to learn from all meters, so that it also suits other homes.

        That is so if all have sub-meters, and for a battery, which all meters' alerts rest on.
        """
        if type(self.model) not in (HomeModel, Starter):
            return True
        is_labelled = all(series.appliances for series in self.meters)
        return self.model.needs_submeters and (is_labelled or BATTERY in metered(self.meters))

    def _fit_pooled(self) -> Disaggregator:
        names = [series.meter for series in self.meters]
        self.model.use_site(self.site, names)
        ratings = {self.site.ratings(name) for name in names}
        self.reader.progress("Training", 0, 1)
        shared = ratings.pop() if len(ratings) == 1 else self.site.battery
        evaluation.fit_disaggregator(self.model, self.meters, shared)
        self.reader.progress("Training", 1, 1)
        return self.model

    def _fit_each(self, tasks: list[HomeTask]) -> list[FittedHome]:
        if len(tasks) > 1:
            from wattprint.pipelines.homes import fit_homes  # Beam is slow to import.

            return fit_homes(tasks, self.scratch, self.beam_args, self.reader.progress)
        step = partial(
            self.reader.progress, "Training" if tasks[0].model.needs_submeters else "Adapting"
        )
        step(0, 1)
        home = tasks[0].run()
        step(1, 1)
        return [home]

    def _task(self, series: PowerSeries, marks: list[Mark]) -> HomeTask:
        model = clone(self.model)
        if type(model) is HomeModel and not series.appliances and len(self.meters) > 1:
            model = Starter()
        model.use_site(self.site, [series.meter])
        if marks:
            if not isinstance(model, HomeModel | Starter):
                raise ModelError(f"--labels corrects the default model, and not {model.method}")
            model.use_marks(marks)
        zone = self.reader.options.timezone or "UTC"
        return HomeTask(model, series, self.site.ratings(series.meter), zone)

    def _default(self) -> Disaggregator:
        return Starter.shipped(self.meters[0].interval_s).at(Site(inventory=self.site.inventory))

    def _marks_by_meter(self) -> dict[str, list[Mark]]:
        """Return the corrections that can be used, and note the others."""
        by_name, marks = {series.meter: series for series in self.meters}, defaultdict(list)
        unused: dict[str, int] = defaultdict(int)
        for meter, start_s, stop_s, appliance, is_on in self.corrections:
            if not meter and len(by_name) > 1:
                raise InputError("the corrections need a column meter, as the data has several")
            mark, series = (
                Mark(start_s, stop_s, appliance, is_on),
                by_name.get(meter or self.meters[0].meter),
            )
            if series is None:
                unused[f"for meter {meter}, which the data lacks"] += 1
            elif mark.appliance in {kind_of(name) or name for name in series.appliances}:
                unused[f"of {mark.appliance}, which has a sub-meter to learn from"] += 1
            elif not Span.of_seconds(int(start_s), int(stop_s)).holds(series.time_ns).any():
                unused["at times that have no readings"] += 1
            else:
                marks[series.meter].append(mark)
        for reason, count in unused.items():
            self.reader.on_note(f"not used: {count:,} correction{'s' * (count > 1)} {reason}")
        return marks
