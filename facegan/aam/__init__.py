"""A differentiable Active Appearance Model, its fitters and its occlusion model."""

from facegan.aam.fitter import Fitter
from facegan.aam.model import AAM
from facegan.aam.precision import precision
from facegan.aam.result import FitResult

__all__ = ["AAM", "FitResult", "Fitter", "precision"]
