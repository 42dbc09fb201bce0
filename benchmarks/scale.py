"""Tables that no process holds: on a Dask cluster of two worker processes, and in batches. It needs Linux."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from harness import main, show, timed
from sklearn.base import clone
from sklearn.model_selection import train_test_split

import granum

COMMAND = """
import atexit, sys
from granum.cli.main import main
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
main()
"""


def connect():
    return Client(
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0)
    )


def peak_megabytes(process="self"):
    return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def invent(n_rows, seed):
    """Ten columns, and a class that depends on five of them and on noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 10)).round(4), columns=list("abcdefghij"))
    risk = X.a + X.b * X.c + np.abs(X.d) - X.e**2 + 0.3 * rng.normal(size=n_rows)
    return X.assign(label=np.where(risk > 0, "high", "low"))


def run_command(*arguments):
    """Its seconds, and the peak megabytes of its process."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "check": True}
    result, seconds = timed(lambda: subprocess.run([sys.executable, "-c", COMMAND, *map(str, arguments)], **options))
    return {"seconds": seconds, "peak MB": int(result.stderr.split("VmHWM:")[1].split()[0]) / 1000}


def dask_accuracy(tables):
    """Eight partitions, sorted by class; the single process gets the rows shuffled."""
    models = [granum.FuzzyRuleClassifier(), granum.HyperboxClassifier(), granum.RandomHyperboxes()]
    models += [
        granum.ImprovedOnlineGFMM(0.1),
        granum.OnlineGFMM(0.1),
        granum.HyperboxBagging(granum.ImprovedOnlineGFMM(0.1)),
    ]
    records = {}
    with connect() as client:
        for name in ("skin", "adult"):
            train, test, known, truth = train_test_split(*tables.load(name), random_state=0)
            frame = dd.from_pandas(train.assign(label=known).sort_values("label", ignore_index=True), npartitions=8)
            for model in models:
                fits = (
                    clone(model).fit(train, known),
                    granum.distributed.fit(clone(model), frame, "label", client=client),
                )
                records[name, type(model).__name__] = [100 * fitted.score(test, truth) for fitted in fits]
    show("Accuracy", pd.DataFrame(records, ["one process", "Dask"]).T, 2)


def twenty_million(_):
    records, test = {}, invent(20_000, 99)
    with TemporaryDirectory() as folder:
        for part in range(40):
            invent(500_000, part).to_parquet(Path(folder, f"part.{part}.parquet"), index=False)
        for model in ("boxes", "rules", "random-hyperboxes"):
            with connect() as client:
                options = "--model", model, "--scheduler", client.scheduler.address, "-o", Path(folder, "model")
                record = records[model] = run_command("fit", folder, "-t", "label", *options)
                record["workers' peak MB"] = max(map(peak_megabytes, client.run(os.getpid).values()))
                record["accuracy"] = 100 * granum.load(Path(folder, "model")).score(test, test.label)
                Path(folder, "model").unlink()
                print(model, record, file=sys.stderr)
    show("20,000,000 rows and 10 columns of Parquet; the first peak is the client's", pd.DataFrame(records).T, 1)


def batches(_):
    records, part = {}, invent(1_000_000, 0)
    text = part.to_csv(index=False, header=False)
    with TemporaryDirectory() as name:
        folder = Path(name)
        granum.save(granum.FuzzyRuleClassifier().fit(part.drop(columns="label"), part.label), folder / "model")
        for millions in (1, 10):
            with (folder / "t.csv").open("w") as file:
                file.writelines([",".join(part.columns) + "\n", *[text] * millions])
            pd.concat([part] * millions).to_parquet(folder / "t.parquet", index=False)
            for kind in ("csv", "parquet"):
                files = folder / "model", folder / f"t.{kind}", "-o", folder / f"answers.{kind}"
                records[f"predict, {kind}", millions] = run_command("predict", *files)
        options = "-t", "label", "--model", "online-gfmm", "--set", "theta=0.3"
        records["fit online-gfmm, csv", 10] = run_command("fit", folder / "t.csv", *options)
    show("By millions of rows", pd.DataFrame(records).T.sort_index(), 1)


if __name__ == "__main__":
    main({part.__name__: part for part in (dask_accuracy, twenty_million, batches)}, ["dask"])
