"""Compressors under a thermostat."""

import math

from wattprint.data.simulator.households.trace import DAY, HOUR, Appliance, Dice, Trace


def fridge(dice: Dice, split_phase: bool) -> Appliance:
    """Draw a fridge, which may be frost-free and has a lamp in its door."""
    watts = dice.about(145, 0.22) if split_phase else dice.about(100, 0.3)
    return _cabinet(dice, watts, dice.chance(0.85 if split_phase else 0.4), door=True)


def freezer(dice: Dice, split_phase: bool) -> Appliance:
    """Draw a freezer."""
    return _cabinet(dice, dice.size(45, 150), dice.chance(0.15), door=False)


def _cabinet(dice: Dice, watts: float, frost_free: bool, door: bool) -> Appliance:
    """Draw a cooled cabinet. One use is a run of its compressor and the pause after it."""
    on, duty = dice.size(9, 48), dice.uniform(0.18, 0.55)
    if dice.chance(0.12):  # A variable-speed compressor runs long and low.
        on, duty, watts = dice.size(35, 130), dice.uniform(0.5, 0.8), watts * 0.65
    off, spread = min(on * (1 - duty) / duty, 110), dice.size(0.02, 0.2)
    excess, tau = dice.uniform(0.02, 0.3), dice.size(1, 20)
    heater_w, defrost = dice.uniform(130, 330) + 2 * watts * dice.random(), dice.uniform(8, 28)
    every = dice.size(9, 50) * HOUR
    ice_w = dice.uniform(90, 260) * (frost_free and dice.chance(0.3))
    lamp_w, surge = dice.size(3, 80) * door, dice.uniform(0, 7)

    def use(trace: Trace) -> None:
        length = dice.about(on, spread)
        opened = dice.chance(0.2 + 0.2 * math.sin(2 * math.pi * (trace.now / DAY - 0.35)))
        if frost_free and dice.chance((on + off) / every):
            trace.settle(length * dice.random(), watts, excess, tau)
            trace.run(dice.about(defrost, 0.15), heater_w)
            trace.wait(dice.uniform(0, 10))
            length *= dice.uniform(1.5, 3.5)
        elif opened:
            length *= dice.size(1, 2.2)
        trace.run(0.02, surge * watts)
        trace.settle(length, dice.about(watts, 0.02), excess, tau)
        if ice_w and dice.chance(0.15):
            trace.run(dice.uniform(1, 3), watts + ice_w)
            trace.run(dice.uniform(1, 8), watts)
        pause = dice.about(off, spread) * (dice.uniform(0.55, 1) if opened else 1)
        trace.wait(pause / 2)
        trace.run(dice.size(0.1, 1.5), lamp_w * opened)
        trace.wait(pause / 2)

    standby_w = dice.uniform(2, 9) if frost_free else dice.uniform(0, 2)
    return Appliance(use, motor_w=1.2 * watts, standby_w=standby_w)


def heat_pump(dice: Dice, split_phase: bool) -> Appliance:
    """Draw a heat pump or an air conditioner, which either cycles or modulates its power."""
    watts = dice.size(1200, 4800) if split_phase else dice.size(700, 3200)
    period, fan_w = dice.size(18, 80), watts * dice.uniform(0.03, 0.2)
    demand, swing, peak = dice.uniform(0.1, 0.7), dice.uniform(0.1, 0.5), dice.random()
    modulating, excess = dice.chance(0.3 if split_phase else 0.7), dice.uniform(-0.25, 0.05)
    tau, overrun = dice.size(1, 8), dice.uniform(0, 2)
    if dice.chance(0.55 if split_phase else 0.2):
        return _heat_pump_on_demand(dice, watts)

    def use(trace: Trace) -> None:
        need = dice.about(demand + swing * math.cos(2 * math.pi * (trace.now / DAY - peak)))
        if need < 0.08:
            trace.wait(period)
        elif modulating and need > 0.3:
            level = watts * min(need, 1)
            trace.settle(dice.uniform(5, 15), level, dice.uniform(-0.6, 0.5), 4)
            trace.waver(dice.about(period, 0.4), level, 0.06, 6)
            trace.run(dice.uniform(2, 8) * dice.chance(0.5), fan_w)
        else:
            level, duty = (0.4 * watts, need / 0.4) if modulating else (watts, min(need, 0.95))
            trace.settle(max(period * duty, 5), level * (0.92 + 0.15 * need), excess, tau)
            trace.run(overrun, fan_w)
            trace.wait(period * (1 - duty))

    return Appliance(use, motor_w=0.6 * watts)


def _heat_pump_on_demand(dice: Dice, watts: float) -> Appliance:
    """Draw one that runs in mild weather: a few long runs a day, and some short ones after them.

    Its power creeps up as it heats a room, or down as it cools one, and it may have two stages.
    """
    usual, creep = dice.size(25, 120), dice.choice([-1, 1]) * dice.size(0.03, 0.15)
    second_stage = dice.uniform(1.2, 1.5) if dice.chance(0.35) else 1
    fan_w, overrun = watts * dice.uniform(0, 0.2), dice.uniform(0, 3)

    def use(trace: Trace) -> None:
        length, level = min(dice.about(usual, 0.5), 6 * HOUR), dice.about(watts, 0.04)
        for _ in range(dice.choice([1, 1, 2, 3, 5])):
            trace.run(dice.uniform(0, 1), fan_w)
            trace.settle(min(length, 5), level * (1 + creep), -dice.uniform(0.05, 0.25), 1.5)
            for step in range(int(length / 2.5) - 2):
                stage = second_stage if step > 12 else 1
                trace.run(2.5, dice.about(level * stage * (1 + creep * 0.9**step), 0.004))
            trace.run(overrun, fan_w)
            trace.wait(dice.size(4, 60))
            length = max(length * dice.uniform(0.2, 1), 6)

    return Appliance(use, dice.size(0.5, 4), 0.6 * watts)
