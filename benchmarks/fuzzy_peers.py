"""Runs in the peers' own environment: reads one pickled job from standard input, and prints its measurements."""

import json
import pickle
import sys
import time

import numpy as np


def median_time(call, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, float(np.median(times))


def anfis(train, y, test, truth):
    from anfis_toolbox import ANFISRegressor

    found = []
    for n_terms, epochs in ((2, 1), (2, 3), (2, 10), (3, 1)):
        model = ANFISRegressor(n_mfs=n_terms, epochs=epochs, random_state=0)
        seconds = median_time(lambda model=model: model.fit(train, y), 3 if (n_terms, epochs) == (2, 1) else 1)[1]
        found.append([n_terms, epochs, seconds, float(np.sqrt(np.mean((model.predict(test).ravel() - truth) ** 2)))])
    return found


def mamdani(X, corners, rules):
    import fuzzylite as fl

    def terms():
        return [fl.Triangle(f"t{at}", *points) for at, points in enumerate(corners.tolist())]

    inputs = [fl.InputVariable(name, minimum=0, maximum=1, terms=terms()) for name in ("a", "b", "c")]
    output = fl.OutputVariable(
        "y", minimum=0, maximum=1, aggregation=fl.Maximum(), defuzzifier=fl.Centroid(100), terms=terms()
    )
    block = fl.RuleBlock(
        conjunction=fl.Minimum(),
        implication=fl.Minimum(),
        activation=fl.General(),
        rules=[fl.Rule.create(rule) for rule in rules.tolist()],
    )
    engine = fl.Engine(input_variables=inputs, output_variables=[output], rule_blocks=[block])

    def process():
        for variable, values in zip(inputs, X.T, strict=True):
            variable.value = values
        engine.process()
        return output.value

    answers, seconds = median_time(process, 5)
    return answers.tolist(), seconds


if __name__ == "__main__":
    name, *arguments = pickle.load(sys.stdin.buffer)
    print(json.dumps({"anfis": anfis, "mamdani": mamdani}[name](*map(np.array, arguments))))
