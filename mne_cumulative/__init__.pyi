from .arrivals import Arrivals, read_arrivals
from .decoding import (
    Contrast,
    CumulativeSlidingEstimator,
    DecodingResult,
    InformationTest,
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
    pretrained_features,
    pretrained_layers,
    read_confounds,
    read_features,
    word_features,
)
from .inputs import average_concepts, bin_epochs
from .report import make_report
from .rsa import (
    ClusterResult,
    SearchlightResult,
    SensorRDMs,
    SensorRSATest,
    average_rdms,
    concept_source_estimates,
    read_rsa,
    rsa_cluster_test,
    searchlight_rsa,
    sensor_rdms,
    sensor_rsa_test,
)
from .simulation import SimulatedStudy, simulate_study
from .stats import (
    Latency,
    PlateauModel,
    correct_pvalues,
    find_plateau,
    fit_plateau_model,
    generalization_onset,
)
from .study import (
    GroupResult,
    SourceRSA,
    combine_results,
    find_arrivals,
    read_study,
    run_study,
)
from .viz.features import plot_similarity
from .viz.schematic import plot_method
from .viz.style import WINDOW_COLORS

__version__: str

__all__ = [
    "WINDOW_COLORS",
    "Arrivals",
    "ClusterResult",
    "Contrast",
    "CumulativeSlidingEstimator",
    "DecodingResult",
    "FeatureSpace",
    "GroupResult",
    "InformationTest",
    "Latency",
    "PlateauModel",
    "SearchlightResult",
    "SensorRDMs",
    "SensorRSATest",
    "SimulatedStudy",
    "SourceRSA",
    "WindowResult",
    "ZeroShotRegressor",
    "average_concepts",
    "average_rdms",
    "bin_epochs",
    "combine_results",
    "compute_patterns",
    "concept_source_estimates",
    "cornet_features",
    "correct_pvalues",
    "decode",
    "features_from_data_frame",
    "find_arrivals",
    "find_plateau",
    "fit_plateau_model",
    "generalization_onset",
    "make_report",
    "network_features",
    "pretrained_features",
    "pretrained_layers",
    "read_confounds",
    "plot_method",
    "plot_similarity",
    "read_arrivals",
    "read_decoding",
    "read_features",
    "read_rsa",
    "read_study",
    "rsa_cluster_test",
    "run_study",
    "searchlight_rsa",
    "sensor_rdms",
    "sensor_rsa_test",
    "simulate_study",
    "word_features",
]
