"""Places for faults inside the reference, found by name: "gateway.catalog.generate"."""

import functools
import inspect
import pkgutil
import sys

REFERENCE = "codex_compat_reference"


class Stale(Exception):
    """The reference no longer has what a fault was written for."""


def replacing(name):
    """`fault(value)` returns what takes the place of this constant, class or function."""
    return lambda fault: lambda: _replace(name, fault)


def wrapping(name):
    """`fault(original, *arguments)` is called in place of this function or method."""

    def place(fault):
        def checked(original):
            _check_parameters(name, original, fault)
            return _wrapped(original, fault)

        return replacing(name)(checked)

    return place


def after(name):
    """`fault(result)` returns what this plain function or method is to return."""
    return lambda fault: wrapping(name)(lambda original, *given, **named: fault(original(*given, **named)))


def wrap_method(owner, name, fault):
    setattr(owner, name, _wrapped(getattr(owner, name), fault))


def _wrapped(original, fault):
    @functools.wraps(original)
    def faulty(*given, **named):
        return fault(original, *given, **named)

    return faulty


def _replace(name, change):
    owner_name, _, attribute = f"{REFERENCE}.{name}".rpartition(".")
    try:
        owner = pkgutil.resolve_name(owner_name)
        original = getattr(owner, attribute)
    except (ImportError, AttributeError) as error:
        raise Stale(f"A fault needs {name}, which the reference no longer has: {error}") from None
    faulty = change(original)
    setattr(owner, attribute, faulty)
    # `from ... import` has left copies in other modules.
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(REFERENCE) and vars(module).get(attribute) is original:
            setattr(module, attribute, faulty)


def _check_parameters(name, original, fault):
    parameters = inspect.signature(original).parameters.values()
    given = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    named = {each.name: None for each in parameters if each.kind is each.KEYWORD_ONLY}
    try:
        inspect.signature(fault).bind(original, *given, **named)
    except TypeError as error:
        raise Stale(f"{fault.__name__} does not take the parameters of {name}: {error}") from None
