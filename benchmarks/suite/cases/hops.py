import bandcast
from suite.case import ONE_SIZE, Case

CASES = [
    Case("hops predict", "{hops_csv}", "hops.predict_script"),
    Case("hops backtest", "{hops_csv}", "hops.backtest_script"),
    Case("hops audit", "{hops_csv}", "hops.audit_script"),
    Case("hops experiment", "--quick", "imports.jax", sizes=ONE_SIZE),
    Case("hops.read", lambda hops_csv: bandcast.hops.read(hops_csv), "tables.hop_log"),
    Case("hops.find", lambda burst_table: bandcast.hops.find(burst_table), "hops.find"),
    Case(
        "hops.labelled",
        lambda burst_table, hoppers: bandcast.hops.labelled(burst_table, hoppers),
        "hops.labelled",
    ),
    Case("hops.table", lambda hoppers: bandcast.hops.table(hoppers), "hops.table"),
    Case("hops.fit", lambda sequence: bandcast.hops.fit(sequence), "hops.fit", variant="chaotic"),
    Case("hops.fit", lambda cycle: bandcast.hops.fit(cycle), "hops.fit_cycle", variant="periodic"),
    Case("hops.Model.predict", lambda predictor, sequence: predictor.predict(sequence), "hops.predict"),
    Case(
        "hops.Model.probabilities",
        lambda predictor, sequence: predictor.probabilities(sequence),
        "hops.predict",
    ),
    Case("hops.Model.save", lambda predictor: predictor.save("m"), "limits.write_predictor", sizes=ONE_SIZE),
    Case("hops.backtest", lambda sequence: bandcast.hops.backtest(sequence), "hops.backtest"),
    Case("hops.audit", lambda sequence: bandcast.hops.audit(sequence), "hops.audit"),
    Case("hops.experiment", lambda: bandcast.hops.experiment(quick=True), "limits.products", sizes=ONE_SIZE),
]
