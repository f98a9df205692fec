"""Aspect-level sentiment for reviews.

The names in `__all__` are the whole Python interface. The subpackages are private and change without notice.
"""

from importlib import import_module as _import_module
from pathlib import Path as _Path
from typing import TYPE_CHECKING as _TYPE_CHECKING

from aspectkit.errors import AspectkitError, InputError

__version__ = "0.3.0"
__all__ = ["AspectClassifier", "AspectkitError", "InputError", "Predictor", "discover", "fit", "label", "load"]

# In a clone, `pipeline`, `features` and `elmo` are links to its top level, which Git on Windows writes as text files.
if _Path(__file__).with_name("pipeline").is_file():
    __path__.append(str(_Path(__file__).parents[2]))

if _TYPE_CHECKING:
    from aspectkit.pipeline.api._describing import discover, label
    from aspectkit.pipeline.api._estimator import AspectClassifier
    from aspectkit.pipeline.api._predictor import Predictor, fit, load
else:

    def __getattr__(name: str) -> object:
        """On first use, so that the command line starts without pandas, scikit-learn or torch."""
        if name not in __all__:
            raise AttributeError(f"module 'aspectkit' has no attribute {name!r}")
        modules = {"AspectClassifier": "_estimator", "discover": "_describing", "label": "_describing"}
        module = modules.get(name, "_predictor")
        return getattr(_import_module(f"aspectkit.pipeline.api.{module}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
