"""`dagan demo`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from dagan.cli.options import home_options, taking
from dagan.cli.stages import flows_ready, show_result
from dagan.cli.terminal import say, show_table

if TYPE_CHECKING:
    import pandas as pd

    from dagan.tasks.config.workspace import Workspace
    from dagan.tasks.registry.user_model import UserModel
    from dagan_core.scoring.model import Model

_NAME = "demo"


@taking(home_options)
def demo(
    workspace: "Workspace",
    _: object,
    rows: Annotated[int, Option(metavar="N", min=200, help="Patients at each site.")] = 3000,
    effort: Annotated[Literal["fast", "default", "best"], Option(help="As for `dagan run`.")] = "default",
) -> None:
    """Simulate a research hospital and three clinics, run the real flow, and show the true accuracy it gained."""
    from dagan.tasks.config.settings import RunSettings
    from dagan.tasks.registry.loading import RegisteredVersion
    from dagan.tasks.registry.registry import Registry
    from dagan_core.synthetic.simulation import simulate_hospitals
    from dagan_core.tables.writing import write_table

    workspace.home.prepare()
    hospitals, folder = simulate_hospitals(rows), workspace.home.folder(_NAME)
    write_table(hospitals.source, folder / "source.csv")
    for name, target in hospitals.targets.items():
        write_table(target, folder / f"{name}.csv")
    say(f"Simulated a research hospital with labels, and three clinics with other gaps and no labels, in {folder}\n")

    values = {
        "source": str(folder / "source.csv"),
        "label": hospitals.label,
        "targets": {name: str(folder / f"{name}.csv") for name in hospitals.targets},
        "name": _NAME,
        "training": {"effort": effort},
    }
    settings = workspace.resolve(RunSettings.model_validate(values))
    with flows_ready(workspace, settings, registering=True):
        from dagan.flows.retrain import retrain
        from dagan_core.scoring.model import Model

        result = retrain(settings)
        before = result.unadapted.load(Model.load)
    show_result(result)
    after = RegisteredVersion.of(Registry(workspace.home, _NAME), result.version).load(hospitals.source.head)
    scores = []
    for name, test in hospitals.tests.items():
        (accuracy, loss), (new_accuracy, new_loss) = (_truth(model, test, hospitals.label) for model in (before, after))
        scores.append((name, f"{accuracy:.1%}", f"{new_accuracy:.1%}", f"{loss:.3f}", f"{new_loss:.3f}"))
    headers = ["Clinic", "Accuracy before", "after", "Log-loss before", "after"]
    show_table(headers, scores, "True accuracy before and after adapting, on simulated patients that the run never saw")


def _truth(model: "Model | UserModel", test: "pd.DataFrame", label: str) -> tuple[float, float]:
    """The accuracy and the log-loss on labelled rows."""
    from dagan_core.evaluation.metrics import log_loss

    labels = test[label].map(list(model.classes).index).to_numpy()
    return (model.predict_frame(test).prediction == test[label]).mean(), log_loss(labels, model.predict_proba(test))
