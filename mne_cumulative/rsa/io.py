"""Reading saved RSA results."""

from .._files import PathLike, read_hdf5
from ._base import FILE_KIND, FORMAT_VERSION
from .group import SensorRSATest
from .layout import SourceLayout
from .maps import ClusterResult, SearchlightResult
from .sensors import SensorRDMs


def read_rsa(
    fname: PathLike,
) -> SensorRDMs | SensorRSATest | SearchlightResult | ClusterResult:
    """Read any saved RSA result.

    Parameters
    ----------
    fname : path-like
        A file written by a result's ``save`` method.

    Returns
    -------
    result : SensorRDMs | SensorRSATest | SearchlightResult | ClusterResult
        The result as it was saved.
    """
    content = read_hdf5(fname, FILE_KIND, FORMAT_VERSION)
    types = {
        t.__name__: t
        for t in (SensorRDMs, SensorRSATest, SearchlightResult, ClusterResult)
    }
    try:
        fields = content["fields"]
        if "layout" in fields:
            fields["layout"] = SourceLayout(**fields["layout"])
        return types[content["type"]](**fields)
    except (KeyError, TypeError) as error:
        raise ValueError(f"{fname} is not a complete RSA result ({error}).") from error
