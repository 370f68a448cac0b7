"""Reading and writing model files: a transitions table, JSON, NPZ and Storm's DRN."""

from cesaro.formats.dispatch import FORMATS, read, save
from cesaro.formats.loss import LossWarning

__all__ = ["FORMATS", "LossWarning", "read", "save"]
