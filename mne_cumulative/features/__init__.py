"""Feature spaces: from tables, word vectors and neural networks."""

from .cornet import cornet_features
from .networks import network_features
from .options import OptionError
from .read import features_from_data_frame, read_features
from .space import FeatureSpace
from .words import word_features

__all__ = [
    "FeatureSpace",
    "OptionError",
    "cornet_features",
    "features_from_data_frame",
    "network_features",
    "read_features",
    "word_features",
]
