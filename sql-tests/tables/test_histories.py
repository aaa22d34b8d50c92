from conftest import VEER
from histories import search


def test_random_histories_agree_with_their_model():
    faults, counts = search(VEER, range(24))
    assert faults == []
    assert counts["versions"] > 80, counts
