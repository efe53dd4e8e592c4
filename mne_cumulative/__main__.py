"""``python -m mne_cumulative``."""

import sys

from .cli import main

sys.exit(main())
