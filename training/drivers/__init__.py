"""Making and scoring the models that name the cause of a loss."""

from training.drivers.evaluation import evaluate_driver
from training.drivers.recipe import load_driver_recipe
from training.drivers.report import write_scores, write_study
from training.drivers.review import write_review
from training.drivers.study import run_study
from training.drivers.train import train_driver

__all__ = [
    "evaluate_driver",
    "load_driver_recipe",
    "run_study",
    "train_driver",
    "write_review",
    "write_scores",
    "write_study",
]
