"""Moving the champion alias, by the gate, by a person's approval or back again; and retiring one of its sites.

Tags are written before the alias moves, so a crash between the two leaves the old champion and loses nothing.
"""

from datetime import UTC, datetime

from pydantic import BaseModel

from dagan.tasks.registry.lineage import Ancestry, Lineage
from dagan.tasks.registry.registry import Registry, Version
from dagan.tasks.runtime.events import emit
from dagan_core.scoring.errors import InputError

_BY_HAND = "Promoted by a person."


class Change(BaseModel):
    """The champion after a move, and before it."""

    name: str
    champion: int
    previous: int | None

    @property
    def headline(self) -> str:
        replacing = f", in place of version {self.previous}" if self.previous else ""
        return f"Version {self.champion} is now the champion of {self.name}{replacing}."


def set_champion(registry: Registry, version: int, reason: str) -> Change:
    """Make a version champion, and record why."""
    with registry.lock():
        previous = registry.get_alias("champion")
        registry.tag(version, reason=reason, promoted=datetime.now(UTC), replaced=previous, withdrawn=None)
        registry.set_alias("champion", version)
        # Whatever awaited approval was judged against a champion that is gone.
        registry.set_alias("challenger", None)
    emit("model.promoted", registry.name, version=version, previous=previous, reason=reason)
    return Change(name=registry.name, champion=version, previous=previous)


def hold_for_approval(registry: Registry, version: int, reason: str) -> None:
    if registry.get_alias("challenger") != version:
        registry.set_alias("challenger", version)
        emit("model.awaiting-approval", registry.name, version=version, reason=reason)


def promote(registry: Registry, version: int | None = None) -> Change:
    """Make the challenger champion, or a version of a person's choosing."""
    with registry.lock():
        version = registry.get_alias("challenger") if version is None else version
        if version is None:
            raise InputError(f'No version of "{registry.name}" awaits approval. Name one with --version.')
        chosen, previous = registry.get(version), registry.get_alias("champion")
        if version == previous:
            raise InputError(f'Version {version} of "{registry.name}" is champion already.')
        if previous is not None and previous > version:
            registry.tag(previous, withdrawn=f"A person replaced it with version {version}.")
        earlier = (chosen.reason or "").removeprefix(_BY_HAND).strip()
        return set_champion(registry, version, f"{_BY_HAND} {earlier}".strip())


def roll_back(registry: Registry) -> Change:
    """Restore the previous champion. The gate never promotes the withdrawn version again."""
    with registry.lock():
        champion = registry.get_alias("champion")
        previous = _predecessor(registry.versions(), champion)
        if champion is None or previous is None:
            raise InputError(f'"{registry.name}" has no earlier champion to go back to. See `dagan status`.')
        registry.tag(champion, withdrawn=f"A person rolled it back to version {previous}.")
        registry.set_alias("champion", previous)
        registry.set_alias("challenger", None)
    emit("model.rolled-back", registry.name, version=previous, withdrawn=champion)
    return Change(name=registry.name, champion=previous, previous=champion)


def retire(registry: Registry, site: str) -> None:
    """End a site's service: later versions are not trained for it or judged on it, until it sends rows again."""
    records = registry.home.records(registry.name)
    with registry.lock():
        served = Ancestry(registry.home, registry.name).served
        if site not in served:
            names = ", ".join(f'"{name}"' for name in served) or "none"
            raise InputError(f'The champion of "{registry.name}" does not serve "{site}". Its sites: {names}.')
        lineage = Lineage.read(records)
        lineage.retired[site] = datetime.now(UTC)
        lineage.write(records)


def _predecessor(versions: list[Version], champion: int | None) -> int | None:
    """The version that the champion replaced, or else, if the alias was set in MLflow, the last one promoted."""
    replaced = next((version.replaced for version in versions if version.version == champion), None)
    eligible = [version for version in versions if version.version != champion and not version.withdrawn]
    if any(version.version == replaced for version in eligible):
        return replaced
    promotions = [(version.promoted, version.version) for version in eligible if version.promoted]
    return max(promotions)[1] if promotions else None
