import io

import numpy as np
import pytest

from wattprint.models import Bats, Zeros
from wattprint.report import plot_atoms
from wattprint.schemas import ModelError

FRIDGE = 100.0 * (np.arange(900) % 40 < 15)


def test_an_appliance_gets_all_of_its_atoms(disaggregator):
    drawn = [
        panel.patches[0].get_data().values for panel in plot_atoms(disaggregator, "Kettle").axes
    ]
    assert np.array_equal(drawn, disaggregator.atoms_[disaggregator.appliances_.index("kettle")])
    assert len(plot_atoms(disaggregator).axes) == 8 * len(disaggregator.appliances_)


def test_names_stay_text():
    model = Bats(n_atoms=3).fit(FRIDGE, FRIDGE, appliances=["$\\nope{$ <b>\x00"])
    plot_atoms(model).savefig(svg := io.StringIO(), format="svg")
    assert "$\\nope{$ &lt;b&gt;" in svg.getvalue()
    assert model.atoms().max() == pytest.approx(100)


def test_a_method_with_no_atoms_says_so():
    with pytest.raises(ModelError, match="zeros has no atoms"):
        plot_atoms(Zeros().fit(FRIDGE, FRIDGE))
