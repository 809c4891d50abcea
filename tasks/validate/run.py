"""The stage as a whole: check the files, keep the sites that have sent nothing usable, and join each target's rows."""

from collections import defaultdict
from dataclasses import dataclass

from dagan.tasks.cache.store import Entry
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan.tasks.registry.lineage import Ancestry
from dagan.tasks.runtime.files import stamps_of
from dagan.tasks.validate.batch_log import BatchLog
from dagan.tasks.validate.batches import schema_of
from dagan.tasks.validate.checking import Batch, BatchFile, Checked, Offer, Rules, check, check_file
from dagan.tasks.validate.join import Joined, join_batches, join_labelled
from dagan_core.scoring.errors import InputError


@dataclass(frozen=True)
class Validated(Checked):
    """`targets` are each target's rows with their labels. `features` are its present rows alone, for the generators.

    `contents` are the digests of the files that each was joined from, and `notes` are for the user.
    """

    targets: dict[str, Entry]
    features: dict[str, Entry]
    contents: dict[str, list[str]]
    base_rates: dict[str, dict[str, float]]
    notes: list[str]


def validate(workspace: Workspace, settings: RunSettings, offer: Offer) -> Validated:
    """A site that the champion serves stays a target until the user retires it, with the rows that it last had."""
    checked, ancestry = check(workspace, settings, offer), Ancestry(workspace.home, settings.model)
    files: dict[str, list[Batch]] = defaultdict(list)
    for batch in checked.batches:
        if batch.verdict.accepted:
            files[batch.target].append(batch)
    notes, base_rates, champion = [], defaultdict[str, dict[str, float]](dict), ancestry.inputs(ancestry.champion)
    for site in ancestry.served:
        if not any(map(_shows_the_present, files[site])) and (
            kept := _kept(workspace, settings, offer.rules, ancestry, site)
        ):
            files[site][:0] = kept
            notes.append(
                f'"{site}" has no usable batch in this run, so it keeps the rows that it last had. '
                "`dagan retire` removes a site."
            )
            base_rates[site] = dict(champion.sites[site].base_rates) if champion else {}
    sites = sorted(site for site in files if any(map(_shows_the_present, files[site])))
    _require_sites(settings, sites, {batch.target for batch in checked.batches if batch.role != "labels"})
    base_rates |= {rate.name: {} for rate in settings.base_rates}
    for rate in settings.base_rates:
        base_rates[rate.name][rate.label] = rate.share

    rates = {site: base_rates[site] for site in sites if base_rates.get(site)}
    _check_base_rates(rates, checked.source)

    features, targets, named = {}, {}, {target.name for target in settings.targets}
    for site in sites:
        is_kept = files[site][0].role == "kept"
        newest_rows = None if site in named or is_kept else settings.watch.rows
        features[site], targets[site] = _join(workspace, checked.source, site, files[site], newest_rows)
        if unmatched := targets[site].result(Joined).unmatched_labels:
            notes.append(f'{unmatched:,} of the labels for "{site}" have an id that matches none of its rows.')
    notes += [f'The labels for "{site}" wait for its rows.' for site in files if files[site] and site not in sites]
    contents = {site: [batch.file.identity for batch in files[site]] for site in sites}
    if champion:
        contents |= {
            site: champion.sites[site].batches + contents[site] for site in sites if files[site][0].role == "kept"
        }
    return Validated(
        **vars(checked), targets=targets, features=features, contents=contents, base_rates=rates, notes=notes
    )


def _shows_the_present(batch: Batch) -> bool:
    return batch.role != "earlier" and not batch.checked.only_labels


def _kept(workspace: Workspace, settings: RunSettings, rules: Rules, ancestry: Ancestry, site: str) -> list[Batch]:
    """The home's copy of the site's rows, or failing that, its files that are still there. Each is checked again."""
    if table := ancestry.kept_table(site):
        locations = [str(table)]
    else:
        log = BatchLog.read(workspace.home.records(settings.model))
        locations = [
            batch.file for batch in log.batches if batch.target == site and batch.accepted and stamps_of(batch.file)
        ]
    batches = (
        check_file(workspace, settings, rules, BatchFile(site, file, "kept"), quietly=True) for file in locations
    )
    return [batch for batch in batches if batch.verdict.accepted]


def _require_sites(settings: RunSettings, usable: list[str], offered: set[str]) -> None:
    """Refuse labels and base rates for a site that does not exist, which is most likely a mistyped name."""
    from dagan_core.scoring.parsing.headers import list_names

    if not usable:
        raise InputError("There are only labels, and no target has any rows for them to belong to.")
    given = {each.name for each in settings.labels} | {each.name for each in settings.base_rates}
    if unknown := sorted(given - offered - set(usable)):
        raise InputError(
            f"Labels or a base rate are given for {list_names(unknown)}, but the targets are {list_names(usable)}."
        )


def _check_base_rates(rates: dict[str, dict[str, float]], source: Entry) -> None:
    if rates:
        from dagan_core.learners.base_rates import read_base_rates

        label = schema_of(source).label
        assert label is not None
        read_base_rates(rates, label, list(rates))


def _join(
    workspace: Workspace, source: Entry, site: str, files: list[Batch], newest_rows: int | None
) -> tuple[Entry, Entry]:
    present = [batch.entry for batch in files if _shows_the_present(batch)]
    features = join_batches(workspace, source, present, newest_rows, about=site)
    if not any(batch.checked.labelled_rows for batch in files):
        return features, features
    entries, earlier = (
        [batch.entry for batch in files],
        [at for at, batch in enumerate(files) if batch.role == "earlier"],
    )
    return features, join_labelled(workspace, source, site, entries, earlier, newest_rows, about=site)
