"""Tables, site lists and GPX tracks."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import bandcast
from bandcast import BandcastError, BandcastWarning, maps, spectrum

TIME = np.datetime64("2025-06-01T14:00:00") + np.arange(6) * np.timedelta64(10, "s")
CLEAN = "time,site,lat,lon,freq_hz,power_db\n2025-06-01T12:00:00,a,48.5,11.25,433920000,-70.5\n"


def gpx(*fixes):
    points = "".join(
        f'<trkpt lat="{lat}" lon="{lon}"><time>2025-06-01T{time}Z</time></trkpt>' for time, lat, lon in fixes
    )
    return f'<?xml version="1.0"?><gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>{points}</trkseg></trk></gpx>'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    log = spectrum.build(np.full((6, 4), -70.0), time=TIME, freq_hz=100e6 + 1e5 * np.arange(4))
    bandcast.write(log.where(log.freq < 100.3e6), tmp_path / "logs/roof.nc")
    bandcast.write(log, tmp_path / "logs/car.csv")
    (tmp_path / "drive.gpx").write_text(gpx(("12:00:00", 48, 179.999), ("12:00:40", 48.004, -179.997)))
    return tmp_path


def test_a_spreadsheet_and_parquet_read_like_a_clean_table(tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_text(
        "\ufeffSurvey\r\n\r\nSensor;Date;Time;Latitude;Longitude;Freq (MHz);RSSI (dBm)\r\n"
        "a;2025-06-01;12:00:00;48,5;11,25;433,92;-70,5\r\n;;;;;;\r\n"
    )
    pl.read_csv(tmp_path / "clean.csv", try_parse_dates=True).write_parquet(tmp_path / "table.parquet")
    clean, saved, parquet = (
        maps.read(tmp_path / name) for name in ["clean.csv", "saved.csv", "table.parquet"]
    )
    assert clean.iloc[0].to_dict() == saved.iloc[0].to_dict() == parquet.iloc[0].to_dict()
    assert (clean.lat.item(), clean.freq_hz.item(), saved.attrs["unit"]) == (48.5, 433.92e6, "dBm")


def test_a_site_list_joins_logs_of_any_format_and_a_track(folder):
    (folder / "sites.csv").write_text(
        "name,lat,lon,file,track,offset_db\nroof,48,179.9,logs/roof.nc,,5\ncar,,,logs\\car.csv,drive.gpx,\n"
    )
    with pytest.warns(BandcastWarning, match="covers 83% of the readings"):
        seen = maps.read(folder / "sites.csv", timezone="Europe/Berlin", band_hz="100.1M:101M")
    roof, car = seen[seen.site == "roof"], seen[seen.site == "car"]
    assert (len(roof), len(car), set(roof.power_db)) == (6 * 2, 5 * 3, {-75})
    assert_allclose(car.lat[::3], 48 + 0.001 * np.arange(5))
    assert_allclose(abs(car.lon[::3]), [179.999, 180, 179.999, 179.998, 179.997])
    assert str(folder / "drive.gpx") in seen.attrs["files"]


def test_no_position_is_invented_in_a_gap_of_the_track(folder):
    fixes = [
        ("11:50:00", 47, 11),
        ("11:50:01", 47, 11),
        ("11:50:02", 47, 11),
        ("12:00:40", 48, 11),
        ("12:00:50", 48.1, 11),
    ]
    (folder / "gap.gpx").write_text(gpx(*fixes))
    with pytest.warns(BandcastWarning):
        assert set(
            maps.read(folder / "logs/car.csv", track=folder / "gap.gpx", timezone="Europe/Berlin").lat
        ) == {48, 48.1}


@pytest.mark.parametrize(
    ("track", "zone", "cause"),
    [
        (None, None, "a GPX track is in UTC; give the zone"),
        (None, "UTC", "is the time zone right"),
        ("<gpx><trk>", "UTC", "not a GPX track"),
        (gpx(("14:00:00", 48, 11)), "UTC", "at least two points"),
        (gpx(("14:00:00", 48, 11), ("14:01:00", 99, 11)), "UTC", "out of range"),
        (gpx(("14:00:00", 48, 11), ("14:01:00", "", 11)), "UTC", "bad position or time"),
    ],
)
def test_bad_tracks_name_their_cause(folder, track, zone, cause):
    if track:
        (folder / "drive.gpx").write_text(track)
    with pytest.raises(BandcastError, match=cause):
        maps.read(folder / "logs/car.csv", track=folder / "drive.gpx", timezone=zone)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("48.5", "148.5"), "on line 2, the latitude 148.5 is not between"),
        (CLEAN.replace("lat,", "x,"), "has no column lat"),
        ("site,lat,lon,log\na,48,11,gone.csv\n", "on line 2, there is no log"),
        ("site,lat,lon,log\na,48,,logs/car.csv\n", "on line 2, the site needs a latitude and a longitude"),
        ("site,lat,lon,log,timezone\na,48,11,logs/car.csv,\nb,49,11,logs/roof.nc,UTC\n", "name no zone"),
    ],
)
def test_bad_tables_name_the_line_and_the_cause(folder, text, cause):
    (folder / "bad.csv").write_text(text)
    with pytest.raises(BandcastError, match=cause):
        maps.read(folder / "bad.csv")
