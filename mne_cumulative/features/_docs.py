"""Parameter text that the makers of feature spaces share."""

from .._docs import fill_doc

fill_features_doc = fill_doc(
    n_components="""n_components : int | "all" | None
    The number of principal components to keep; see :class:`FeatureSpace`.""",
    categories="""categories : dict | None
    Each concept's category.""",
    images="""images : path-like | list of path-like
    A folder that holds a folder of pictures per concept, or one picture named
    after each concept; or a list of picture files or of concepts' folders.
concepts : array-like | None
    For a list, the concept of each entry; folders default to their names. For
    one folder, the concepts to take from it; None takes all.""",
    running="""background : str | tuple of int
    The colour behind transparent pixels, as a name or RGB from 0 to 255.
batch_size : int
    The number of stimuli in a forward pass.
device : str | torch.device | None
    Where to run, such as ``"cuda"``. None is the CPU, or where a given model is.""",
    options="%(options)s",  # left for takes_options
    space="""features : FeatureSpace
    The feature space.""",
)
