import json

import pytest


@pytest.fixture
def pair(tmp_path):
    """Write a SigMF pair by hand. Keys are given without their `core:`."""

    def core(section):
        return {f"core:{key}": value for key, value in section.items()}

    def write(data, captures=({"sample_start": 0},), annotations=(), name="capture", **about):
        about = {"datatype": "ci16_le", "sample_rate": 1e6, "version": "1.2.5"} | about
        sections = {"captures": list(map(core, captures)), "annotations": list(map(core, annotations))}
        (tmp_path / f"{name}.sigmf-data").write_bytes(bytes(data))
        (meta := tmp_path / f"{name}.sigmf-meta").write_text(json.dumps({"global": core(about), **sections}))
        return meta

    return write
