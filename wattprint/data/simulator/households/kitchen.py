"""Cooking appliances.

The hob, the toaster and the coffee maker have no name in results. They are here because a model
must tell a microwave or a kettle from them.
"""

from wattprint.data.simulator.households.trace import Appliance, Dice, Trace


def microwave(dice: Dice, split_phase: bool) -> Appliance:
    """Draw a microwave oven."""
    watts = dice.uniform(1050, 1950) if split_phase else dice.uniform(950, 1700)
    usual, sag, lamp_w = dice.size(0.7, 2.6), dice.uniform(0.01, 0.1), dice.uniform(0, 45)

    def use(trace: Trace) -> None:
        for _ in range(dice.choice([1, 1, 1, 2, 2, 3, 4])):
            length = min(dice.about(usual, 0.7), 14)
            if dice.chance(0.1):  # Part power pulses the magnetron.
                on = dice.uniform(0.12, 0.4)
                trace.cycle(3 * length, on, 0.5 - on, watts, 80)
            else:
                trace.settle(length, watts, sag, 2)
            trace.run(dice.size(0.1, 6), lamp_w)

    return Appliance(use, dice.size(1, 6), 0.4 * watts, at_meals=True)


def kettle(dice: Dice, split_phase: bool) -> Appliance:
    """Draw a kettle, whose time to boil follows from the water in it."""
    watts = dice.uniform(1100, 1500) if split_phase else dice.uniform(1850, 3050)
    litres = dice.size(0.5, 1.2)

    def use(trace: Trace) -> None:
        # A litre takes about 100 Wh to boil.
        trace.run(min(dice.about(litres, 0.35), 1.8) * 6200 / watts, watts)

    return Appliance(use, dice.size(1.5, 7), at_meals=True)


def oven(dice: Dice, split_phase: bool) -> Appliance:
    """Draw an electric oven, which preheats and then cycles under its thermostat."""
    watts = dice.uniform(2300, 4600) if split_phase else dice.uniform(1600, 3400)
    preheat, on, duty = dice.uniform(4, 16), dice.size(0.5, 4), dice.uniform(0.18, 0.6)
    fan_w, held = dice.size(5, 70), dice.choice([1, 1, dice.uniform(0.6, 1)])

    def use(trace: Trace) -> None:
        trace.run(dice.about(preheat, 0.25), watts + fan_w)
        for _ in range(dice.choice([1, 1, 2, 2, 2, 3, 3, 7])):
            trace.cycle(dice.size(8, 35), on, on * (1 - duty) / duty, held * watts + fan_w, fan_w)
            trace.run(on * dice.random(), held * watts + fan_w)

    return Appliance(use, dice.size(0.15, 0.9), at_meals=True)


def hob(dice: Dice, split_phase: bool) -> Appliance:
    """Draw a hob with three rings, which pulse to hold their heat."""
    rings, period = [dice.size(700, 2500) for _ in range(3)], dice.size(0.3, 2.5)

    def use(trace: Trace) -> None:
        watts = dice.choice(rings)
        trace.run(dice.size(1.5, 12), watts)
        for _ in range(dice.randint(0, 3)):
            duty = dice.uniform(0.12, 0.7)
            trace.cycle(dice.size(3, 25), period * duty, period * (1 - duty), watts)

    return Appliance(use, dice.size(0.4, 2), at_meals=True)


def toaster(dice: Dice, split_phase: bool) -> Appliance:
    """Draw a toaster. If a thermostat keeps it going, it is a small oven, a grill or a fryer."""
    watts, length = dice.size(700, 1600), dice.size(1.8, 5)
    baking, on, off = dice.choice([0, 0, 0.6]), dice.size(0.3, 2), dice.size(0.5, 3)

    def use(trace: Trace) -> None:
        trace.run(dice.about(length, 0.15), watts)
        if dice.chance(baking):
            trace.run(dice.uniform(0, 5), watts)
            trace.cycle(dice.size(5, 40), on, off, watts)

    return Appliance(use, dice.size(0.2, 1.5), at_meals=True)


def coffee_maker(dice: Dice, split_phase: bool) -> Appliance:
    """Draw a coffee maker, which may keep its pot warm after brewing."""
    watts, brew = dice.size(700, 1400), dice.size(3, 11) if split_phase else dice.size(0.7, 8)
    warm, on, off = dice.size(5, 120) * dice.chance(0.7), dice.size(0.1, 0.6), dice.size(1, 6)

    def use(trace: Trace) -> None:
        trace.run(dice.about(brew, 0.15), watts)
        trace.cycle(dice.about(warm, 0.4), on, off, watts)

    return Appliance(use, dice.size(0.5, 2), at_meals=True)
