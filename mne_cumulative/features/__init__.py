"""Feature spaces: from tables, word vectors and neural networks."""

from .cornet import cornet_features
from .frames import features_from_data_frame
from .networks import network_features
from .read import read_features
from .space import FeatureSpace
from .words import word_features

__all__ = [
    "FeatureSpace",
    "cornet_features",
    "features_from_data_frame",
    "network_features",
    "read_features",
    "word_features",
]
