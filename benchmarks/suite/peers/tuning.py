"""LightGBM's settings by bayesian-optimization."""

from bayes_opt import BayesianOptimization

from suite.peers import forecasts, tables


def tune(frame):
    """bayesian-optimization over LightGBM, 3 trials on 20 bins."""
    seen = frame[: int(0.7 * len(frame))].loc[:, :863.35e6]
    space = {"learning_rate": (0.02, 0.3), "feature_fraction": (0.3, 1)}
    search = BayesianOptimization(
        lambda **settings: -forecasts.rmse_db(seen, **settings)[0], space, random_state=0, verbose=0
    )
    search.maximize(init_points=2, n_iter=1)


def tune_script(scan_csv):
    """pandas; bayesian-optimization over LightGBM, 3 trials on 20 bins."""
    tune(tables.rtl_power(scan_csv))
