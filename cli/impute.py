"""`dagan impute`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from dagan.cli.options import Json, table_options, taking
from dagan.cli.terminal import say, show_table, working

if TYPE_CHECKING:
    from dagan.tasks.config.impute_settings import ImputeSettings
    from dagan.tasks.config.settings import RunSettings
    from dagan.tasks.config.workspace import Workspace
    from dagan.tasks.impute.result import Imputed


@taking(table_options)
def impute(
    workspace: "Workspace",
    configured: "RunSettings",
    file: Annotated[str, Argument(metavar="FILE", help="The table with gaps.")],
    out: Annotated[str, Option(metavar="FILE", help="Replaced atomically, in the format that its suffix names.")],
    columns: Annotated[
        list[str] | None,
        Option("--column", metavar="NAME", help="A column to fill. Repeat for more. Default: every column with gaps."),
    ] = None,
    inputs: Annotated[
        list[str] | None, Option("--input", metavar="NAME", help="A column to read. Repeat for more. Default: all.")
    ] = None,
    min_precision: Annotated[
        float, Option(metavar="P", help="Fill a category only where this share of fills is right on unseen rows.")
    ] = 0,
    mark: Annotated[
        bool, Option("--mark", help="Add a column, dagan_filled, that names each row's filled cells.")
    ] = False,
    draws: Annotated[
        int, Option(metavar="N", help="Write N completions, drawn at random and numbered in a column dagan_draw.")
    ] = 0,
    train: Annotated[str | None, Option(metavar="FILE", help="Learn from this table rather than from FILE.")] = None,
    correct_label_shift: Annotated[
        bool, Option("--correct-label-shift", help="Allow for another mix of classes in the rows with gaps.")
    ] = False,
    effort: Annotated[
        Literal["fast", "default", "best"], Option(help="`fast` trains less; `best` also searches settings.")
    ] = "default",
    time_limit: Annotated[float, Option(metavar="SECONDS", help="For fitting. 0 is none, or 300 for `best`.")] = 0,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same fills.")] = 0,
    name: Annotated[
        str | None, Option(metavar="MODEL", help="Its name in the registry. Default: the file's name and -imputer.")
    ] = None,
    register: Annotated[
        bool, Option(help="--no-register only writes the table: it starts no server and keeps nothing.")
    ] = True,
    as_json: Json = False,
) -> None:
    """Write a table with its gaps filled and every other cell as it was, and say which columns to trust.

    Example: dagan impute products.csv --out filled.csv --column color --min-precision 0.95
    """
    from dagan.tasks.config.impute_settings import ImputeSettings
    from dagan.tasks.impute.pipeline import check_places, fill_without_keeping
    from dagan_core.imputation.settings import ImputerSettings
    from dagan_core.settings import checked

    chosen = {"columns": columns or [], "inputs": inputs or [], "min_precision": min_precision, "seed": seed}
    tuning = {"correct_label_shift": correct_label_shift, "effort": effort, "time_limit": time_limit}
    places = {"file": file, "out": out, "train": train or "", "name": name or "", "mark": mark, "draws": draws}
    imputer = checked(ImputerSettings, chosen | tuning)
    settings = checked(ImputeSettings, places | {"imputer": imputer, "table": configured.table}).anchored()
    check_places(settings)
    with working():
        result = _run_flow(workspace, settings) if register else fill_without_keeping(settings)
    if as_json:
        print(result.model_dump_json(indent=2))
        return
    say(result.headline, "bold")
    if result.columns:
        show_table(*result.as_table())
        say()
    for note in result.notes:
        say(note, "yellow")
    if result.version:
        say(result.standing, "" if result.promoted else "yellow")


def _run_flow(workspace: "Workspace", settings: "ImputeSettings") -> "Imputed":
    from dagan.deployments.session import flow_session

    with flow_session(workspace) as wait_for_server:
        from dagan.flows.impute import impute, validate_ahead
        from dagan.tasks.cache.store import Store

        validate_ahead(Store(workspace.store_url), settings)
        wait_for_server()
        return impute(settings)
