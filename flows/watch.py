"""The flow that checks the inbox, and retrains when there is cause."""

from contextlib import suppress

from filelock import Timeout
from prefect import State, flow, get_client, get_run_logger
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.runtime import deployment, flow_run
from prefect.states import Completed

from dagan.flows.execution.failure import emit_failure
from dagan.flows.execution.run_lock import run_lock
from dagan.flows.execution.task_runner import task_runner
from dagan.flows.retrain import run_stages
from dagan.tasks.config.settings import FROM_CONFIG, RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.inbox.plan import InboxPlan, scan_inbox
from dagan.tasks.inbox.scan import Listing, list_inbox, list_whole_files
from dagan.tasks.inbox.state import InboxState
from dagan.tasks.runtime.events import emit, show
from dagan.tasks.runtime.markdown import escape_markdown
from dagan.tasks.validate.batch_log import with_known_name

IDLE, CHECKED, RETRAINED = "Idle", "Checked", "Retrained"


@flow(
    name="watch-inbox",
    task_runner=task_runner(),
    retries=1,
    retry_delay_seconds=10,
    on_failure=[emit_failure],
    on_crashed=[emit_failure],
)
def watch_inbox(settings: RunSettings = FROM_CONFIG) -> State:
    """Check the inbox's new batches. Retrain for a new target, new labels, a shift, or another source or settings."""
    _delete_idle_runs()
    workspace = Workspace.of_flow()
    if not (settings.inbox or workspace.config.inbox):
        return Completed(name=IDLE, message="No inbox is set, in the parameters or in the config file.")
    settings = with_known_name(workspace.home, workspace.resolve(settings))
    ending: State = Completed(name=IDLE, message="Nothing is new.")
    # A check that finds the lock taken can leave, because the holder looks again after releasing it.
    while _has_news(workspace, settings):
        lock = workspace.home.lock("watch", settings.model)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return Completed(name=IDLE, message="Another check is at work.") if ending.name == IDLE else ending
        try:
            listing = list_whole_files(workspace, settings)
            if listing is None or listing.fingerprint == _state(workspace, settings).checked:
                break
            outcome = _check(workspace, settings, listing)
        finally:
            lock.release()
        ending = ending if ending.name == RETRAINED and outcome.name != RETRAINED else outcome
    _emit_silence(workspace, settings)
    return ending


def _has_news(workspace: Workspace, settings: RunSettings) -> bool:
    state, fingerprint = _state(workspace, settings), list_inbox(workspace, settings).fingerprint
    is_retry = flow_run.run_count > 1
    return fingerprint != state.checked and (is_retry or not state.is_pausing(fingerprint))


def _check(workspace: Workspace, settings: RunSettings, listing: Listing) -> State:
    home = workspace.home
    succeeded = False
    try:
        with run_lock(workspace, settings.model):
            plan = scan_inbox(workspace, settings, listing)
            outcome = _train(workspace, settings, plan) if plan.causes else _report_check(settings, plan)
        succeeded = True
        return outcome
    finally:
        with home.lock("run", settings.model):
            state = _state(workspace, settings)
            (state.note_success if succeeded else state.note_failure)(listing.fingerprint)
            state.write(home.records(settings.model))


def _train(workspace: Workspace, settings: RunSettings, plan: InboxPlan) -> State:
    get_run_logger().info("Retraining. %s.", "; ".join(plan.causes))
    return Completed(name=RETRAINED, message=run_stages(workspace, settings, plan).headline)


def _report_check(settings: RunSettings, plan: InboxPlan) -> State:
    if not plan.news:
        return Completed(name=IDLE, message="No batch is new.")
    rejected = sum(not batch.accepted for batch in plan.news)
    message = f"No cause to retrain. New batches: {len(plan.news) - rejected} accepted, {rejected} rejected."
    lines = (
        f"- {escape_markdown(batch.file)}: "
        + (f"{batch.rows:,} rows" if batch.accepted else "rejected; the log says why")
        for batch in plan.news
    )
    show(settings.model, "check", "\n".join([message, "", *lines]))
    return Completed(name=CHECKED, message=message)


def _emit_silence(workspace: Workspace, settings: RunSettings) -> None:
    home, hours = workspace.home, settings.watch.silent_after_hours
    with suppress(Timeout), home.lock("run", settings.model).acquire(blocking=False):
        state = _state(workspace, settings)
        if names := state.newly_silent(hours):
            for name in names:
                emit("target.silent", settings.model, target=name, last_batch=str(state.targets[name].last_arrival))
            state.write(home.records(settings.model))


def _delete_idle_runs() -> None:
    """Keep only the latest of this deployment's idle checks, which would otherwise bury the real runs."""
    if not deployment.id:
        return
    idle = FlowRunFilter.model_validate(
        {"deployment_id": {"any_": [deployment.id]}, "state": {"name": {"any_": [IDLE]}}}
    )
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=idle, sort=FlowRunSort.END_TIME_DESC, offset=1):
            with suppress(ObjectNotFound):
                client.delete_flow_run(run.id)


def _state(workspace: Workspace, settings: RunSettings) -> InboxState:
    return InboxState.read(workspace.home.records(settings.model))
