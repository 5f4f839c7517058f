"""Importing a slow library only where it is used, so that a run pays for none that it does not need.

    with ONE_AT_A_TIME:
        from scipy.stats import ks_2samp

Stages run in threads. Two threads that enter a package with circular imports by different modules can each get the
other's half made, so these imports take turns.
"""

import threading

ONE_AT_A_TIME = threading.RLock()
