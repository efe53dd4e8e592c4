"""Options that are declared once, as the fields of a frozen dataclass.

Functions' signatures and docstrings, the commands' flags and the key that tells
whether a saved result still applies all follow from those fields.
"""

import inspect
import re
import textwrap
from argparse import ArgumentParser
from collections.abc import Callable, Collection, Mapping
from dataclasses import Field, field, fields
from functools import partial, wraps
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, ParamSpec, TypeVar

import numpy as np

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def option(default: Value, kind: str, text: str, **flag: object) -> Value:
    """Declare an option, with its type and description as a docstring gives them.

    The description's first sentence is the help of its command-line flag, and
    ``flag`` has the further arguments of ``add_argument``. A switch needs none;
    other options have no flag without them.
    """
    if default is False:
        flag = {"action": "store_true", **flag}
    text = " ".join(text.split())
    return field(default=default, metadata=dict(kind=kind, text=text, flag=flag))


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is none of the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {tuple(choices)}, got {value!r}.")


def number_or_text(text: str) -> int | str:
    """Read a command-line value that can be a whole number or a name."""
    return int(text) if text.isdecimal() else text


def takes_options(
    cls: "type[DataclassInstance]", *, exclude: Collection[str] = ()
) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    """Spell a function's ``**options`` out as the fields of ``cls``.

    They replace the line ``%(options)s`` of its docstring, and in its signature
    come before ``n_jobs`` and ``verbose``. A parameter of the function's own takes
    the place of an option with its name.
    """

    def decorate(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        options = [
            each
            for each in fields(cls)
            if each.name not in exclude and each.name not in signature.parameters
        ]
        keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
        own += [keyword(o.name, default=o.default, annotation=o.type) for o in options]
        own.sort(key=lambda parameter: parameter.name in ("n_jobs", "verbose"))
        signature = signature.replace(parameters=own)

        @wraps(function)
        def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
            signature.bind(*args, **kwargs)
            return function(*args, **kwargs)

        checked.__dict__["__signature__"] = signature
        checked.__doc__ = inspect.cleandoc(function.__doc__ or "").replace(
            "%(options)s", "\n".join(map(_document, options))
        )
        return checked

    return decorate


def _document(option: Field[object]) -> str:
    lines = textwrap.wrap(option.metadata["text"], 80, break_on_hyphens=False)
    return "\n    ".join([f"{option.name} : {option.metadata['kind']}", *lines])


def add_arguments(
    parser: ArgumentParser,
    cls: "type[DataclassInstance]",
    exclude: Collection[str] = (),
) -> list[str]:
    """Give each option that has a flag its flag, and return their names."""
    options = [o for o in fields(cls) if o.metadata["flag"] and o.name not in exclude]
    for each in options:
        text = re.split(r"\.(?:\s|$)", each.metadata["text"])[0].replace("``", "")
        text = text[0].lower() + text[1:]
        if each.default is not None and each.default is not False:
            text += f" (default: {' '.join(map(str, np.array(each.default).flat))})"
        flag = {"help": text, "default": each.default, **each.metadata["flag"]}
        name = flag.pop("name", each.name.replace("_", "-"))
        parser.add_argument(f"--{name}", dest=each.name, **flag)
    return [each.name for each in options]


def describe(value: object, _within: tuple[int, ...] = ()) -> object:
    """Reduce a value to plain data that are equal if it would act alike.

    A function counts by its code and the values that the code names, so that an
    edit to a function or class inside an estimator is noticed.
    """
    if value is None or id(value) in _within:
        return None
    inner = partial(describe, _within=(*_within, id(value)))
    match value:
        case np.ndarray() | np.generic():
            return inner(value.tolist())
        case float() if value.is_integer():
            return int(value)
        case str() | bytes() | int() | float():
            return value
        case Mapping():
            return {str(key): inner(value[key]) for key in sorted(value, key=str)}
        case set() | frozenset():
            return sorted(map(inner, value), key=repr)
        case list() | tuple() | range():
            return [inner(item) for item in value]
        case np.random.RandomState():
            return inner(value.get_state())
        case partial():
            return inner([value.func, value.args, value.keywords])
        case CodeType():
            return inner([value.co_code, value.co_names, value.co_consts])
        case FunctionType():
            named = [
                found
                for found in map(value.__globals__.get, value.__code__.co_names)
                if isinstance(found, str | int | float | tuple | list | np.ndarray)
                or getattr(found, "__globals__", None) is value.__globals__
            ]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return inner([value.__code__, value.__defaults__, named, cells])
        case type():
            methods = [m for m in vars(value).values() if isinstance(m, FunctionType)]
            return [value.__qualname__, inner([m.__code__ for m in methods])]
    if hasattr(value, "get_params"):
        return inner([type(value), value.get_params(deep=False)])
    if hasattr(value, "__array__"):
        return inner(np.asarray(value))
    if hasattr(value, "__name__") or not hasattr(value, "__dict__"):
        return re.sub(r" at 0x\w+", "", repr(value))
    return inner([type(value), vars(value)])
