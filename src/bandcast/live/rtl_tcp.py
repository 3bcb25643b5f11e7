"""An rtl_tcp server at one fixed tuning, as sweeps."""

import socket
import struct
from collections.abc import Iterator
from datetime import datetime
from threading import Event
from urllib.parse import urlsplit

import numpy as np

from bandcast import recording, stft, units
from bandcast.errors import BandcastError, check_count
from bandcast.live import lines
from bandcast.live.feeds import Break

SCHEME = "rtl_tcp://"
# These are all the commands that bandcast can send. The one that powers the antenna port is not among them.
_FREQUENCY, _RATE, _GAIN_MODE, _GAIN, _PPM = 1, 2, 3, 4, 5
_RATES_HZ = (225_001, 300_000), (900_001, 3_200_000)  # the RTL2832U ignores any other
_STALE_S = 0.25  # of samples that were queued before the tuning
_TIMEOUT_S = 5.0
_POLL_S = 0.2
_RETRY_S = 0.25, 5.0


class Receiver:
    def __init__(
        self,
        address: str,
        *,
        center_hz: str | float | None = None,
        rate_hz: str | float = 2.048e6,
        gain_db: float = 30.0,
        ppm: int = 0,
        bins: int = 1024,
        interval_s: str | float = 0.5,
    ) -> None:
        self.name, self._address = address, _host_and_port(address)
        if center_hz is None:
            raise BandcastError(f"{address}: say where to tune, as in --center 433.92M.")
        self._center_hz, self._rate_hz = round(units.parse_hz(center_hz)), round(units.parse_hz(rate_hz))
        interval_s = units.parse_s(interval_s) if isinstance(interval_s, str) else interval_s
        check_count("The number of bins", bins, least=16)
        usable_rate = any(low <= self._rate_hz <= high for low, high in _RATES_HZ)
        for holds, rule in [
            (usable_rate, "a rate of 226k to 300k, or of 901k to 3.2M"),
            (self._rate_hz / 2 <= self._center_hz < 2**32, "a centre such as 433.92M, up to 4.29G"),
            (-10 <= gain_db <= 60 and abs(ppm) <= 1000, "a gain of -10 to 60 dB, and at most 1000 ppm"),
            (bins <= 2**16 and not bins & (bins - 1), "a number of bins that is a power of two up to 65,536"),
            (0.01 <= interval_s <= 10, "an interval of 10 ms to 10 s"),
        ]:  # fmt: skip
            if not holds:
                raise BandcastError(f"{address}: rtl_tcp takes {rule}.")
        self._bins, self._n_samples = bins, max(round(interval_s * self._rate_hz), bins)
        tuning = {_RATE: self._rate_hz, _FREQUENCY: self._center_hz, _PPM: int(ppm)}
        tuning |= {_GAIN_MODE: 1, _GAIN: round(10 * gain_db)}  # automatic gain would move the floor
        self._commands = b"".join(struct.pack(">BI", code, value % 2**32) for code, value in tuning.items())

    def chunks(self, stop: Event) -> Iterator[bytes | Break]:
        self._power_db(bytearray(2 * self._bins))  # compile now, or the server's queue would overflow
        greeted, lost, wait_s = False, False, _RETRY_S[0]
        while not stop.is_set():
            try:
                with socket.create_connection(self._address, _TIMEOUT_S) as connection:
                    connection.settimeout(_POLL_S)
                    if not _received(connection, 12, stop).startswith(b"RTL0"):
                        raise ConnectionError("it does not greet as rtl_tcp does")
                    greeted = True
                    connection.sendall(self._commands)
                    for sweep in self._sweeps(connection, stop):
                        lost, wait_s = False, _RETRY_S[0]
                        yield sweep
            except (OSError, UnicodeError) as error:
                cause = getattr(error, "strerror", None) or error
                if stop.is_set():
                    return
                if not greeted:
                    raise BandcastError(f"{self.name}: cannot listen to it ({cause}).") from error
                if not lost:
                    yield Break(f"The connection was lost ({cause}); reconnecting.", lost=True)
                stop.wait(wait_s)
                lost, wait_s = True, min(2 * wait_s, _RETRY_S[1])

    def _sweeps(self, connection: socket.socket, stop: Event) -> Iterator[bytes]:
        _received(connection, 2 * round(_STALE_S * self._rate_hz), stop)
        freq_hz = self._center_hz + stft.offsets_hz(self._bins, self._rate_hz)
        step = np.timedelta64(round(1e6 * self._n_samples / self._rate_hz), "us")
        slack, end = max(step // 2, np.timedelta64(500, "ms")), np.datetime64(0, "us")
        while True:
            raw = _received(connection, 2 * self._n_samples, stop)
            # Samples keep the time, since packets come in bursts. The clock steps in when some were dropped.
            now = np.datetime64(datetime.now(), "us")
            end = now if now - end > step + slack else end + step
            yield lines.as_rows(end, freq_hz, self._power_db(raw), stft.n_frames(self._n_samples, self._bins))

    def _power_db(self, raw: bytearray) -> np.ndarray:
        samples = (np.frombuffer(raw, np.uint8) / np.float32(127.5)).view(np.complex64)
        samples -= samples.mean()  # the zero of these samples differs from dongle to dongle
        heard = recording.of_array(samples, rate_hz=self._rate_hz)
        n_frames = stft.n_frames(len(samples), self._bins)
        power = next(stft.averaged(heard, heard.segments[0], self._bins, n_frames))[0]
        return 10 * np.log10(np.where(power > 0, power, np.nan))


def _received(connection: socket.socket, count: int, stop: Event) -> bytearray:
    data = bytearray(count)
    rest, silent_s = memoryview(data), 0.0  # added up, since the clock also runs while this process is paused
    while rest:
        if stop.is_set():
            raise InterruptedError
        try:
            if not (size := connection.recv_into(rest)):
                raise ConnectionError("the server closed it")
            rest, silent_s = rest[size:], 0.0
        except TimeoutError:
            if (silent_s := silent_s + _POLL_S) > _TIMEOUT_S:
                raise TimeoutError(f"nothing came for {_TIMEOUT_S:g} s") from None
    return data


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit("//" + address.removeprefix(SCHEME))
        if parts.hostname:
            return parts.hostname, 1234 if parts.port is None else parts.port
    except ValueError:
        pass
    raise BandcastError(f"'{address}' is not a server; write it like {SCHEME}HOST:1234.")
