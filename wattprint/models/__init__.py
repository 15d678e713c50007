"""Estimators in scikit-learn's style, and the model folder. None of it needs Beam."""

from wattprint.models.base import Identifier, Model
from wattprint.models.bats import Bats
from wattprint.models.co import CombinatorialOptimisation
from wattprint.models.ddsc import DDSC
from wattprint.models.disaggregator import Disaggregator
from wattprint.models.fhmm import FactorialHMM
from wattprint.models.methods import METHODS
from wattprint.models.stepnet import StepNet
from wattprint.models.store import load_model, save_model
from wattprint.models.twin_svm import TwinSVM
from wattprint.models.vi_twin_svm import TwinSVMIdentifier
from wattprint.models.zeros import Zeros

__all__ = [
    "DDSC",
    "METHODS",
    "Bats",
    "CombinatorialOptimisation",
    "Disaggregator",
    "FactorialHMM",
    "Identifier",
    "Model",
    "StepNet",
    "TwinSVM",
    "TwinSVMIdentifier",
    "Zeros",
    "load_model",
    "save_model",
]
