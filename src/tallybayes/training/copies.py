"""Whether rows repeat whole, for the checks that do not yet leave out whole groups."""

from dataclasses import replace
from typing import Any

from tallybayes.data.batches import Batch
from tallybayes.data.frames import Name
from tallybayes.model.settings import Settings
from tallybayes.training.groups import find_groups
from tallybayes.training.parameters import PlainParameters
from tallybayes.training.sample import Sample
from tallybayes.training.sources import Source


def has_copies(batch: Batch, settings: Settings) -> bool:
    sample = Sample(50_000, 0)
    sample.add(scored_columns(batch, settings))
    groups = find_groups(sample).groups
    return groups is not None and groups.of_equal_rows


def scored_columns(batch: Batch, settings: Settings) -> Batch:
    columns = {name: batch.columns[name] for name in settings.scored if name in batch.columns}
    return replace(batch, columns=columns)


def copied_columns(source: Source, kinds: Any = None) -> list[Name] | None:
    groups = find_groups(source.sample(PlainParameters(kinds=kinds).plan(source), 50_000, 0)).groups
    return list(groups.columns) if groups and groups.columns else None
