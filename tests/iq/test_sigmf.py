import gc
import io
import json
import tarfile
import tempfile
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sigmf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bandcast
from bandcast import BandcastError, BandcastWarning, open_recording

PAIRS = np.random.default_rng(0).integers(-32768, 32768, (1000, 2)).astype("<i2")
SAMPLES = (PAIRS @ [1, 1j] / 32768).astype(np.complex64)
DATATYPES = [
    form + kind + order
    for form in "cr"
    for kind in ("f32", "f64", "i32", "i16", "u32", "u16", "i8", "u8")
    for order in ([""] if "8" in kind else ["_le", "_be"])
]
BURSTS = pd.DataFrame(
    {"start_s": [1e-4], "stop_s": [3e-4], "freq_hz": [1e8 + 5e4], "bandwidth_hz": [2e4], "snr_db": [12.0]}
)


def pack(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w:" + {".gz": "gz", ".xz": "xz"}.get(path.suffix, "")) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


def halves(meta, stem="a/b/x"):
    return {stem + end: meta.with_suffix(end).read_bytes() for end in (".sigmf-data", ".sigmf-meta")}


@pytest.mark.parametrize("datatype", DATATYPES)
def test_every_datatype_reads_as_the_library_reads_it_and_is_written_again(pair, datatype, tmp_path):
    kind, bits = datatype[1], int(datatype[2:].split("_")[0])
    dtype = np.dtype(f"{'>' if datatype.endswith('be') else '<'}{kind}{bits // 8}")
    rng = np.random.default_rng(1)
    data = rng.normal(size=600).astype(dtype).tobytes() if kind == "f" else rng.bytes(600 * dtype.itemsize)
    meta = pair(data, datatype=datatype, num_channels=3)
    expected = sigmf.fromfile(meta).read_samples()
    for channel in range(3):
        recording = open_recording(meta, channel=channel)
        assert np.array_equal(recording.samples(), expected[:, channel])
    bandcast.annotate(recording, None, new := tmp_path / "new.sigmf-meta")
    assert np.array_equal(sigmf.fromfile(new).read_samples(), expected[:, 2])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    starts=st.dictionaries(st.integers(1, 999), st.integers(0, 9), max_size=4),
    header=st.integers(0, 9),
    offset=st.sampled_from([0, 7, 5000]),
    form=st.sampled_from(["", ".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"]),
    step=st.integers(20, 400),
)
def test_whole_sliced_and_archived_samples_agree(pair, starts, header, offset, form, step):
    starts = dict(sorted((starts | {0: header}).items()))
    parts = np.split(PAIRS, list(starts)[1:])
    data = b"".join(b"H" * size + part.tobytes() for size, part in zip(starts.values(), parts, strict=True))
    captures = [{"sample_start": offset + first, "header_bytes": size} for first, size in starts.items()]
    path = pair(data + b"footer", captures, offset=offset, trailing_bytes=6)
    recording = open_recording(pack(path.with_name(f"all{form}"), halves(path)) if form else path)
    assert np.array_equal(recording.samples(), SAMPLES)
    with ThreadPoolExecutor(3) as pool:
        slices = list(pool.map(lambda first: recording.samples(first, step), range(0, 1400, step)))
    assert np.array_equal(np.concatenate(slices), SAMPLES)


@pytest.mark.parametrize("name", ["x.sigmf", "x.sigmf.gz", "x.sigmf.zip"])
def test_archives_that_the_library_wrote(pair, name, tmp_path):
    sigmf.fromfile(pair(PAIRS)).tofile(tmp_path / name)
    assert np.array_equal(open_recording(tmp_path / name).samples(), SAMPLES)


def test_retunes_and_lost_samples(pair):
    captures = [
        {
            "sample_start": 0,
            "frequency": 1e8,
            "datetime": "2025-01-01T12:00:00.250000000Z",
            "global_index": 50,
        },
        {"sample_start": 100, "global_index": 150},
        {"sample_start": 200, "global_index": 1250},
        {"sample_start": 500, "frequency": 2e8, "datetime": "2025-01-01T12:00:02.25Z"},
        {"sample_start": 900, "frequency": 1e8, "datetime": "2025-01-01T12:00:00Z"},
    ]
    recording = open_recording(meta := pair(PAIRS, captures))
    expected = [(0, 200, 1e8, 0), (200, 300, 1e8, 0.0012), (500, 400, 2e8, 2), (900, 100, 1e8, 2.0004)]
    assert np.allclose(recording.segments, expected, rtol=0, atol=1e-9)
    assert (recording.start, recording.timezone) == (np.datetime64("2025-01-01T12:00:00.25"), "UTC")
    assert list(recording.sample_at([1e-4, 0.0013, 1, 2.0001])) == [100, 300, 500, 600]
    assert [s.center_hz for s in open_recording(meta, center_hz="1.1G").segments] == [
        1.1e9,
        1.1e9,
        1.2e9,
        1.1e9,
    ]
    bandcast.annotate(recording, None, new := meta.with_name("new.sigmf-meta"))
    assert np.allclose(open_recording(new).segments, expected, rtol=0, atol=1e-9)


