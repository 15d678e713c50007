"""Machines that run a programme. On 120 V they take hot water, and on 230 V they heat it."""

from wattprint.data.simulator.households.trace import Appliance, Dice, Trace


def dishwasher(dice: Dice, split_phase: bool) -> Appliance:
    """Draw a dishwasher, whose programme is a row of baths, some of them heated."""
    pump_w = dice.size(70, 420) if split_phase else dice.size(25, 160)
    heater_w = dice.uniform(600, 1150) if split_phase else dice.uniform(1500, 2400)
    drain_w, spread = dice.size(20, max(pump_w, 50)), dice.size(0.005, 0.12)
    fill, drain, sag = dice.uniform(0.3, 2), dice.uniform(0.4, 2), dice.uniform(0, 0.05)
    soak = 1 if split_phase else 2
    # Each bath's minutes of pumping before the heater, with it, and after it.
    baths = [(dice.size(2, 12), 0.0, 0.0) for _ in range(dice.choice([0, 1, 1, 2, 3]))]
    if baths and dice.chance(0.2):
        baths[0] = dice.uniform(0, 3), dice.uniform(3, 12), dice.uniform(0, 4)
    baths.append((dice.size(0.2, 8), dice.size(7, 34), dice.size(0.5, 25) * soak))
    if dice.chance(0.2):
        baths.append((dice.size(0.2, 8), dice.size(2, 14), dice.size(2, 15)))
    baths += [(dice.size(2, 10), 0.0, 0.0) for _ in range(dice.choice([0, 1, 1, 2]))]
    baths.append((dice.size(0.2, 5), dice.size(6, 28), dice.size(0.3, 8)))
    drying = dice.choice(["none", "steady", "pulsed"]) if split_phase else "none"
    dry, pulse, dry_w = dice.size(6, 30), dice.size(0.5, 5), heater_w * dice.uniform(0.5, 1)

    def use(trace: Trace) -> None:
        stretch, short = dice.about(1, 0.12), dice.chance(0.15)
        for before, heated, after in baths[short:]:
            trace.run(fill, 10)
            trace.waver(dice.about(before), pump_w, spread)
            trace.settle(dice.about(heated * stretch), pump_w + heater_w, sag, 8)
            trace.waver(dice.about(after), pump_w, spread)
            trace.run(drain, drain_w)
        if drying != "none" and dice.chance(0.8):
            trace.wait(dice.uniform(0, 4))
            trace.run(dry if drying == "steady" else 2 * pulse, dry_w)
            trace.cycle(dry * (drying == "pulsed"), pulse, pulse, dry_w, 5)

    return Appliance(use, dice.size(0.3, 1.2), pump_w)


def washer(dice: Dice, split_phase: bool) -> Appliance:
    """Draw a washing machine, with an agitator or a drum."""
    agitator = split_phase and dice.chance(0.55)
    motor_w = dice.uniform(330, 700) if agitator else dice.size(45, 300)
    spin_w = motor_w * dice.uniform(0.8, 1.2) if agitator else dice.size(200, 750)
    heater_w = 0 if split_phase else dice.uniform(1600, 2400)
    wash = dice.uniform(8, 16) if agitator else dice.size(12, 30 if split_phase else 100)
    spread = dice.size(0.01, 0.08) if agitator else dice.uniform(0.1, 0.6)
    rinses, heating, fill = 1 if agitator else dice.randint(1, 3), dice.size(5, 28), dice.size(1, 5)

    def use(trace: Trace) -> None:
        trace.run(fill, 12)
        if heater_w and dice.chance(0.9):
            trace.waver(dice.size(0.5, 14), motor_w, spread)
            trace.waver(dice.about(heating, 0.4), heater_w + motor_w, spread * motor_w / heater_w)
            for _ in range(dice.choice([0, 0, 1, 2, 3])):
                trace.waver(dice.size(2, 10), motor_w, spread)
                trace.run(dice.size(0.7, 4), heater_w + motor_w)
        trace.waver(dice.about(wash, 0.25), motor_w, spread)
        for _ in range(rinses):
            trace.run(dice.uniform(0.2, 1.5), 40)
            trace.settle(dice.uniform(1.5, 4), 0.8 * spin_w, 0.3, 1)
            trace.run(fill, 12)
            trace.waver(dice.uniform(2, 7), motor_w, spread)
        trace.run(dice.uniform(0.2, 2), 40)
        trace.settle(dice.uniform(4, 10), spin_w, 0.3 if agitator else -0.7, 2)

    return Appliance(use, dice.size(0.25, 1.1), max(motor_w, spin_w))


def dryer(dice: Dice, split_phase: bool) -> Appliance:
    """Draw a tumble dryer, with a heater or a heat pump."""
    motor_w = dice.uniform(180, 420) if split_phase else dice.uniform(110, 260)
    heater_w = dice.uniform(3900, 5700) if split_phase else dice.uniform(1600, 2700)
    length = dice.uniform(35, 65) if split_phase else dice.uniform(50, 110)
    on, off, first = dice.size(0.7, 6), dice.size(0.5, 3.5), dice.uniform(0.08, 0.8)
    low_w = motor_w + heater_w / 2 * (not split_phase and dice.chance(0.3))
    with_heat_pump, cooling = not split_phase and dice.chance(0.25), dice.uniform(2, 12)

    def use(trace: Trace) -> None:
        total = dice.about(length, 0.25)
        if with_heat_pump:
            trace.settle(1.6 * total, motor_w + heater_w / 3.5, -0.4, 20)
        else:
            steady = min(dice.about(first, 0.3), 1) * total
            trace.settle(steady, motor_w + heater_w, 0.02, 3)
            for share in (1.3, 1, 0.6):  # Drier clothes take less heat.
                trace.cycle((total - steady) / 3, on * share, off, motor_w + heater_w, low_w)
        trace.run(dice.about(cooling), motor_w)

    return Appliance(use, dice.size(0.2, 0.9), motor_w)
