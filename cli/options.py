"""The options that several commands share."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from dagan.cli.failures import exit_statuses
from dagan_core.scoring.errors import InputError
from dagan_core.tables.passwords import hide_password

if TYPE_CHECKING:
    from dagan.tasks.config.settings import RunSettings
    from dagan.tasks.config.workspace import Workspace

Command = Callable[..., None]
Loaded = tuple["Workspace", "RunSettings"]

Json = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else, on standard output.")]
_Name = Annotated[str | None, Option(metavar="MODEL", help="The registered model. Default: the label's name.")]
_Which = Annotated[str | None, Option(metavar="MODEL", help="The registered model, if there are several.")]
_Home = Annotated[
    Path | None, Option(metavar="DIR", help="The folder that holds all state. Default: $DAGAN_HOME, or ./.dagan.")
]
_Config = Annotated[
    Path | None, Option(metavar="FILE", help="A TOML file of settings; options override it. Default: $DAGAN_CONFIG.")
]
_TABLES, _TRAINING = "Reading tables", "Training"
_Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of text files, if not UTF-8.", rich_help_panel=_TABLES)
]
_Ignore = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Not a feature. Repeat for more.", rich_help_panel=_TABLES)
]
_Types = Annotated[
    list[str] | None,
    Option("--type", metavar="COLUMN=TYPE", help="number, category, boolean, date or text.", rich_help_panel=_TABLES),
]
_Missing = Annotated[
    list[str] | None, Option(metavar="VALUE", help="A value that means a gap, such as -999.", rich_help_panel=_TABLES)
]
_Id = Annotated[
    str | None, Option("--id", metavar="COLUMN", help="Names each row. Not a feature.", rich_help_panel=_TABLES)
]
_Group = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Names the person, whose rows then stay together.", rich_help_panel=_TABLES),
]


def taking(provider: Callable[..., Loaded]) -> Callable[[Command], Command]:
    """Give a command the options of `provider`, whose workspace and settings it receives as its first arguments."""
    shared = inspect.signature(provider).parameters

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**options: Any) -> None:
            workspace, settings = provider(**{name: options.pop(name) for name in shared})
            with exit_statuses(workspace.home):
                command(workspace, settings, **options)

        own = list(inspect.signature(command).parameters.values())[2:]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*shared.values(), *own)]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_options

    return decorate


def home_options(home: _Home = None, config: _Config = None) -> Loaded:
    return load_settings(home, config)


def model_options(
    name: _Which = None,
    home: _Home = None,
    config: _Config = None,
) -> Loaded:
    return load_settings(home, config, name=name)


def scoring_options(
    name: _Which = None,
    home: _Home = None,
    config: _Config = None,
    encoding: _Encoding = None,
) -> Loaded:
    return load_settings(home, config, name=name, table={"encoding": encoding})


def table_options(
    home: _Home = None,
    config: _Config = None,
    row_id: _Id = None,
    group: _Group = None,
    ignore: _Ignore = None,
    types: _Types = None,
    missing: _Missing = None,
    encoding: _Encoding = None,
) -> Loaded:
    return load_settings(home, config, table=_table(ignore, types, missing, encoding, id=row_id, group=group))


def run_options(
    source: Annotated[str | None, Option(metavar="FILE", help="The labelled table to train on.")] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="The source's column to predict.")] = None,
    target: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="A site's file, or its folder of batches. Repeat for more.")
    ] = None,
    inbox: Annotated[str | None, Option(metavar="DIR", help="A folder of DIR/<target>/<batch file>.")] = None,
    labels: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="A site's late labels, beside the id column of its rows.")
    ] = None,
    base_rate: Annotated[
        list[str] | None, Option(metavar="NAME:CLASS=SHARE", help="How common a class is at a site: north:yes=0.08.")
    ] = None,
    name: _Name = None,
    home: _Home = None,
    config: _Config = None,
    require_approval: Annotated[
        bool | None, Option("--require-approval", help="Leave a better model as challenger, for `dagan promote`.")
    ] = None,
    method: Annotated[
        Literal["dagan", "paper"] | None,
        Option(help="`paper` is the paper's method, as written. Default: dagan.", rich_help_panel=_TRAINING),
    ] = None,
    effort: Annotated[
        Literal["fast", "default", "best"] | None,
        Option(help="`fast` trains less; `best` also searches settings.", rich_help_panel=_TRAINING),
    ] = None,
    seed: Annotated[
        int | None,
        Option(metavar="N", help="The same seed gives the same model. Default: 0.", rich_help_panel=_TRAINING),
    ] = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"] | None,
        Option(help="`auto` uses a GPU where it is worthwhile.", rich_help_panel=_TRAINING),
    ] = None,
    row_id: _Id = None,
    group: _Group = None,
    ignore: _Ignore = None,
    types: _Types = None,
    missing: _Missing = None,
    encoding: _Encoding = None,
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Dates each row. The latest rows are then held out.", rich_help_panel=_TABLES),
    ] = None,
    suite: Annotated[
        str | None,
        Option(metavar="FILE", help="An edited expectation suite to check against.", rich_help_panel=_TABLES),
    ] = None,
) -> Loaded:
    workspace, settings = load_settings(
        home,
        config,
        source=source,
        label=label,
        targets=_locations(target, "--target"),
        labels=_locations(labels, "--labels"),
        base_rates=[_base_rate(each) for each in base_rate or []] or None,
        inbox=inbox,
        name=name,
        suite=suite,
        require_approval=require_approval,
        training={"method": method, "effort": effort, "seed": seed, "device": device},
        table=_table(ignore, types, missing, encoding, id=row_id, group=group, time=time),
    )
    return workspace, settings.complete()


def load_settings(home: Path | None, config: Path | None, **options: Any) -> Loaded:
    """The workspace, and its config file's settings under the options that were given."""
    from dagan.tasks.config.workspace import Workspace
    from dagan.tasks.validate.batch_log import with_known_name

    workspace = Workspace.open(home, config)
    return workspace, with_known_name(workspace.home, workspace.settings(_given(options)))


def _locations(values: list[str] | None, option: str) -> list[dict[str, str]] | None:
    pairs = (each.split("=", 1) for each in _pairs(values, f"{option} NAME=PATH"))
    return [{"name": name, "path": path} for name, path in pairs] or None


def _base_rate(text: str) -> dict[str, str]:
    """A class may itself hold `:` or `=`, as `<=50K` does."""
    if not (found := re.fullmatch(r"(?P<name>[^:]+):(?P<label>.+)=(?P<share>[^=]+)", text)):
        raise InputError(f'"{text}" lacks a part. Write --base-rate NAME:CLASS=SHARE, as in north:yes=0.08.')
    return found.groupdict()


def _table(
    ignore: list[str] | None,
    types: list[str] | None,
    missing: list[str] | None,
    encoding: str | None,
    **roles: str | None,
) -> dict[str, Any]:
    kinds = {column: kind for column, _, kind in (each.rpartition("=") for each in _pairs(types, "--type COLUMN=TYPE"))}
    return {"ignore": ignore or None, "types": kinds or None, "missing": missing or None, "encoding": encoding, **roles}


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _given(value) if isinstance(value, dict) else value
        for name, value in options.items()
        if value is not None
    }


def _pairs(values: list[str] | None, form: str) -> list[str]:
    for value in values or []:
        if "=" not in value[1:-1]:
            raise InputError(f'"{hide_password(value)}" lacks a part. Write {form}.')
    return values or []
