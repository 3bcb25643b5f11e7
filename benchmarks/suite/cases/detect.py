import bandcast
from suite.case import Case

CASES = [
    Case("occupancy", "{scan_csv}", "detectors.occupancy_script"),
    Case("compare", "{scan_csv} {later_csv}", "detectors.compare_script"),
    Case("bursts", "{capture} -o bursts.csv", "bursts.bursts_script"),
    Case("noise_floor", lambda log: bandcast.noise_floor(log), "detectors.noise_floor"),
    Case("busy", lambda log: bandcast.busy(log), "detectors.busy"),
    Case("occupancy", lambda log: bandcast.occupancy(log), "detectors.occupancy"),
    Case("signals", lambda log: bandcast.signals(log), "detectors.signals"),
    Case("flags", lambda log: bandcast.flags(log), "detectors.flags"),
    Case(
        "compare",
        lambda log: bandcast.compare(log[: len(log) // 2], log[len(log) // 2 :]),
        "detectors.compare",
    ),
    Case("correct", lambda log, correction_csv: bandcast.correct(log, correction_csv), "tables.correct"),
    Case("cfar", lambda power: bandcast.cfar(power, "go"), "detectors.cfar_go", variant="go"),
    Case("cfar", lambda power: bandcast.cfar(power, "os"), "detectors.cfar_os", variant="os"),
    Case("bursts", lambda capture: bandcast.bursts(capture), "bursts.bursts"),
    Case(
        "bursts",
        lambda fast_capture: bandcast.bursts(fast_capture),
        "bursts.fast_bursts",
        variant="1,250 hops a second",
    ),
]
