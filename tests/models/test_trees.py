import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor

from stream_imputer.models.trees import Forest


def table(seed, rows=1300):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, 6)).astype(np.float32)
    target = features[:, 0] + features[:, 1] ** 2
    features[rng.random(features.shape) < 0.2] = np.nan
    return features, target + 3 * np.isnan(features[:, 2])


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
def test_a_regressor_predicts_as_scikit_learn_does_with_missing_values(kind):
    fitted = kind(5, random_state=0).fit(*table(0))
    unseen, _ = table(1)
    np.testing.assert_allclose(Forest.from_sklearn(fitted).predict(unseen), fitted.predict(unseen), atol=1e-5)


def test_a_classifier_gives_the_chance_of_true():
    features, target = table(0)
    fitted = RandomForestClassifier(5, min_samples_leaf=3, random_state=0).fit(features, target > 1)
    expected = fitted.predict_proba(features)[:, 1]
    np.testing.assert_allclose(Forest.from_sklearn(fitted).predict(features), expected, atol=1e-6)


@pytest.mark.parametrize("label", [False, True])
def test_a_classifier_that_saw_one_class_always_gives_it(label):
    features, _ = table(0)
    fitted = RandomForestClassifier(2).fit(features, np.full(len(features), label))
    assert set(Forest.from_sklearn(fitted).predict(features)) == {float(label)}


def test_a_forest_rebuilt_from_its_arrays_predicts_the_same():
    features, target = table(0)
    forest = Forest.from_sklearn(ExtraTreesRegressor(3, random_state=0).fit(features, target))
    rebuilt = Forest.from_arrays(forest.to_arrays("depth"), "depth")
    np.testing.assert_array_equal(rebuilt.predict(features), forest.predict(features))


@pytest.mark.parametrize("child", [0, 10**6])
def test_a_child_that_loops_or_leaves_its_tree_is_refused(child):
    arrays = Forest.from_sklearn(ExtraTreesRegressor(2, random_state=0).fit(*table(0))).to_arrays("depth")
    arrays["depth.nodes"][1, 0] = child
    with pytest.raises(ValueError, match="damaged"):
        Forest.from_arrays(arrays, "depth")
