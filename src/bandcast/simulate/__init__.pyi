from . import chaos as chaos
from .chaos import chaotic as chaotic
from .chaos import lyapunov as lyapunov
from .hopper import hopping as hopping
from .sensors import city as city
from .sweeps import band as band
