"""A run's summary in words."""

from collections.abc import Iterable, Iterator
from typing import Any

from fuzzyswarm import words
from fuzzyswarm.methods import METHODS
from fuzzyswarm.words import counted, listed

_MOST_SIZES = 20


def describe(summary: dict[str, Any]) -> Iterator[str]:
    """Yield lines that say what was read, what was chosen and why, and what was found."""
    yield from reading_lines(summary)
    title = METHODS[summary["method"]].title
    yield f"Found {counted(summary['n_clusters'], 'cluster')} with {title}"
    yield from aligned(_choices(summary))
    yield from aligned(_findings(summary))


def describe_prediction(summary: dict[str, Any]) -> Iterator[str]:
    yield from reading_lines(summary)
    yield f"Assigned the rows to the model's {counted(summary['n_clusters'], 'cluster')}"
    yield from aligned(_findings(summary))


def reading_lines(summary: dict[str, Any]) -> Iterator[str]:
    size = f"{counted(summary['rows'], 'row')} x {counted(len(summary['features']), 'feature')}"
    yield f"Read {summary['input']}: {size}"
    yield from aligned(_reading(summary))


def _reading(summary: dict[str, Any]) -> Iterator[tuple[str, object]]:
    yield "Features", listed(summary["features"])
    yield "Id", summary["id_column"]
    use = "used only to score"
    if summary.get("labels_shaped_fit"):
        use = f"shaped the fit: SMOTE added {counted(summary['synthetic_rows'], 'synthetic row')}"
    yield "Label", summary["label_column"] and f"{summary['label_column']} ({use})"
    yield (
        "Set aside",
        listed([f"{name} ({why})" for name, why in summary["columns_set_aside"].items()]),
    )
    yield "Constant", listed(summary["constant_features"])
    yield "Missing", summary["missing_cells"] and counted(summary["missing_cells"], "cell")
    for reason, rows in summary["rows_set_aside"].items():
        yield "Left out", f"{counted(rows, 'row')} ({reason})"
    yield "Scaling", words.scaling_words(summary)
    for note in summary["notes"]:
        yield "Note", note


def _choices(summary: dict[str, Any]) -> Iterator[tuple[str, object]]:
    yield "Count", summary["selection"] and words.count_words(summary)
    yield "Fuzzifier", words.fuzzifier_words(summary)
    yield "Fitted", ", ".join(words.fitted_words(summary))
    yield "Balance", summary["balance"] and words.BALANCED


def _findings(summary: dict[str, Any]) -> Iterator[tuple[str, object]]:
    overlaps = [f"{value:.2f}" for value in summary.get("stability") or []]
    yield "Sizes", listed(summary["sizes"], _MOST_SIZES)
    yield "Noise", summary["noise_rows"] and counted(summary["noise_rows"], "row")
    yield "Stability", listed(overlaps, _MOST_SIZES)
    yield "Cores", listed(summary.get("core_sizes", []), _MOST_SIZES)
    if (silhouette := summary.get("indices", {}).get("silhouette")) is not None:
        yield "Silhouette", f"{silhouette:.2f}"
    if scores := summary["scores"]:
        shown = {"ARI": scores["ari"], "NMI": scores["nmi"], "accuracy": scores["accuracy"]}
        yield "Scores", ", ".join(f"{name} {value:.3f}" for name, value in shown.items())


def aligned(items: Iterable[tuple[str, object]]) -> Iterator[str]:
    return (f"  {name:<12}{text}" for name, text in items if text)
