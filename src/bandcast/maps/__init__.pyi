from . import interface as interface
from .exporting import export as export
from .model import Model as Model
from .model import fit as fit
from .reading.files import read as read
from .validation import leave_one_out as leave_one_out
