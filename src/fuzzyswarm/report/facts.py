"""A run's summary in words: what was read and decided, and what its scores mean."""

from collections.abc import Sequence
from typing import Any

from fuzzyswarm import words
from fuzzyswarm.methods import METHODS
from fuzzyswarm.report.page import Facts, Table
from fuzzyswarm.summaries import ClusteringSummary
from fuzzyswarm.words import counted, number, short

INDICES = {
    "silhouette": ("Silhouette", "Near 1 for well-parted clusters, and near 0 for none"),
    "fuzzy_silhouette": ("Fuzzy silhouette", "The same, with clear rows counting for more"),
    "partition_coefficient": ("Partition coefficient", "1 if every row is wholly in one cluster"),
    "modified_partition_coefficient": (
        "Modified partition coefficient",
        "The same, with 0 if all memberships are equal",
    ),
    "partition_entropy": ("Partition entropy", "0 if every row is wholly in one cluster"),
    "xie_beni": ("Xie-Beni", "Lower is better"),
    "fukuyama_sugeno": ("Fukuyama-Sugeno", "Lower is better"),
    "davies_bouldin": ("Davies-Bouldin", "Lower is better"),
    "calinski_harabasz": ("Calinski-Harabasz", "Higher is better"),
}
SCORES = {
    "ari": ("Adjusted Rand index (ARI)", "1 is full agreement, and 0 is chance"),
    "ami": ("Adjusted mutual information (AMI)", "1 is full agreement, and 0 is chance"),
    "nmi": ("Normalised mutual information (NMI)", "From 0 to 1"),
    "fmi": ("Fowlkes-Mallows index (FMI)", "From 0 to 1"),
    "accuracy": ("Accuracy", "The share of rows right, with one cluster paired to each class"),
    "precision": ("Precision", "The mean over the classes"),
    "recall": ("Recall", "The mean over the classes"),
    "f1": ("F1", "The mean over the classes"),
}


def _listed(names: Sequence[object]) -> str:
    return words.listed([short(name, 80) for name in names], 20)


def method_title(summary: ClusteringSummary) -> str:
    return METHODS[summary["method"]].title


def facts_of(summary: Any, decisions: dict[str, Any]) -> Facts:
    """Return what was read and then these decisions, less whatever does not apply."""
    features, unused = words.feature_words(summary), summary["columns_set_aside"]
    rows_aside = [f"{count:,} ({why})" for why, count in summary["rows_set_aside"].items()]
    facts = {
        "Input": words.file_name(summary["input"]),
        "Rows": f"{summary['rows']:,} read, {summary['rows_clustered']:,} clustered",
        "Rows set aside": ", ".join(rows_aside),
        "Features": f"{len(features):,}: {_listed(features)}",
        "Constant features": _listed(summary["constant_features"]),
        "Columns set aside": _listed([f"{short(name)} ({why})" for name, why in unused.items()]),
        "Id column": summary["id_column"],
        "Label column": summary["label_column"],
        "Missing cells": summary["missing_cells"] and f"{summary['missing_cells']:,}",
        "Notes": "; ".join(summary["notes"]),
        "Scaling": words.scaling_words(summary),
        "SMOTE": summary.get("labels_shaped_fit")
        and summary.get("method") != "semi"
        and f"{counted(summary['synthetic_rows'], 'synthetic row')} joined the fit",
    }
    return Facts({name: fact for name, fact in (facts | decisions).items() if fact})


def _count_words(summary: ClusteringSummary) -> str:
    if classes := summary["fitted"].get("classes"):
        return f"{summary['n_clusters']}, {len(classes['names'])} of them known classes"
    return words.count_words(summary)


def run_facts(summary: ClusteringSummary) -> Facts:
    """Return what one clustering read and decided."""
    decisions = {
        "Method": ", ".join([method_title(summary), *words.fitted_words(summary)]),
        "Why": summary.get("method_reason"),
        "Labels": summary["method"] == "semi" and "The known ones shaped the fit",
        "Balance": summary["balance"] and words.BALANCED,
        "Clusters": _count_words(summary),
        "Fuzzifier": words.fuzzifier_words(summary),
        "Seed": summary["seed"] is not None and str(summary["seed"]),
    }
    return facts_of(summary, decisions)


def measures_table(values: dict[str, Any], known: dict[str, tuple[str, str]]) -> Table:
    """Return the values, each with its title and how to read it."""
    described = known | {name: (name, "") for name in values if name not in known}
    lines = [
        (title, number(values[name]), reading)
        for name, (title, reading) in described.items()
        if name in values
    ]
    return Table(("Measure", "Value", "How to read it"), lines, words=[2])
