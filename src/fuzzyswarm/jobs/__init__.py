"""What the commands do, as Python functions."""

from fuzzyswarm.jobs.cluster import cluster_file
from fuzzyswarm.jobs.compare import compare, compare_file
from fuzzyswarm.jobs.comparison import Comparison
from fuzzyswarm.jobs.model import TableModel
from fuzzyswarm.jobs.predict import predict_file
from fuzzyswarm.jobs.result import Assignment, Clustering
from fuzzyswarm.jobs.saved import load_model, save_model
from fuzzyswarm.jobs.segment import segment_file
from fuzzyswarm.jobs.segmented import SegmentedImage

__all__ = [
    "Assignment",
    "Clustering",
    "Comparison",
    "SegmentedImage",
    "TableModel",
    "cluster_file",
    "compare",
    "compare_file",
    "load_model",
    "predict_file",
    "save_model",
    "segment_file",
]
