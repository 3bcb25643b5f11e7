import struct
import wave

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.io import wavfile

from bandcast import BandcastError, BandcastWarning, open_recording

PAIRS = np.random.default_rng(0).integers(-32768, 32768, (1000, 2)).astype("<i2")
SAMPLES = PAIRS @ [1, 1j] / 32768
FMT = struct.pack("<HHIIHH", 1, 2, 48000, 192000, 4, 16)


def chunk(name, payload, size=None):
    return (
        name
        + struct.pack("<I", len(payload) if size is None else size)
        + payload
        + b"\0" * (len(payload) % 2)
    )


def riff(path, *chunks, magic=b"RIFF", fmt=FMT):
    path.write_bytes(magic + b"\xff\xff\xff\xffWAVE" + chunk(b"fmt ", fmt) + b"".join(chunks))
    return path


@pytest.mark.parametrize(
    ("extensions", "dtype", "stored", "expected"),
    [
        ("cu8 uc8 complex16u CU8", "u1", [255, 0], (1 - 1j) * 127.5 / 128),
        ("cs8 sc8 c8 complex16s", "i1", [64, -128], 0.5 - 1j),
        ("cs16 sc16 c16 complex32s", "<i2", [16384, -32768], 0.5 - 1j),
        ("complex32u", "<u2", [49152, 0], 0.5 - 1j),
        ("cs32", "<i4", [2**30, -(2**31)], 0.5 - 1j),
        ("cf32 cfile fc32 complex", "<f4", [3, -1], 3 - 1j),
        ("cf64", "<f8", [3, -1], 3 - 1j),
        ("u8", "u1", [192], 0.5),
        ("s16", "<i2", [16384], 0.5),
        ("f32", "<f4", [3], 3),
    ],
)
def test_raw_extensions(tmp_path, extensions, dtype, stored, expected):
    for extension in extensions.split():
        np.array(stored, dtype).tofile(path := tmp_path / f"x.{extension}")
        assert open_recording(path, rate_hz="1 MSps").samples().tolist() == [expected]


@pytest.mark.parametrize(
    ("name", "center_hz", "rate_hz", "start", "zone"),
    [
        ("g001_433.92M_250k.cu8", 433.92e6, 250e3, None, "local"),
        ("x_1.09GHZ_2.4msps.cs8", 1.09e9, 2.4e6, None, "local"),
        ("x_7100kHz_96k.cs16", 7.1e6, 96e3, None, "local"),
        ("x_100M_200M_250k.cu8", None, 250e3, None, "local"),
        ("gqrx_20240229_235901_145800000_1800000_fc.raw", 145.8e6, 1.8e6, "2024-02-29T23:59:01", "UTC"),
        (
            "HackRF-20200102_030405-433_920MHz-2_5MSps-1MHz.complex16s",
            433.92e6,
            2.5e6,
            "2020-01-02T03:04:05",
            "local",
        ),
        ("SDRSharp_20190521_170204Z_137500000Hz_IQ.wav", 137.5e6, 48e3, "2019-05-21T17:02:04", "UTC"),
        ("SDRSharp_20190521_170204Z_7100kHz_IQ.wav", 7.1e6, 48e3, "2019-05-21T17:02:04", "UTC"),
        ("baseband_100000000Hz_17-02-04_03-05-2019.wav", 1e8, 48e3, "2019-05-03T17:02:04", "local"),
        ("20m_band_99999999_999999.wav", None, 48e3, None, "local"),
    ],
)
def test_file_names(tmp_path, name, center_hz, rate_hz, start, zone):
    path = tmp_path / name
    riff(path, chunk(b"data", bytes(16))) if name.endswith("wav") else path.write_bytes(bytes(16))
    found = open_recording(path)
    assert (found.center_hz, found.rate_hz, found.timezone) == (center_hz, rate_hz, zone)
    assert found.start == (start and np.datetime64(start))


