"""Estimators in scikit-learn's style, and the model folder. None of it needs Beam."""

from wattprint.models.base import Disaggregator, Identifier, Model
from wattprint.models.bats import Bats
from wattprint.models.methods import METHODS
from wattprint.models.store import load_model, save_model
from wattprint.models.twin_svm import TwinSVM
from wattprint.models.vi_twin_svm import TwinSVMIdentifier

__all__ = [
    "METHODS",
    "Bats",
    "Disaggregator",
    "Identifier",
    "Model",
    "TwinSVM",
    "TwinSVMIdentifier",
    "load_model",
    "save_model",
]
