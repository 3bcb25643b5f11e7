from uuid import uuid4

import bandcast
from suite.case import ONE_SIZE, Case

CASES = [
    Case("--help", "", "imports.typer", sizes=ONE_SIZE),
    Case("info", "{scan_csv}", "tables.info", first_budget_s=1),
    Case("convert", "{scan_csv} -o scan.nc", "tables.convert"),
    Case("info", lambda scan_csv: bandcast.info(scan_csv), "tables.info"),
    Case("convert", lambda scan_csv: bandcast.convert(scan_csv, "scan.nc"), "tables.convert"),
    Case("read", lambda scan_csv: bandcast.read(scan_csv), "tables.rtl_power", variant="rtl_power"),
    Case(
        "read",
        lambda coarse_csv: bandcast.read(coarse_csv),
        "tables.coarse_rtl_power",
        variant="one bin a row",
    ),
    Case("read", lambda hackrf_csv: bandcast.read(hackrf_csv), "tables.hackrf_sweep", variant="hackrf_sweep"),
    Case("read", lambda wide_csv: bandcast.read(wide_csv), "tables.wide_table", variant="wide table"),
    Case("read", lambda long_csv: bandcast.read(long_csv), "tables.long_table", variant="long table"),
    Case(
        "read",
        lambda matrix_csv: bandcast.read(matrix_csv, freqs_hz="863M:870M"),
        "tables.matrix",
        variant="matrix",
    ),
    Case("read", lambda fftw_txt: bandcast.read(fftw_txt), "tables.rtl_power_fftw", variant="rtl_power_fftw"),
    Case("read", lambda traces_folder: bandcast.read(traces_folder), "tables.traces", variant="traces"),
    Case("read", lambda capture: bandcast.read(capture), "bursts.spectrum", variant="IQ"),
    Case("write", lambda log: bandcast.write(log, "out.csv"), "tables.write_csv", variant="CSV"),
    Case("write", lambda log: bandcast.write(log, "out.nc"), "tables.write_netcdf", variant="NetCDF"),
    Case("open_recording", lambda capture: bandcast.open_recording(capture).samples(), "recordings.samples"),
    Case(
        "annotate",
        lambda recording, burst_table: bandcast.annotate(recording, burst_table, f"{uuid4()}.sigmf-meta"),
        "recordings.annotate",
    ),
]
