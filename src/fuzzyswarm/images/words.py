"""A segmentation's summary in words, for the terminal and the page alike."""

from typing import Any

from fuzzyswarm.methods import METHODS
from fuzzyswarm.summaries import SegmentationSummary
from fuzzyswarm.words import count_words, fuzzifier_words, listed, number


def statements(summary: SegmentationSummary) -> dict[str, Any]:
    """Return what was read and decided, each under its name."""
    size = " x ".join(f"{length:,}" for length in reversed(summary["shape"]))
    channels = summary["channels"]
    kind = ", ".join(channels) if len(channels) <= 3 else f"{len(channels)} channels"
    blank = f"labelled {summary['no_cluster_value']}"
    levels = summary["noise_levels"]
    said = {
        "Image": f"{size} pixels; {kind}; {summary['type']}",
        "Note": "; ".join(summary["notes"]),
        "Masked": summary["masked_pixels"] and f"{summary['masked_pixels']:,}, {blank}",
        "Smoothing": levels and f"against noise with a deviation of up to {max(levels):.3g}",
        "Bias": (field := summary["bias_range"])
        and "a field of {:.2f} to {:.2f} was removed".format(*field),
        "Areas": "areas" in summary
        and f"{listed(list(map(number, summary['areas'])), 20)} ({summary['area_unit']})",
        "Method": METHODS[summary["method"]].title,
        "Clusters": count_words(summary),
        "Fuzzifier": fuzzifier_words(summary),
        "Noise": summary["noise_pixels"] and f"{summary['noise_pixels']:,}, {blank}",
    }
    return {name: text for name, text in said.items() if text}
