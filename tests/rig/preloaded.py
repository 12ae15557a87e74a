"""Imported by the process that `warm` forks from, to do once what every command would do as it starts."""

import gc
import pkgutil
from importlib import import_module

import genai_prices.data  # noqa: F401
import pytest  # noqa: F401 (a fork imports the main module, which is pytest's)
import rich.console
import rich.markdown
import rich.table  # noqa: F401

import quietdesk
from quietdesk.model.record import Record
from rig import public_authorities, warm  # noqa: F401


def _build_validators(model):
    model.model_rebuild()
    for subclass in model.__subclasses__():
        _build_validators(subclass)


for _module in pkgutil.walk_packages(quietdesk.__path__, "quietdesk."):
    if not _module.name.endswith("__main__"):
        import_module(_module.name)
_build_validators(Record)
public_authorities.read_once()
gc.freeze()
