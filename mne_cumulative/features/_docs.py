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
    pooling="""pooling : "mean" | "cls" | "last" | "none"
    How to reduce a layer's response: average over its tokens or positions, take
    its first (class) or last token, or keep all values side by side.""",
    background="""background : str | tuple of int
    The colour behind transparent pixels, as a name or RGB from 0 to 255.""",
    batch_size="""batch_size : int
    The number of pictures in a forward pass.""",
    device="""device : str | torch.device | None
    Where to run, such as ``"cuda"``. None is the CPU, or where a given model is.""",
    pretrained="""model : str | path-like
    A model's name on Hugging Face, such as ``"facebook/dinov2-small"``, which is
    downloaded once. Or the folder of a saved model.""",
    revision="""revision : str | None
    A branch, tag or commit of the model. None is the latest.""",
    options="%(options)s",  # left for takes_options
    space="""features : FeatureSpace
    The feature space.""",
)
