"""The one table of kernel inputs. Each module here adds the cases of a family of ops."""

import importlib
import pkgutil

from tests.kernel_cases.table import CASES

__all__ = ["CASES"]

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
