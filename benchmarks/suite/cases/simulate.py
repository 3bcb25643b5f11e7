import bandcast
from suite.case import ONE_SIZE, Case

CASES = [
    Case("simulate band", "--sweeps {n_sweeps} --bins 400 -o scan.csv", "limits.band_draws"),
    Case("simulate hopping", "--hops {n_hops} -o hopper.sigmf-meta", "limits.iq_draws"),
    Case("simulate city", "--sweeps {n_slots} --sensors 16 --bins 10 -o city.csv", "limits.city_draws"),
    Case(
        "simulate.band",
        lambda n_sweeps, seed: bandcast.simulate.band(seed, sweeps=n_sweeps, bins=400),
        "limits.band_draws",
    ),
    Case(
        "simulate.hopping",
        lambda channels: bandcast.simulate.hopping(channels)[0].samples(),
        "limits.iq_draws",
    ),
    Case(
        "simulate.city",
        lambda n_slots, seed: bandcast.simulate.city(seed, sweeps=n_slots, sensors=16, bins=10),
        "limits.city_draws",
    ),
    Case(
        "simulate.chaotic", lambda scale: bandcast.simulate.chaotic(count=5000 * scale), "simulators.chaotic"
    ),
    Case("simulate.lyapunov", lambda: bandcast.simulate.lyapunov(), "simulators.lyapunov", sizes=ONE_SIZE),
]
