"""A runner that takes every liberty that Beam's model allows.

It gives each element to any of its workers, in any order. Some bundles fail after they have run and
are tried again elsewhere, and some are run once more much later. Watermarks are exact.
"""

import copy
import inspect
import math
import random
from collections import Counter, defaultdict
from types import SimpleNamespace

import apache_beam as beam
from apache_beam.internal import pickler
from apache_beam.pipeline import PipelineVisitor
from apache_beam.transforms import core, userstate
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from wattprint.runners import step_log

WORKERS = 3


class Cell:
    """A value, a bag or a timer, in a key's dict of state. A bag gives its items in any order."""

    def __init__(self, state, spec, now=None):
        self.state, self.name, self.now = state, spec.name, now
        self.is_bag = isinstance(spec, userstate.BagStateSpec)

    def read(self):
        return self.state.get(self.name, ())[::-1] if self.is_bag else self.state.get(self.name)

    def write(self, value):
        self.state[self.name] = value

    def add(self, item):
        self.write((*self.state.get(self.name, ()), item))

    def clear(self):
        self.state.pop(self.name, None)

    def set(self, timestamp):
        assert timestamp.micros >= self.now
        self.write(timestamp.micros)


class Node:
    def __init__(self, applied):
        self.inputs, self.outputs = list(applied.inputs), applied.outputs
        self.transform, self.waiting, self.states = applied.transform, [], defaultdict(dict)
        self.fns, self.callbacks, self.is_source = [], {}, False
        if isinstance(self.transform, beam.ParDo):
            self.fns = [pickler.roundtrip(self.transform.fn) for _ in range(WORKERS)]
            specs = userstate.get_dofn_specs(self.fns[0])[1]
            self.callbacks = {spec.name: spec._attached_callback.__name__ for spec in specs}
            self.is_source = hasattr(self.fns[0], "TRACKER")
            for fn in self.fns:
                fn.setup()

    def timers(self):
        """Each key's earliest timer, as its time, the key and its name."""
        set_for = {
            key: [(state[name], key, name) for name in self.callbacks if name in state]
            for key, state in self.states.items()
        }
        return [min(timers) for timers in set_for.values() if timers]


class UnrulyRunner(PipelineVisitor):
    def __init__(self, pipeline, seed, keeps_order=False):
        self.nodes, self.rng, self.keeps_order = [], random.Random(seed), keeps_order
        self.caches, self.late = [step_log._StepCache() for _ in range(WORKERS)], []
        self.counts = Counter()
        pipeline.visit(self)

    def visit_transform(self, applied):
        if not applied.side_inputs:
            self.nodes.append(Node(applied))

    def run(self, is_killed=lambda: False):
        """Run until all is done, or until the job is to vanish with all that it holds."""
        for node in self.nodes:
            if isinstance(node.transform, beam.Impulse):
                self.give(node.outputs[None], 0, b"")
        usual = step_log._CACHE
        try:
            while (choices := self.choices()) and not is_killed():
                self.run_bundle(*self.rng.choice(choices))
                if self.late and self.rng.random() < 0.01:
                    self.attempt(*self.late.pop(0))
                    self.counts["late"] += 1
            for bundle in self.late:
                self.attempt(*bundle)
        finally:
            step_log._CACHE = usual
            for fn in (fn for node in self.nodes for fn in node.fns):
                fn.teardown()

    def give(self, collection, time, element):
        for node in self.nodes:
            if any(collection is one for one in node.inputs):
                node.waiting.append((time, element))

    def choices(self):
        watermarks, choices = {}, []
        for node in self.nodes:
            earliest = [time for time, _ in node.waiting] + [
                watermarks.get(id(c)) for c in node.inputs
            ]
            watermark = min((time for time in earliest if time is not None), default=math.inf)
            holds = [time for time, *_ in node.timers()]
            watermarks |= {id(out): min([watermark, *holds]) for out in node.outputs.values()}
            choices += [(node, None, k) for k in range(len(node.waiting))]
            choices += [(node, *timer) for timer in node.timers() if timer[0] < watermark]
        return choices

    def run_bundle(self, node, fired, key, timer=None):
        if fired is None:
            time, element = node.waiting.pop(0 if self.keeps_order else key)
            key = element[0] if node.callbacks else element if node.is_source else None
        else:
            time, element = fired, None
        if not node.fns:
            return self.give(node.outputs[None], time, element)
        bundle = node, key, time, element, timer, copy.copy(node.states[key])
        if self.rng.random() < 0.1:
            self.attempt(*bundle)
            self.counts["failed"] += 1
        if fired and self.rng.random() < 0.3:
            self.late.append(bundle)
        node.states[key], outputs = self.attempt(*bundle)
        for output in outputs:
            tag, output = (output.tag, output.value) if hasattr(output, "tag") else (None, output)
            if isinstance(output, beam.window.TimestampedValue | WindowedValue):
                assert output.timestamp.micros >= time
                self.give(node.outputs.get(tag), output.timestamp.micros, output.value)
            else:
                self.give(node.outputs.get(tag), time, output)
        if node.is_source and node.states[key].pop("is_deferred", False):
            node.waiting.append((node.states[key]["watermark"].micros, element))

    def attempt(self, node, key, time, element, timer, state):
        """Run a bundle of one element or timer on any worker. Returns the new state and outputs."""
        worker, state = self.rng.randrange(WORKERS), dict(state)
        fn, step_log._CACHE = node.fns[worker], self.caches[worker]
        if timer:
            del state[timer]
            method, arguments = getattr(fn, node.callbacks[timer]), []
        else:
            method, arguments = fn.process, [element, *node.transform.args]
        given = {
            name: value
            for name, parameter in inspect.signature(method).parameters.items()
            if (value := argument_for(parameter.default, key, time, state)) is not None
        }
        fn.start_bundle()
        outputs = list(method(*arguments, **given) or ())
        fn.finish_bundle()
        return state, outputs


def argument_for(default, key, time, state):
    if isinstance(default, core._StateDoFnParam):
        return Cell(state, default.state_spec)
    if isinstance(default, core._TimerDoFnParam):
        return Cell(state, default.timer_spec, time)
    if isinstance(default, core._RestrictionDoFnParam):
        state.setdefault("restriction", default.restriction_provider.initial_restriction(key))
        return SimpleNamespace(
            current_restriction=lambda: state["restriction"],
            try_claim=lambda position: state.update(restriction=position) or True,
            defer_remainder=lambda: state.update(is_deferred=True),
        )
    if isinstance(default, core._WatermarkEstimatorParam):
        return SimpleNamespace(set_watermark=lambda stamp: state.update(watermark=stamp))
    if default is beam.DoFn.TimestampParam:
        return Timestamp(micros=time)
    return key if default is beam.DoFn.KeyParam else None
