"""Representational similarity analysis over sliding and cumulative windows."""

from .clusters import rsa_cluster_test
from .compute import compute_rdms, crossnobis_rdms, sensor_rdms
from .group import SensorRSATest, sensor_rsa_test
from .io import read_rsa
from .maps import ClusterResult, SearchlightResult
from .searchlight import SearchlightSettings, searchlight_concepts, searchlight_rsa
from .sensors import SensorRDMs, average_rdms
from .sources import concept_source_estimates, estimate_sources

__all__ = [
    "ClusterResult",
    "SearchlightResult",
    "SearchlightSettings",
    "SensorRDMs",
    "SensorRSATest",
    "average_rdms",
    "compute_rdms",
    "concept_source_estimates",
    "crossnobis_rdms",
    "estimate_sources",
    "read_rsa",
    "rsa_cluster_test",
    "searchlight_concepts",
    "searchlight_rsa",
    "sensor_rdms",
    "sensor_rsa_test",
]
