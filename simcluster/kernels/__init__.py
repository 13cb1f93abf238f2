"""Every op, once. Importing the package fills the registry; `registry` says how to add an op."""

import importlib
import pkgutil

from simcluster.kernels.registry import OPS, OpDef

__all__ = ["OPS", "OpDef"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
