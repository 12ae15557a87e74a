"""Replacing a function of the product. It is named by reference, so that renaming or moving it breaks nothing here."""

import sys
from functools import partial, reduce


def replace(patch, function, substitute):
    """Put `substitute` in the place of a method, or of a function in every module of its package that holds it."""
    *classes, name = function.__qualname__.split(".")
    if classes:
        patch.setattr(reduce(getattr, classes, sys.modules[function.__module__]), name, substitute)
        return
    package = function.__module__.partition(".")[0]
    for module_name, module in list(sys.modules.items()):
        if module_name.partition(".")[0] == package and vars(module).get(name) is function:
            patch.setattr(module, name, substitute)


def surround(patch, function, hook):
    replace(patch, function, surrounded(function, hook))


def surrounded(function, hook):
    """Return a function that calls `hook`, with a callable that makes the real call and then with the arguments."""
    return lambda *args, **options: hook(partial(function, *args, **options), *args, **options)
