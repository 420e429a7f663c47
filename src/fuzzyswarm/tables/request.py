"""What a user, or a saved model, asks of a file's columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fuzzyswarm.tables import names as naming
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


def refuse_missing(features: list[str], names: list[str]) -> None:
    present = set(names)
    if missing := [repr(name) for name in features if name not in present]:
        raise TableError(f"the model needs the column {listed(missing)}, which is missing")


@dataclass(frozen=True)
class Request:
    """The arguments of `read_table` that bear on the columns' roles."""

    id_column: str | None = None
    label_column: str | None = None
    columns: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    like: Template | None = None

    @property
    def needed(self) -> list[str] | None:
        return self.like.features if self.like and not self.like.transposed else None

    def id_and_label(self, names: list[str]) -> tuple[str | None, str | None]:
        """Return the columns that were asked for, or else the model's if the file has them."""
        usual = [self.like.id_column, self.like.label_column] if self.like and self.needed else []
        id_column, label_column = [name if name in names else None for name in usual] or [None] * 2
        return self.id_column or id_column, self.label_column or label_column

    def may_name_rows(self, layout: Layout) -> np.ndarray:
        """Return which columns could be the id or the label even though they hold fractions.

        A column that is asked for but absent is refused here, before a long file is read.
        """
        names = naming.distinct_names(layout.names)
        refuse_missing(self.needed or [], names)
        naming.find_columns(self.columns or [], names, "--columns")
        naming.find_columns(self.exclude or [], names, "--exclude")
        found = np.array([naming.names_rows(name) or naming.is_label_name(name) for name in names])
        for wanted, flag in zip(self.id_and_label(names), ("--id", "--label"), strict=True):
            found[naming.find_columns([wanted] if wanted else [], names, flag)] = True
        return found
