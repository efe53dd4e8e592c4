"""Feature spaces: from tables, word vectors and neural networks."""

from .cornet import cornet_features
from .networks import network_features
from .options import OptionError
from .origin import describe_origin
from .pretrained import pretrained_features, pretrained_layers
from .read import features_from_data_frame, read_confounds, read_features
from .space import FeatureSpace
from .words import word_features

__all__ = [
    "FeatureSpace",
    "OptionError",
    "cornet_features",
    "describe_origin",
    "features_from_data_frame",
    "network_features",
    "pretrained_features",
    "pretrained_layers",
    "read_confounds",
    "read_features",
    "word_features",
]
