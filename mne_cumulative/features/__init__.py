"""Feature spaces: from tables, word vectors and neural networks."""

from .frames import features_from_data_frame
from .read import read_features
from .space import FeatureSpace

__all__ = ["FeatureSpace", "features_from_data_frame", "read_features"]
