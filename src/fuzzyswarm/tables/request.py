"""What a user, or a saved model, asks of a file's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fuzzyswarm.tables import names as naming
from fuzzyswarm.tables.columns import Column
from fuzzyswarm.tables.grid import Declared
from fuzzyswarm.tables.layout import Layout
from fuzzyswarm.tables.limits import TableError
from fuzzyswarm.words import listed


@dataclass(frozen=True)
class Template:
    """How one file was laid out, so that another can be read likewise."""

    features: list[str]
    id_column: str | None = None
    label_column: str | None = None
    has_header: bool = True
    transposed: bool = False
    #: The marks of a missing cell that were given for it.
    missing: Sequence[str] = ()
    #: Those of the features that are no numbers.
    typed: Sequence[Column] = ()
    #: How a sparse matrix or an AnnData became the features.
    reduction: dict[str, Any] | None = None

    def columns_in(self, found: Sequence[Column]) -> list[Column]:
        """Return the features, given another file's columns, which may write dates another way."""
        formats = {column.name: column.date_format for column in found}
        typed = {
            each.name: replace(each, date_format=formats.get(each.name) or each.date_format)
            for each in self.typed
        }
        return [typed.get(name) or Column(name, "number", "feature") for name in self.features]


def refuse_missing(features: list[str], names: list[str]) -> None:
    present = set(names)
    if missing := [repr(name) for name in features if name not in present]:
        raise TableError(f"the model needs the column {listed(missing)}, which is missing")


class Positions(NamedTuple):
    """Where the columns that were asked for stand in a file."""

    id: int | None
    label: int | None
    chosen: list[int]
    exclude: list[int]
    describe: list[int]
    categories: list[int]


@dataclass(frozen=True)
class Request:
    """The arguments of `read_table` that bear on the columns' roles and their cells."""

    id_column: str | None = None
    label_column: str | None = None
    columns: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    describe: Sequence[str] | None = None
    categories: Sequence[str] | None = None
    missing: Sequence[str | float] | str | float | None = None
    decimal: str | None = None
    like: Template | None = None

    @property
    def needed(self) -> list[str] | None:
        return self.like.features if self.like and not self.like.transposed else None

    @property
    def missing_marks(self) -> list[str]:
        """The further marks of a missing cell: those given, and those that the model was given."""
        given = np.ravel(np.array(() if self.missing is None else self.missing, object))
        marks = [*(self.like.missing if self.like else ()), *given]
        return list(dict.fromkeys(str(mark).strip() for mark in marks))

    def positions(self, names: list[str]) -> Positions:
        """Find the columns, or refuse one that is absent."""
        # A model's features go by their exact names, and its id and label if the file has them.
        refuse_missing(self.needed or [], names)
        usual = [self.like.id_column, self.like.label_column] if self.like and self.needed else []
        id_column, label_column = [name if name in names else None for name in usual] or [None] * 2
        id_at = _one(self.id_column or id_column, names, "--id")
        label_at = _one(self.label_column or label_column, names, "--label")
        chosen, *others = (
            naming.find_columns(wanted, names, f"--{flag}")
            if (wanted := getattr(self, flag))
            else []
            for flag in ("columns", "exclude", "describe", "categories")
        )
        if self.needed:
            places = {name: j for j, name in enumerate(names)}
            chosen = [places[name] for name in self.needed]
            if taken := [names[j] for j in (id_at, label_at) if j is not None and j in chosen]:
                raise TableError(f"the model needs the column {taken[0]!r} as a feature")
            others[-1] += [places[column.name] for column in self.like.typed] if self.like else []
        return Positions(id_at, label_at, chosen, *others)

    def may_be_text(self, layout: Layout, declared: dict[int, Declared]) -> np.ndarray:
        """Return which columns could be wanted as text even though they hold fractions."""
        names = naming.distinct_names(layout.names)
        at = self.positions(names)
        found = np.array([naming.names_rows(name) or naming.is_label_name(name) for name in names])
        found[[j for j in (at.id, at.label, *at.categories) if j is not None]] = True
        found[[j for j, each in declared.items() if each != Declared("number")]] = True
        return found


def _one(wanted: str | None, names: list[str], flag: str) -> int | None:
    if wanted is None:
        return None
    found = naming.find_columns([wanted], names, flag)
    if len(found) != 1:
        raise TableError(f"{flag} takes one column")
    return found[0]
