from sklearn.utils.estimator_checks import parametrize_with_checks

import dagan_core


class Imputer(dagan_core.Imputer):
    """The checks would call `predict_proba` as a classifier's, but here it is for one named category."""

    predict_proba = property()


@parametrize_with_checks([Imputer(models=["mixture"], effort="fast")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
