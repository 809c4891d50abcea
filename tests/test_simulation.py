import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss

from dagan_core.synthetic.simulation import simulate_hospitals


def test_clinics_have_the_columns_of_the_hospital_and_labels_only_in_their_tests():
    hospitals = simulate_hospitals(200, seed=0)
    assert len(hospitals.targets) == 3
    for name, target in hospitals.targets.items():
        assert list(hospitals.tests[name]) == list(hospitals.source) == [*target, hospitals.label]
        assert len(target) == 200
        assert set(hospitals.tests[name][hospitals.label]) == {"yes", "no"}


def test_the_seed_decides_the_patients():
    first, again, other = (simulate_hospitals(50, seed).source for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_each_clinic_loses_values_in_its_own_way():
    hospitals = simulate_hospitals(2000, seed=0)
    rural, walk_in, specialist = hospitals.targets.values()
    assert rural["troponin"].isna().equals(rural["glucose"].isna())
    assert walk_in["age"][walk_in["troponin"].isna()].mean() < walk_in["age"][walk_in["troponin"].notna()].mean() - 5
    assert specialist["troponin"].median() > 1.5 * hospitals.source["troponin"].median()


@pytest.mark.parametrize("clinic", ["rural_clinic", "walk_in_clinic", "specialist_clinic"])
def test_the_gaps_hurt_a_model_of_the_hospital(clinic):
    hospitals = simulate_hospitals(1500, seed=0)
    rows = pd.get_dummies(pd.concat([hospitals.source, hospitals.tests[clinic]]), drop_first=True).astype(float)
    labels = rows.pop(f"{hospitals.label}_yes")

    def loss(training):
        model = LGBMClassifier(n_estimators=40, num_leaves=6, n_jobs=1, verbose=-1)
        return log_loss(labels[2500:], model.fit(rows[training], labels[training]).predict_proba(rows[2500:]))

    assert loss(slice(0, 1500)) > 1.15 * loss(slice(1500, 2500))
