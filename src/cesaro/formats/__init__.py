"""Reading and writing model files: a transitions table, JSON, NPZ and Storm's DRN."""

from cesaro.formats.dispatch import SUFFIXES, read, save
from cesaro.formats.loss import LossWarning

__all__ = ["SUFFIXES", "LossWarning", "read", "save"]