def test_stamps_rounded_to_a_millisecond_show_no_gap(pair):
    captures = [
        {"sample_start": 10 * n, "datetime": f"2025-01-01T00:00:00.{round(n * 1.25):03}Z"} for n in range(100)
    ]
    assert len(open_recording(pair(PAIRS, captures, sample_rate=8000)).segments) == 1


def test_a_rate_of_zero_can_be_overridden(pair):
    assert open_recording(pair(PAIRS, sample_rate=0), rate_hz="2M").rate_hz == 2e6


def test_a_dataset_of_another_name(pair, tmp_path):
    (tmp_path / "own.bin").write_bytes(b"head" + PAIRS.tobytes())
    meta = pair(b"", [{"sample_start": 0, "header_bytes": 4}], dataset="own.bin")
    assert np.array_equal(open_recording(meta).samples(), SAMPLES)


@pytest.mark.parametrize(
    ("about", "cause"),
    [
        *(
            ({"dataset": name}, "same folder")
            for name in ["../x.bin", "/x.bin", "a/x.bin", r"..\x.bin", "..", 3]
        ),
        ({"dataset": "gone.bin"}, "gone.bin, are missing"),
        ({"sample_rate": None}, r"--rate \(rate_hz"),
        ({"sample_rate": "fast"}, "core:sample_rate is not valid"),
        ({"num_channels": 0}, "core:num_channels is not valid"),
        ({"datatype": "ci12_le"}, "core:datatype is ci12_le"),
        ({"metadata_only": True}, "metadata only"),
        ({"trailing_bytes": 10**6}, "holds no samples"),
    ],
)
def test_bad_metadata_is_named(pair, about, cause):
    with pytest.raises(BandcastError, match=cause):
        open_recording(pair(PAIRS, **about))


def test_data_that_was_cut_short(pair):
    meta = pair(PAIRS.tobytes()[:-1], [{"sample_start": 0}, {"sample_start": 5000, "frequency": 1e6}])
    with pytest.warns(BandcastWarning) as caught:
        assert np.array_equal(open_recording(meta).samples(), SAMPLES[:-1])
    assert len(caught) == 2


@pytest.mark.parametrize("form", [".sigmf", ".sigmf.gz", ".sigmf.zip"])
def test_an_archive_writes_nothing_by_its_own_names_and_leaves_nothing(pair, tmp_path, monkeypatch, form):
    (scratch := tmp_path / "deep" / "scratch").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    members = halves(pair(PAIRS), "../../escaped") | {str(tmp_path / "absolute"): b"x"}
    path = pack(tmp_path / f"x{form}", members)
    before = set(tmp_path.rglob("*"))
    recording = open_recording(path)
    assert np.array_equal(recording.samples(), SAMPLES)
    assert all(scratch in new.parents for new in set(tmp_path.rglob("*")) - before)
    del recording
    gc.collect()
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("form", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_an_archive_of_several_and_a_damaged_one(pair, tmp_path, form):
    path = pack(tmp_path / f"x{form}", halves(pair(PAIRS[:9]), "one") | halves(pair(PAIRS), "in/two"))
    with pytest.raises(BandcastError, match="holds 'one', 'two'; name one"):
        open_recording(path)
    assert np.array_equal(open_recording(path / "two").samples(), SAMPLES)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(BandcastError, match=r"damaged|cut short"):
        open_recording(path / "two")


def test_a_compressed_archive_is_not_held_in_memory(pair, tmp_path):
    path = pack(tmp_path / "x.sigmf.zip", halves(pair(bytes(40 * 2**20))))
    tracemalloc.start()
    assert open_recording(path).samples(10 * 2**20 - 5).size == 5
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 8 * 2**20


@pytest.mark.parametrize("header", [0, 4])
def test_annotations_validate_and_keep_the_users_own(pair, tmp_path, header):
    captures = [{"sample_start": 40, "frequency": 1e8, "header_bytes": header}]
    meta = pair(
        bytes(header) + PAIRS.tobytes(),
        captures,
        [{"sample_start": 540, "label": "mine"}],
        offset=40,
        author="A",
    )
    before = halves(meta)
    bandcast.annotate(open_recording(meta), BURSTS, new := tmp_path / "new.sigmf-meta")
    sigmf.validate.validate(written := json.loads(new.read_text()))
    ours, theirs = written["annotations"]
    assert [ours[f"core:{key}"] for key in ("sample_start", "sample_count", "freq_lower_edge")] == [
        100,
        200,
        1e8 + 4e4,
    ]
    assert theirs == {"core:sample_start": 500, "core:label": "mine"}
    assert written["global"]["core:author"] == "A"
    # Viewers take the file of the same name, from its first byte.
    data = new.with_suffix(".sigmf-data")
    assert data.read_bytes() == PAIRS.tobytes()
    data.write_bytes(b"another program writes in place")
    for taken in (meta, new):
        with pytest.raises(BandcastError, match="never replaces"):
            bandcast.annotate(open_recording(meta), BURSTS, taken)
    assert halves(meta) == before
