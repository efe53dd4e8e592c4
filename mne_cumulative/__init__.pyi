from .decoding import (
    Contrast,
    CumulativeSlidingEstimator,
    DecodingResult,
    Latency,
    WindowResult,
    ZeroShotRegressor,
    compute_patterns,
    decode,
    read_decoding,
)
from .features import (
    FeatureSpace,
    cornet_features,
    features_from_data_frame,
    network_features,
    read_features,
    word_features,
)
from .inputs import average_concepts, bin_epochs
from .rsa import (
    ClusterResult,
    SearchlightResult,
    SensorRDMs,
    average_rdms,
    concept_source_estimates,
    read_rsa,
    rsa_cluster_test,
    searchlight_rsa,
    sensor_rdms,
)
from .simulation import SimulatedStudy, simulate_study
from .stats import (
    PlateauModel,
    correct_pvalues,
    find_plateau,
    fit_plateau_model,
    generalization_onset,
)
from .viz.features import plot_similarity

__version__: str

__all__ = [
    "ClusterResult",
    "Contrast",
    "CumulativeSlidingEstimator",
    "DecodingResult",
    "FeatureSpace",
    "Latency",
    "PlateauModel",
    "SearchlightResult",
    "SensorRDMs",
    "SimulatedStudy",
    "WindowResult",
    "ZeroShotRegressor",
    "average_concepts",
    "average_rdms",
    "bin_epochs",
    "compute_patterns",
    "concept_source_estimates",
    "cornet_features",
    "correct_pvalues",
    "decode",
    "features_from_data_frame",
    "find_plateau",
    "fit_plateau_model",
    "generalization_onset",
    "network_features",
    "plot_similarity",
    "read_decoding",
    "read_features",
    "read_rsa",
    "rsa_cluster_test",
    "searchlight_rsa",
    "sensor_rdms",
    "simulate_study",
    "word_features",
]
