"""Generate Typer commands from the methods of `Study`, whose signatures and docstrings declare the options."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin

import docstring_parser
import typer

from analytics.study import Study

STUDY_OPTION = typer.Option(
    None,
    "--study",
    envvar="EPIMART_STUDY",
    show_envvar=False,
    help="The study directory. By default, the study that contains the current directory.",
)
# A repeatable option is singular on the command line.
OPTION_NAMES = {"experiments": "experiment"}
ARGUMENT_METAVARS = {"directory": "DIR", "paths": "PATH..."}


def create_group(description: str) -> typer.Typer:
    return typer.Typer(help=description, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def format_examples(*commands: str) -> str:
    return "\n\n".join(f"Example: analytics {command}" for command in commands)


def add_command(
    group: typer.Typer,
    name: str,
    method: Callable[..., object],
    *examples: str,
    arguments: Collection[str] = (),
    fixed: Mapping[str, object] | None = None,
    description: str | None = None,
) -> None:
    """Add the command `name`, which calls `method` and prints its result.

    The parameters in `arguments` are positional. Those in `fixed` are hidden and always have the given values.
    All others become options. `description` replaces the first line of the method's docstring.
    """
    signature = inspect.signature(method)
    needs_study = "self" in signature.parameters
    parameters = [each for each in signature.parameters.values() if each.name not in ("self", *(fixed or ()))]

    def run_command(**values: Any) -> None:
        values = {key: value for key, value in values.items() if value is not None} | dict(fixed or {})
        if needs_study:
            values["self"] = Study(values.pop("study", None))
        call = signature.bind_partial()
        call.arguments.update(values)
        print(method(*call.args, **call.kwargs))

    declared = {
        each.name: (_get_cli_type(each), declare_parameter(method, each.name, each.name in arguments))
        for each in parameters
    }
    if needs_study:
        declared["study"] = (Path, STUDY_OPTION)
    run_command.__annotations__ = {key: cli_type for key, (cli_type, _) in declared.items()}
    run_command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, annotation=cli_type, default=declaration)
            for key, (cli_type, declaration) in declared.items()
        ]
    )
    group.command(name, help=description or get_description(method), epilog=format_examples(*examples))(run_command)


def declare_parameter(method: Callable[..., object], name: str, is_argument: bool = False) -> Any:
    """Return the Typer argument or option for the parameter `name` of `method`, with its default and its help."""
    parameter = inspect.signature(method).parameters[name]
    descriptions = {each.arg_name.lstrip("*"): each.description for each in _parse_docstring(method).params}
    description = " ".join(str(descriptions[name]).split())
    default = _get_cli_default(parameter)
    if is_argument:
        return typer.Argument(default, help=description, metavar=ARGUMENT_METAVARS.get(name, name.upper()))
    flag = OPTION_NAMES.get(name, name).replace("_", "-")
    has_negation = _get_cli_type(parameter) is bool and default is not False
    spelling = f"--{flag}/--no-{flag}" if has_negation else f"--{flag}"
    if _get_cli_type(parameter) == list[str]:
        description += " Repeatable."
    return typer.Option(default, spelling, help=description, metavar=_get_metavar(parameter))


def get_description(method: Callable[..., object]) -> str | None:
    return _parse_docstring(method).short_description


@cache
def _parse_docstring(method: Callable[..., object]) -> docstring_parser.Docstring:
    return docstring_parser.parse(method.__doc__ or "", docstring_parser.DocstringStyle.NUMPYDOC)


def _get_cli_default(parameter: inspect.Parameter) -> object:
    """Typer marks a required parameter with `...`. Variadic paths are required, and variadic names are not."""
    if parameter.kind is parameter.VAR_POSITIONAL:
        return ... if Path in _list_union_members(parameter) else None
    if parameter.default is parameter.empty:
        return ...
    return None if parameter.default == () else parameter.default


def _get_cli_type(parameter: inspect.Parameter) -> Any:
    """Reduce the union that the method accepts to the one type that Typer parses.

    Dates and choices stay strings, so that the workflow's options validate them for both interfaces.
    """
    members = _list_union_members(parameter)
    if parameter.kind is parameter.VAR_POSITIONAL:
        return list[Path] if Path in members else list[str]
    if any(get_origin(member) is Sequence for member in members):
        return list[str]
    if Path in members:
        return Path
    return str if str in members or get_origin(members[0]) is Literal else members[0]


def _get_metavar(parameter: inspect.Parameter) -> str | None:
    members = _list_union_members(parameter)
    if get_origin(members[0]) is Literal:
        return "|".join(get_args(members[0]))
    if get_origin(members[0]) is tuple:
        return "LOW HIGH"
    if _get_cli_type(parameter) == list[str]:
        return "NAME"
    return "DATE" if date in members else None


def _list_union_members(parameter: inspect.Parameter) -> list[Any]:
    annotation = parameter.annotation
    members = get_args(annotation) if get_origin(annotation) is Union else (annotation,)
    return [member for member in members if member is not NoneType]
