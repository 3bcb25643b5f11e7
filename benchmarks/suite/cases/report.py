import bandcast
from suite.case import ONE_SIZE, Case


def watch_to_the_end(scan_csv):
    with scan_csv.open("rb") as pipe, bandcast.watch(pipe, port=None, bandwidth_hz=200e3) as watching:
        return list(watching)


CASES = [
    Case("demo", "", "pages.demo_script", sizes=ONE_SIZE, first_budget_s=40),
    Case("report", "{scan_csv} -o page.html", "pages.report_script"),
    Case(
        "report",
        "{scan_csv} -o page.html",
        "pictures.heat_map_script",
        variant="beside a heat map",
        sizes=("usual",),
    ),
    Case("watch", "- --port 0 --bandwidth 200k", "choices.watch", stdin="scan_csv"),
    Case("report.write", lambda log: bandcast.report.write(log, "page.html"), "pages.report"),
    Case(
        "report.write_map",
        lambda mapper, city: bandcast.report.write_map(mapper, city, "page.html"),
        "from_maps.map_page",
    ),
    Case(
        "report.write_experiment",
        lambda experiment: bandcast.report.write_experiment(experiment, "page.html"),
        "pictures.experiment_page",
        sizes=ONE_SIZE,
    ),
    Case("watch", watch_to_the_end, "choices.watch"),
]
