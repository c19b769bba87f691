"""Makes a command of a run: its settings become the options, and its events go to the terminal."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Annotated, Any, ForwardRef, get_args

import typer
from typer.core import TyperCommand

from qnav.cli.terminal import INTERRUPTED, Terminal
from qnav.common.files import json_text

if TYPE_CHECKING:
    from qnav.runs.output import RunResult

Command = Callable[..., Any]
_JsonOption = Annotated[bool, typer.Option("--json", help="Print only the summary, as JSON.")]


class SeveralValues(TyperCommand):
    """A command whose `--to` takes all the words up to the next option. Typer's options take only one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words, option = list[str](), ""
        for word in args:
            if word.startswith("--"):
                option = word.partition("=")[0]
            elif option == "--to" and words[-1] != "--to":
                words.append("--to")
            words.append(word)
        return super().parse_args(ctx, words)


def with_options(settings: Any, only: Collection[str] = ()) -> Callable[[Command], Command]:
    """Show typer the fields of a settings class in place of a function's `**options`."""

    def decorate(function: Any) -> Command:
        fields = [
            it for it in dataclasses.fields(settings) if get_args(it.type) and (not only or it.name in only)
        ]
        own = [it for it in inspect.signature(function).parameters.values() if it.kind != it.VAR_KEYWORD]
        parameters = [*map(_parameter, fields), *(it.replace(kind=it.KEYWORD_ONLY) for it in own)]
        function.__signature__ = inspect.Signature(parameters)
        return function  # type: ignore[no-any-return]

    return decorate


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    kind, (words, metavar, positional) = get_args(field.type)
    if isinstance(kind, ForwardRef):
        kind = list[str] if metavar and metavar.endswith("...") else str | None
    flag = [f"--{field.name.replace('_', '-')}"] * (field.default is False)  # with no --no- twin
    shown = (
        typer.Argument(help=words, metavar=metavar)
        if positional
        else typer.Option(*flag, help=words, metavar=metavar, case_sensitive=False)
    )
    default = inspect.Parameter.empty if field.default is dataclasses.MISSING else field.default
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, shown]
    )


def command_for(settings: Any, run: str, has_summary: bool = False) -> Command:
    """`run` names the function as module:name. It is imported only when the command is used."""

    def with_json(as_json: _JsonOption = False, **options: Any) -> None:
        with Terminal(stderr=as_json).preparing() as terminal:
            result = pkgutil.resolve_name(f"qnav.runs.{run}")(settings(**options), terminal)
        if as_json:
            typer.echo(json_text(result.summary), nl=False)
        exit_as(result)

    command = with_json if has_summary else lambda **options: with_json(**options)
    command.__doc__ = settings.__doc__
    return with_options(settings)(command)


def exit_as(result: "RunResult") -> None:
    """Raise, if the run failed or was interrupted."""
    if result.failure:
        raise result.failure
    if result.interrupted:
        raise typer.Exit(INTERRUPTED)
