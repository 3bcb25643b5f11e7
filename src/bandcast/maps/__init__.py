"""Many sensors, one map: levels and occupancy over time, frequency and position."""

from bandcast.maps.exporting import export as export
from bandcast.maps.model import Model as Model
from bandcast.maps.model import fit as fit
from bandcast.maps.reading.files import read as read
from bandcast.maps.validation import leave_one_out as leave_one_out
