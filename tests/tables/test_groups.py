import numpy as np
import pandas as pd
import pytest

from granum import FuzzyRuleClassifier
from granum.messages import TableNotice
from granum.tables.encoder import encode
from granum.tables.groups import find_group_column, read_groups
from granum.tables.table import as_table


def visits(name, n_patients=40, n_visits=5, seed=0):
    """Return a table whose age and height belong to the patient, and whose pulse and region do not."""
    rng = np.random.default_rng(seed)
    patients = rng.permutation(np.repeat(np.arange(n_patients), n_visits))
    return pd.DataFrame(
        {
            "pulse": rng.integers(50, 110, len(patients)),
            "region": rng.choice(list("NESW"), len(patients)),
            name: [f"p{number}" for number in patients],
            "age": rng.integers(20, 90, n_patients)[patients],
            "height": rng.normal(170, 9, n_patients).round(1)[patients],
        }
    )


def found_in(frame):
    table = as_table(frame)
    position = find_group_column(table, encode(table))
    return None if position is None else table.names[position]


@pytest.mark.parametrize("name", ["id", "Patient No.", "customerID", "subject", "device_id", "MRN"])
def test_groups_are_found_by_name(name):
    assert found_in(visits(name).drop(columns=["age", "height"])) == name


@pytest.mark.parametrize("n_patients", [40, 6000])
def test_groups_are_found_by_the_columns_that_are_constant_in_them(n_patients):
    assert found_in(visits("Fallnummer", n_patients)) == "Fallnummer"
    assert found_in(visits("Fallnummer", n_patients).drop(columns=["age", "height"])) is None


def test_a_plain_category_is_no_group_whatever_follows_from_it():
    assert found_in(visits("county")) is None
    assert found_in(visits("plan", 6, 100)) is None


def test_an_identifier_without_repeats_is_no_group():
    assert found_in(visits("id", 200, 1)) is None


def test_a_row_without_a_value_is_a_group_of_its_own():
    table = as_table(pd.DataFrame({"id": ["a", None, "b", "a", None]}))
    assert read_groups(table, 0).tolist() == [0, 1, 2, 0, 4]


def test_a_fit_says_which_column_it_took_and_does_not_learn_from_it():
    frame = visits("customer")
    with pytest.warns(TableNotice, match="'customer'.*held out together"):
        model = FuzzyRuleClassifier().fit(frame, frame["customer"].str.len() > 2)
    assert "customer" not in model.rules_.columns
