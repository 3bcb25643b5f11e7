import bandcast
from suite.case import ONE_SIZE, Case

CASES = [
    Case("forecast", "{scan_csv} -o ahead.csv", "forecasts.forecast_script"),
    Case("backtest", "{scan_csv} --model persistence,auto", "forecasts.backtest_script"),
    Case("tune", "{scan_csv} --model hmm --trials 3 --band 863M:863.35M", "tuning.tune_script"),
    Case("fit", lambda log: bandcast.fit(log), "forecasts.fit"),
    Case("Model.predict", lambda forecaster, log: forecaster.predict(log), "forecasts.predict"),
    Case("Model.p_clear", lambda forecaster, log: forecaster.p_clear(log), "forecasts.predict"),
    Case("Model.save", lambda forecaster: forecaster.save("m"), "limits.write_forecaster", sizes=ONE_SIZE),
    Case(
        "load",
        lambda forecaster_file: bandcast.load(forecaster_file),
        "limits.read_forecaster",
        sizes=ONE_SIZE,
    ),
    Case("backtest", lambda log: bandcast.backtest(log, ["persistence", "auto"]), "forecasts.backtest"),
    Case("infer", lambda log_with_holes: bandcast.infer(log_with_holes), "forecasts.infer"),
    Case("tune", lambda log: bandcast.tune(log, "hmm", trials=3, band_hz="863M:863.35M"), "tuning.tune"),
]
