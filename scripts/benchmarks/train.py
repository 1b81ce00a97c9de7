"""`train` on Rio's history, and on simulated networks of 100 and 1,000 gauges."""

import sys
import tempfile
from pathlib import Path

from timing import PRODUCT, cost, header, python, row

SIMULATE = """
import sys, pandas as pd
from stream_imputer.evaluation.simulation import simulate
made = simulate(int(sys.argv[1]), days=365)
times, stations = pd.to_datetime(made.stamp_ms, unit="ms", utc=True).rename("time"), made.stations
pd.DataFrame(made.depth_mm, times, stations.names).reset_index().to_parquet(f"{sys.argv[2]}/history.parquet")
pd.DataFrame({"station": stations.names, "lat": stations.lat, "lon": stations.lon}).to_csv(
    f"{sys.argv[2]}/stations.csv", index=False
)
"""


def train(folder, model):
    return cost(
        *PRODUCT, "train", folder / "history.parquet", "--stations", folder / "stations.csv", "--out", model, repeats=1
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        header()
        for network in ("singapore", "rio"):
            row(f"`train`, {network}", train(Path(sys.argv[1]) / network, scratch / "model"))
        for gauges in (100, 1000):
            python(SIMULATE, gauges, scratch, repeats=1)
            row(f"`train`, {gauges:,} simulated gauges for a year", train(scratch, scratch / "model"))
