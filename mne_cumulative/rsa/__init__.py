"""Representational similarity analysis over sliding and cumulative windows."""

from .clusters import rsa_cluster_test
from .io import read_rsa
from .maps import ClusterResult, SearchlightResult
from .searchlight import searchlight_rsa
from .sensors import SensorRDMs, average_rdms, sensor_rdms
from .sources import concept_source_estimates

__all__ = [
    "ClusterResult",
    "SearchlightResult",
    "SensorRDMs",
    "average_rdms",
    "concept_source_estimates",
    "read_rsa",
    "rsa_cluster_test",
    "searchlight_rsa",
    "sensor_rdms",
]
