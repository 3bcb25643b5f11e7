"""Channel plans: named channels at fixed frequencies. `bandcast.plan` also reads the user's own."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bandcast import units
from bandcast.errors import BandcastError, warn

if TYPE_CHECKING:  # showing a plan needs neither pandas nor xarray, so they load on first use
    import pandas as pd

    from bandcast.channels import Channels
    from bandcast.files import PathLike

Row = tuple[str, float, float]  # name, centre and width


@dataclass(frozen=True, eq=False)
class Plan:
    """Named channels in rising order, as `bandcast.plan` gives them. They may overlap, and differ in width.

    `name` is the plan's own. `names`, `freq_hz` (the centres) and `bandwidth_hz` have an entry a channel.
    """

    name: str
    names: np.ndarray
    freq_hz: np.ndarray
    bandwidth_hz: np.ndarray

    @classmethod
    def of(cls, name: str, rows: Iterable[Row]) -> "Plan":
        names, freq_hz, bandwidth_hz = zip(*sorted(rows, key=lambda row: (*row[1:], row[0])), strict=True)
        return cls(name, np.array(names, object), np.array(freq_hz, float), np.array(bandwidth_hz, float))

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, keep: np.ndarray) -> "Plan":
        return Plan(self.name, self.names[keep], self.freq_hz[keep], self.bandwidth_hz[keep])

    @property
    def span_hz(self) -> tuple[float, float]:
        """The lowest edge of any channel, and the highest."""
        half_hz = self.bandwidth_hz / 2
        return float((self.freq_hz - half_hz).min()), float((self.freq_hz + half_hz).max())

    def table(self) -> "pd.DataFrame":
        """A row for each channel: `name`, `freq_hz` and `bandwidth_hz`."""
        import pandas as pd

        return pd.DataFrame({"name": self.names, "freq_hz": self.freq_hz, "bandwidth_hz": self.bandwidth_hz})

    def within(self, band_hz: units.Range | None) -> "Plan":
        """The channels that lie wholly inside a range."""
        if band_hz is None:
            return self
        low_hz, high_hz = units.parse_range_hz(band_hz)
        inside = abs(self.freq_hz - (low_hz + high_hz) / 2) + self.bandwidth_hz / 2 <= (high_hz - low_hz) / 2
        if not inside.any():
            raise BandcastError(f"No channel of {self._described()} lies wholly inside the band.")
        return self[inside]

    def on(self, bin_hz: ArrayLike, guard_hz: str | float = 0) -> "Channels":
        """The channels that the bins cover, guards included. Their `row` is their place in this plan."""
        from bandcast import channels, spectrum

        bin_hz = np.asarray(bin_hz, float)
        bin_width_hz = float(np.median(spectrum.bin_width_hz(bin_hz)))
        # A scan of exactly the plan's range can stop half a bin short.
        spare_hz = np.minimum(0.51 * bin_width_hz, 0.05 * self.bandwidth_hz)
        # Channels that share a centre are set a hair apart, so that they can be the columns of a spectrum.
        apart_hz = self.freq_hz + 1e-4 * (np.arange(len(self)) - np.searchsorted(self.freq_hz, self.freq_hz))
        found = channels.at(bin_hz, apart_hz, self.bandwidth_hz, guard_hz=guard_hz, spare_hz=spare_hz)
        if not len(found):
            raise BandcastError(
                f"The log covers {units.format_hz(bin_hz[0])} to {units.format_hz(bin_hz[-1])}, "
                f"and so no whole channel of {self._described()}."
            )
        warn_if_coarse(bin_hz, found)
        # A bin that lies half outside belongs to the neighbour as much, whose user would seem to be here too.
        reach_hz = found.bandwidth_hz / 2 + found.guard_hz - 0.02 * bin_width_hz
        first, stop = (np.searchsorted(bin_hz, found.freq_hz + side * reach_hz) for side in (-1, 1))
        fine = (found.bandwidth_hz >= 1.98 * bin_width_hz) & (first < stop)
        first, stop = np.where(fine, first, found.first), np.where(fine, stop, found.stop)
        return replace(found, first=first, stop=stop, row=np.searchsorted(apart_hz, found.freq_hz))

    def _described(self) -> str:
        return f"the plan {self.name} ({' to '.join(map(units.format_hz, self.span_hz))})"


def warn_if_coarse(bin_hz: np.ndarray, found: "Channels") -> None:
    from bandcast import spectrum

    width_hz = spectrum.bin_width_hz(bin_hz)[found.first]
    if (coarse := np.flatnonzero(width_hz > 1.02 * found.bandwidth_hz)).size:
        channel_hz = found.bandwidth_hz[coarse[0]]
        warn(
            f"Bins of {units.format_hz(width_hz[coarse[0]], 3)} are wider than a channel of "
            f"{units.format_hz(channel_hz, 3)}: neighbours cannot be told apart, and a narrow signal can "
            f"pass unseen. Use finer bins, or scan at most {units.format_hz(len(bin_hz) * channel_hz, 2)} "
            f"at a time with these {len(bin_hz):,}."
        )


def _raster(first: int, last: int, first_khz: float, step_khz: float, width_khz: float) -> list[Row]:
    return [
        (str(number), 1e3 * (first_khz + step_khz * (number - first)), 1e3 * width_khz)
        for number in range(first, last + 1)
    ]


_WIFI_24 = _raster(1, 13, 2412e3, 5e3, 20e3)
_WIFI_5 = [
    channel
    for first, last in [(36, 64), (100, 144), (149, 165)]
    for channel in _raster(first, last, 5000e3 + 5e3 * first, 5e3, 20e3)[::4]
]
_BLE_DATA = _raster(0, 10, 2404e3, 2e3, 2e3) + _raster(11, 36, 2428e3, 2e3, 2e3)
_BLE_ADVERTISING = [("37", 2402e6, 2e6), ("38", 2426e6, 2e6), ("39", 2480e6, 2e6)]
_EU868 = _raster(0, 2, 868_100, 200, 125) + _raster(3, 7, 867_100, 200, 125)
_US915 = _raster(0, 63, 902_300, 200, 125) + _raster(64, 71, 903_000, 1600, 500)
_AU915 = _raster(0, 63, 915_200, 200, 125) + _raster(64, 71, 915_900, 1600, 500)
_AS923 = _raster(0, 1, 923_200, 200, 125) + _raster(2, 6, 922_200, 200, 125) + [("7", 922e6, 125e3)]
_IN865 = [("0", 865.0625e6, 125e3), ("1", 865.4025e6, 125e3), ("2", 865.985e6, 125e3)]

# The plain name keeps to channels that are in wide use: a channel that nobody may use is always the quietest.
BUILT_IN: dict[str, tuple[str, list[Row]]] = {
    "wifi-2.4": ("Wi-Fi channels 1 to 13", _WIFI_24),
    "wifi-2.4-us": ("Wi-Fi channels 1 to 11", _WIFI_24[:11]),
    "wifi-2.4-jp": ("Wi-Fi channels 1 to 14", [*_WIFI_24, ("14", 2484e6, 20e6)]),
    "wifi-5": ("Wi-Fi channels 36 to 165", _WIFI_5),
    "ble": ("Bluetooth LE, by channel index", _BLE_DATA + _BLE_ADVERTISING),
    "802.15.4": ("Zigbee and Thread channels 11 to 26", _raster(11, 26, 2405e3, 5e3, 2e3)),
    "lorawan-eu868": ("LoRaWAN uplinks: the three default ones and the usual five more", _EU868),
    "lorawan-eu868-down": ("LoRaWAN downlinks: the same and RX2", [*_EU868, ("RX2", 869.525e6, 125e3)]),
    "lorawan-us915": ("LoRaWAN uplinks 0 to 71", _US915),
    "lorawan-us915-down": ("LoRaWAN downlinks 0 to 7", _raster(0, 7, 923_300, 600, 500)),
    "lorawan-au915": ("LoRaWAN uplinks 0 to 71", _AU915),
    "lorawan-as923": ("LoRaWAN uplinks: the two default ones and the usual six more", _AS923),
    "lorawan-in865": ("LoRaWAN uplinks: the three default ones", _IN865),
    "pmr446": ("PMR446 channels 1 to 16", _raster(1, 16, 446_006.25, 12.5, 12.5)),
    "uhf-tv-6": ("UHF TV on the 6 MHz raster, 14 to 36", _raster(14, 36, 473e3, 6e3, 6e3)),
    "uhf-tv-6-full": ("UHF TV on the 6 MHz raster, 14 to 69", _raster(14, 69, 473e3, 6e3, 6e3)),
    "uhf-tv-8": ("UHF TV on the 8 MHz raster, 21 to 48", _raster(21, 48, 474e3, 8e3, 8e3)),
    "uhf-tv-8-full": ("UHF TV on the 8 MHz raster, 21 to 69", _raster(21, 69, 474e3, 8e3, 8e3)),
}
_ALIASES = {
    "bluetooth-le": "ble",
    "zigbee": "802.15.4",
    "thread": "802.15.4",
    "eu863-870": "lorawan-eu868",
    "us902-928": "lorawan-us915",
    "au915-928": "lorawan-au915",
    "in865-867": "lorawan-in865",
    **{name.removeprefix("lorawan-"): name for name in BUILT_IN if name.startswith("lorawan-")},
    "uhf-6": "uhf-tv-6",
    "uhf-8": "uhf-tv-8",
}


def built_in(name: "PathLike") -> Plan | None:
    """The plan of that name, however it is spelt: `Wi-Fi 2.4 GHz` is `wifi-2.4`."""
    known = {_bare(typed): own for typed, own in [*zip(BUILT_IN, BUILT_IN, strict=True), *_ALIASES.items()]}
    own = known.get(_bare(str(name)))
    return Plan.of(own, BUILT_IN[own][1]) if own else None


def not_found(name: "PathLike") -> str:
    """The message for a name that is no plan and no file, such as `lorawan` without its region."""
    meant = [own for own in BUILT_IN if _bare(own).startswith(_bare(str(name)))]
    if 0 < len(meant) < len(BUILT_IN):
        return f"{name}: say which plan you mean: {', '.join(meant)}."
    return f"{name}: no such file or plan; the plans are {', '.join(BUILT_IN)}."


def _bare(name: str) -> str:
    return re.sub(r"[-_. ]|[gm]hz$|^ieee", "", name.lower())
