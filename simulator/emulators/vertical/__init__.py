"""Can these workloads' pods be this size, in place or by moving?"""

from simulator.emulators.vertical.question import Vertical

QUESTION = Vertical
