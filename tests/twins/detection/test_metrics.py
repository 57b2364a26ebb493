import numpy as np
import pytest
from sklearn import metrics

from twins.detection.metrics import Scores, confusion_matrix


@pytest.mark.parametrize("seed", range(4))
def test_scores_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    actual = random.choice([0, 1, 2, 4], 200, p=[0.7, 0.1, 0.1, 0.1])
    predicted = np.where(random.random(200) < 0.6, actual, random.integers(6, size=200))
    predicted[predicted == seed] = 5  # a class that is never named
    confusion = confusion_matrix(actual, predicted, 6)
    assert np.array_equal(confusion, metrics.confusion_matrix(actual, predicted, labels=range(6)))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        actual, predicted, labels=[0, 1, 2, 4], average="macro", zero_division=0
    )
    expected = (metrics.accuracy_score(actual, predicted), recall, precision, f1)
    assert tuple(vars(Scores.of(confusion)).values()) == pytest.approx(expected)
