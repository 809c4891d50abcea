"""Keeping what a candidate was trained on, and finding in it any reason to leave the decision to a person."""

from collections.abc import Iterator
from pathlib import Path

from dagan.tasks.cache.store import Entry
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.registry.lineage import Ancestry, Inputs, SiteInputs
from dagan.tasks.runtime.digests import digest_of
from dagan.tasks.validate.join import TABLE
from dagan.tasks.validate.run import Validated
from dagan_core.tables.atomic import replacing

# The inputs of so many of the latest versions, and of the latest champions, are kept for a promotion or a rollback.
_VERSIONS_KEPT = 5


def review_inputs(data: Validated, settings: RunSettings, candidate: Entry) -> list[str]:
    """Record the candidate's inputs, and return the reasons why it must not be promoted unattended."""
    ancestry = Ancestry(data.workspace.home, settings.model)
    inputs = _keep(data, settings, ancestry.folder)
    _record(ancestry, candidate.identity, inputs)
    doubts = [
        f'The champion serves "{site}", which has no usable rows now, so nothing shows how this version does there. '
        "Have the site send some, or end its service with `dagan retire`."
        for site in ancestry.served
        if site not in data.targets
    ]
    for version, withdrawn in ancestry.withdrawn.items():
        if shared := list(_shared_changes(ancestry.folder, ancestry.inputs(ancestry.champion), withdrawn, inputs)):
            doubts.append(f"It has what version {version} brought in before it was withdrawn: {', '.join(shared)}.")
    return doubts


def _shared_changes(folder: Path, champion: Inputs | None, withdrawn: Inputs, candidate: Inputs) -> Iterator[str]:
    """The inputs in which the candidate is more like the withdrawn version than like the champion."""
    import numpy as np

    def is_like(trusted_file: str | None, suspect_file: str, own_file: str, lacking_counts: bool = False) -> bool:
        trusted, suspect, own = (
            np.load(folder / file) if file else np.empty(0, np.uint64)
            for file in (trusted_file, suspect_file, own_file)
        )
        changed = np.setxor1d(trusted, suspect) if lacking_counts else np.setdiff1d(suspect, trusted)
        return bool(2 * (np.isin(changed, own) == np.isin(changed, suspect)).sum() > len(changed))

    if is_like(champion.source if champion else None, withdrawn.source, candidate.source, lacking_counts=True):
        yield "its source"
    if champion and champion.settings != withdrawn.settings == candidate.settings:
        yield "its settings"
    for name in sorted(withdrawn.sites.keys() & candidate.sites.keys()):
        before, suspect, own = (
            champion.sites.get(name) if champion else None,
            withdrawn.sites[name],
            candidate.sites[name],
        )
        if is_like(before.hashes if before else None, suspect.hashes, own.hashes):
            yield f'rows of "{name}"'
        if (before.base_rates if before else {}) != suspect.base_rates == own.base_rates:
            yield f'the base rate of "{name}"'


def _keep(data: Validated, settings: RunSettings, folder: Path) -> Inputs:
    """Files are named after the entry that they come from, so versions share those that have not changed."""
    import numpy as np

    from dagan_core.data.datasets import Source, Target
    from dagan_core.splits import hash_rows

    def hashes(entry: Entry, kind: type[Source] | type[Target]) -> str:
        if not (path := folder / f"{entry.identity}.npy").exists():
            table = entry.load(kind.load)
            with replacing(path) as partial, partial.open("wb") as file:
                np.save(file, np.unique(hash_rows(table.rows.assign(**{"": table.labels}))))
        return path.name

    def table(entry: Entry) -> str:
        if not (path := folder / f"{entry.identity}.parquet").exists():
            with replacing(path) as partial:
                partial.write_bytes(entry.read(TABLE))
        return path.name

    sites = {
        name: SiteInputs(
            table=table(entry),
            hashes=hashes(entry, Target),
            batches=data.contents[name],
            base_rates=data.base_rates.get(name, {}),
        )
        for name, entry in data.targets.items()
    }
    estimator = data.workspace.config.estimator
    chosen = [settings.training.model_dump(mode="json"), estimator.identity if estimator else None]
    return Inputs(source=hashes(data.source, Source), settings=digest_of(chosen), sites=sites)


def _record(ancestry: Ancestry, key: str, inputs: Inputs) -> None:
    """Add the candidate to the lineage, and forget the versions that are past."""
    promoted = [version for version in ancestry.versions if version.promoted]
    recent = [*ancestry.versions[-_VERSIONS_KEPT:], *promoted[-_VERSIONS_KEPT:], ancestry.champion]
    wanted = {version.key for version in ancestry.versions if version.withdrawn or version in recent}
    lineage = ancestry.lineage
    lineage.versions = {each: kept for each, kept in lineage.versions.items() if each in wanted}
    lineage.versions[key] = ancestry.inputs(next((v for v in ancestry.versions if v.key == key), None)) or inputs
    lineage.write(ancestry.folder.parent)
    needed = inputs.files.union(*(kept.files for kept in lineage.versions.values()))
    for file in ancestry.folder.iterdir():
        if file.name not in needed:
            file.unlink()
