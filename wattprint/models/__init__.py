"""Estimators in scikit-learn's style, and the model folder. None of it needs Beam."""

from wattprint.models.base import Model
from wattprint.models.methods import METHODS
from wattprint.models.power.bats import Bats
from wattprint.models.power.co import CombinatorialOptimisation
from wattprint.models.power.ddsc import DDSC
from wattprint.models.power.disaggregator import UNUSED_INVENTORY, Disaggregator
from wattprint.models.power.fhmm import FactorialHMM
from wattprint.models.power.fleet import Fleet
from wattprint.models.power.home import HomeModel
from wattprint.models.power.seq2point import Seq2Point
from wattprint.models.power.starter import Starter
from wattprint.models.power.stepnet import StepNet
from wattprint.models.power.zeros import Zeros
from wattprint.models.store import load_model, model_id, save_model
from wattprint.models.waveforms.cbam import CBAMResNet34
from wattprint.models.waveforms.harmonics import HarmonicIdentifier
from wattprint.models.waveforms.harmonics.kinds import LoadKinds
from wattprint.models.waveforms.identifier import Identifier
from wattprint.models.waveforms.kernel_ridge import KernelRidgeClassifier
from wattprint.models.waveforms.twin.estimator import TwinSVMIdentifier
from wattprint.models.waveforms.twin.search import tune_twin_svm
from wattprint.models.waveforms.twin.svm import TwinSVM

__all__ = [
    "DDSC",
    "METHODS",
    "UNUSED_INVENTORY",
    "Bats",
    "CBAMResNet34",
    "CombinatorialOptimisation",
    "Disaggregator",
    "FactorialHMM",
    "Fleet",
    "HarmonicIdentifier",
    "HomeModel",
    "Identifier",
    "KernelRidgeClassifier",
    "LoadKinds",
    "Model",
    "Seq2Point",
    "Starter",
    "StepNet",
    "TwinSVM",
    "TwinSVMIdentifier",
    "Zeros",
    "load_model",
    "model_id",
    "save_model",
    "tune_twin_svm",
]
