from .area import write_map as write_map
from .experiment import write_experiment as write_experiment
from .sweeps import write as write