def test_options_override_and_fill_in(tmp_path):
    PAIRS.tofile(path := tmp_path / "x_433M_250k.bin")
    with pytest.raises(BandcastError, match="--datatype"):
        open_recording(path)
    found = open_recording(
        path,
        datatype="cs16",
        rate_hz="2M",
        center_hz=0,
        recorded="2025-06-01 12:00",
        timezone="Europe/Berlin",
    )
    assert (found.rate_hz, found.center_hz, found.start) == (2e6, 0, np.datetime64("2025-06-01T10:00"))
    assert np.array_equal(found.samples(), SAMPLES)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("x.cu8", {}, r"x.cu8: the sample rate is unknown; give --rate \(rate_hz"),
        ("x_433M_2M.cu8", {}, "rate is unknown"),
        ("x.cu8", {"rate_hz": 0}, "cannot be 0 Hz"),
        ("x_250k.cu8", {"channel": 1}, "no channel 1"),
        ("x_250k.cu8", {"recorded": "noon"}, "not a time"),
        ("x_250k.cu8", {"datatype": "iq"}, "not a sample type"),
        ("x_250k.cf32", {}, "is that their type"),
        ("x.sigmf-data", {}, "x.sigmf-meta, is missing"),
        ("x.sigmf-meta", {}, "not JSON"),
    ],
)
def test_bad_input_is_named(tmp_path, name, options, cause):
    PAIRS.tofile(tmp_path / name)
    with pytest.raises(BandcastError, match=cause):
        open_recording(tmp_path / name, **options)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_pcm_that_the_standard_library_wrote(tmp_path, width):
    full = 2 ** (8 * width - 1)
    values = np.r_[-full, full - 1, np.random.default_rng(1).integers(-full, full, 98)]
    with wave.open(str(path := tmp_path / "x.wav"), "wb") as file:
        file.setparams((2, width, 96000, 0, "NONE", ""))
        file.writeframes(
            b"".join(int(v + 128 * (width == 1)).to_bytes(width, "little", signed=width > 1) for v in values)
        )
    found = open_recording(path)
    assert np.array_equal(found.samples(), (values.reshape(-1, 2) @ [1, 1j] / full).astype(np.complex64))
    assert tuple(found.raw(0, 1)[0]) == found.rails


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_float_that_scipy_wrote(tmp_path, dtype):
    wavfile.write(path := tmp_path / "x.wav", 8000, (PAIRS / 32768).astype(dtype))
    assert np.array_equal(open_recording(path).samples(), SAMPLES)
    wavfile.write(path, 8000, PAIRS[:, 0])
    with pytest.raises(BandcastError, match="two channels"):
        open_recording(path)


def test_extensible_rf64_and_chunks_around_the_data(tmp_path):
    fmt = b"\xfe\xff" + FMT[2:] + struct.pack("<HHIH14x", 22, 16, 3, 1)
    sizes = chunk(b"ds64", struct.pack("<3QI", 0, PAIRS.nbytes, 1000, 0))
    data, after = chunk(b"data", PAIRS.tobytes(), 2**32 - 1), chunk(b"LIST", bytes(999))
    path = riff(tmp_path / "x.wav", sizes, chunk(b"odd ", b"abc"), data, after, magic=b"RF64", fmt=fmt)
    assert np.array_equal(open_recording(path).samples(), SAMPLES)


@pytest.mark.filterwarnings("ignore:.*header promises")
@pytest.mark.parametrize("size", [0, 2**32 - 1, 2**31 - 1, 400, 10**6])
def test_a_wrong_size_gives_the_whole_recording(tmp_path, size):
    path = riff(tmp_path / "x.wav", chunk(b"data", PAIRS.tobytes(), size))
    assert np.array_equal(open_recording(path).samples(), SAMPLES)


def test_a_size_that_wrapped_at_4_gib(tmp_path):
    path = riff(tmp_path / "x.wav", chunk(b"data", b"", PAIRS.nbytes))
    with path.open("r+b") as file:
        file.seek(2**32, 2)  # a hole, which takes no disk
        file.write(PAIRS.tobytes() + chunk(b"LIST", bytes(500)))
    found = open_recording(path)
    assert found.n_samples == 2**30 + 1000
    assert np.array_equal(found.samples(2**30), SAMPLES)


@pytest.mark.parametrize(
    "auxi",
    [
        struct.pack("<8H16xI32x", 2021, 3, 0, 14, 15, 9, 26, 0, 7_100_000),
        '<?xml version="1.0"?><Definition RadioCenterFreq="7100000" UTCSeconds="1615734566"/>'.encode(
            "utf-16"
        ),
    ],
)
def test_auxi_outranks_the_name(tmp_path, auxi):
    found = open_recording(
        riff(tmp_path / "x_1MHz.wav", chunk(b"auxi", auxi), chunk(b"data", PAIRS.tobytes()))
    )
    assert (found.center_hz, found.start, found.timezone) == (
        7.1e6,
        np.datetime64("2021-03-14T15:09:26"),
        "UTC",
    )


@pytest.mark.filterwarnings("ignore", category=BandcastWarning)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(
    changes=st.dictionaries(st.integers(0, 119), st.integers(0, 255), max_size=6), size=st.integers(0, 400)
)
def test_a_damaged_header_is_read_or_refused(tmp_path, changes, size):
    path = riff(tmp_path / "x.wav", chunk(b"auxi", bytes(68)), chunk(b"data", bytes(200)))
    path.write_bytes(bytes(changes.get(i, byte) for i, byte in enumerate(path.read_bytes()))[:size])
    try:
        found = open_recording(path)
    except BandcastError as error:
        assert "x.wav" in str(error)
    else:
        assert found.samples().size == found.n_samples
