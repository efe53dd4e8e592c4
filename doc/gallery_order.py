"""The gallery's order, in a module so that Sphinx can cache its settings."""


def downloads_last(fname: str) -> tuple[bool, str]:
    """Sort by file name, with the examples that may have no figure at the end."""
    return "download_" in fname, fname
