"""Recognising tables of gene or protein expression, and which of their columns are samples."""

import re
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from fuzzyswarm.tables.limits import TableError
from fuzzyswarm.tables.names import genome_annotations
from fuzzyswarm.tables.table import Table

# What each program writes beside the samples. Its first two names tell it from the others.
_STATISTICS = {
    "DESeq2": "basemean log2foldchange lfcse stat pvalue padj svalue weight",
    "edgeR": "logfc logcpm lr f pvalue fdr fwer unshrunk.logfc",
    "limma": "logfc aveexpr t f b p.value adj.p.val ci.l ci.r",
}
_MAXQUANT_SAMPLES = r"LFQ intensity .+", r"Reporter intensity corrected .+", r"Intensity .+"
_MAXQUANT_FLAGS = {
    "Reverse": "a decoy",
    "Potential contaminant": "a contaminant",
    "Contaminant": "a contaminant",
    "Only identified by site": "only identified by site",
}
_TALLY = r"^(__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"  # HTSeq's
_TALLY += r"|N_(unmapped|multimapping|noFeature|ambiguous))$"  # STAR's
_OF_A_GENE = re.compile(
    r"(?i)((gene|transcript|effective|eff)[ ._]?)?(length|width)|entrez.*|start|end"
)
_SYMBOL = re.compile(r"(?i).*symbol|(external[ ._])?gene[ ._]?names?|name")
_LEAST_GENES, _LEAST_SAMPLES = 500, 3  # even a small genome has more, and fewer make no profile
_MOST_ANNOTATIONS = 8  # columns that are copied into the results


class Assay(NamedTuple):
    """What a table of profiles holds."""

    kind: Literal["counts", "intensities", "values"]
    samples: list[str]
    #: Such as "featureCounts' output", if the table was recognised as expression.
    title: str | None = None


def _are_counts(values: np.ndarray, is_whole: bool = True) -> bool:
    """Reads are whole, and spread over orders of magnitude from gene to gene."""
    values = values[~np.isnan(values).any(axis=1)]
    if not values.size or values.min() < 0 or (is_whole and (values % 1).any()):
        return False
    means = values.mean(axis=1)
    low, high = np.quantile(means[means > 0], [0.05, 0.99]) if means.any() else (1, 1)
    return bool(high > 100 and high > 20 * low)


def _are_samples_of_one_kind(values: np.ndarray) -> bool:
    """A gene's level differs far more between genes than between samples, unlike a customer's."""
    logs = np.log1p(values[~np.isnan(values).any(axis=1)])
    logs -= logs.mean(axis=0)
    return bool(logs.mean(axis=1).var() > 0.8 * logs.var())


def recognize(table: Table) -> Assay:
    """Say what the table's numbers are. Columns that the user has named are the samples."""
    names, features = [column.name for column in table.columns], table.features
    is_named = any(column.is_named for column in table.columns)
    if {"Protein IDs", "Majority protein IDs"} & set(names):
        for pattern in _MAXQUANT_SAMPLES:
            if samples := [name for name in features if re.fullmatch(pattern, name)]:
                return Assay(
                    "intensities", features if is_named else samples, "MaxQuant's proteinGroups"
                )
    title, lowered = None, {name.lower() for name in names}
    for program, text in _STATISTICS.items():
        if set((statistics := text.split())[:2]) <= lowered and not is_named:
            title = f"{program}'s results"
            features = [name for name in features if name.lower() not in statistics]
            if len(features) < _LEAST_SAMPLES:
                raise TableError(
                    f"{table.source}: it holds {title} but no samples; give the table of counts, "
                    "or --no-profiles to cluster the statistics"
                )
            break
    if genome_annotations(names) and "geneid" in lowered:
        title = "featureCounts' output"
    elif table.id_column and table.ids.tail(10).str.contains("^__no_feature$").any():
        title = "HTSeq's output"
    samples = (
        features if is_named else [name for name in features if not _OF_A_GENE.fullmatch(name)]
    )
    step = len(table.ids) // 5000 + 1
    places = {name: j for j, name in enumerate(table.features)}
    values = table.values[::step][:, [places[name] for name in samples]]
    if len(samples) >= _LEAST_SAMPLES and _are_counts(values, is_whole=not title):
        is_genome = table.id_column and len(table.ids) >= _LEAST_GENES
        if not title and is_genome and _are_samples_of_one_kind(values):
            has_genes = table.ids.head(100).str.contains(r"\p{L}").any()
            title = "a table of read counts" if has_genes else None
        return Assay("counts", samples, title)
    return Assay("values", samples if title else features, title)


def excluded_rows(table: Table) -> np.ndarray:
    """Say why each row is no gene or protein of the experiment, or ""."""
    reasons = np.full(len(table.ids), "", object)
    reasons[table.ids.str.contains(_TALLY).fill_null(False).to_numpy()] = (
        "a tally of unassigned reads"
    )
    for column in table.columns:
        if column.name in _MAXQUANT_FLAGS:
            is_flagged = table.cells(column.name).cast(pl.String).str.strip_chars() == "+"
            reasons[is_flagged.fill_null(False).to_numpy()] = _MAXQUANT_FLAGS[column.name]
    return reasons


def annotation_columns(table: Table, assay: Assay) -> list[str]:
    """Return the columns that are worth carrying into the results, with any symbols first."""
    others = [each for each in table.columns if each.role not in ("id", "label")]
    if assay.kind == "intensities":
        names = [each.name for each in others if re.fullmatch("(Gene|Protein) names", each.name)]
    else:
        left_out = {name for name, why in table.set_aside.items() if "--" in why or why == "empty"}
        names = [each.name for each in others if each.name not in {*assay.samples, *left_out}]
    return sorted(names, key=lambda name: not is_symbol_name(name))[:_MOST_ANNOTATIONS]


def is_symbol_name(name: str) -> bool:
    return bool(_SYMBOL.fullmatch(name))
