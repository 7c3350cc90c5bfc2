"""How many more copies of this pod, or of this whole set of apps, fit?"""

from simulator.emulators.capacity.question import Capacity

QUESTION = Capacity
