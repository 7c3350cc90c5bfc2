"""Do all pods find a place without these nodes?"""

from simulator.emulators.drain.question import Drain

QUESTION = Drain
