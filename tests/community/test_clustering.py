import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score, silhouette_score

from hpcdiff import HpcdiffError
from hpcdiff.community import clustering, nearest
from hpcdiff.community.agreement import agreement
from hpcdiff.community.clustering import centred_directions, cluster
from hpcdiff.community.kmeans import Partition
from hpcdiff.community.refinement import Responses


def blobs(sizes, dim=32, noise=0.7, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    vectors = rng.normal(size=(len(sizes), dim))[truth] + noise * rng.normal(size=(len(truth), dim))
    return vectors.astype(np.float32), truth


@pytest.mark.parametrize("sizes", [[8] * 3, [300] * 2, [25] * 60, [200, 100, 50, 30, 20]])
def test_planted_clusters_are_found_with_and_without_k(sizes):
    vectors, truth = blobs(sizes)
    for k in None, len(sizes):
        labels, _ = cluster(vectors, k)
        assert labels.max() + 1 == len(sizes)
        assert adjusted_rand_score(truth, labels) > 0.98


def test_small_clusters_survive_beside_a_dominant_one():
    vectors, truth = blobs([900, 300, 100, 30, 30, 20])
    means = np.array([vectors[truth == each].mean(axis=0) for each in range(6)])
    nearest_mean = np.linalg.norm(vectors[:, None] - means, axis=2).argmin(axis=1)  # One strays.
    assert adjusted_rand_score(nearest_mean, cluster(vectors, 6)[0]) == 1
    assert adjusted_rand_score(truth, cluster(vectors)[0]) > 0.98  # It may pool the smallest.


@pytest.mark.parametrize("vectors", [blobs([1500])[0], np.zeros((40, 3)), np.ones((40, 3))])
def test_no_structure_is_one_community(vectors):
    assert not cluster(vectors.astype(np.float32))[0].any()


@given(st.integers(1, 40), st.integers(1, 5), st.data())
def test_exactly_k_clusters_from_the_largest_down(count, dim, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    vectors = rng.integers(-1, 2, (count, dim)).astype(np.float32)  # with repeats and zeros
    responses = csr_array(rng.random((count, 6)) < 0.4)
    k = data.draw(st.none() | st.integers(1, count))
    labels, silhouette = cluster(vectors, k, threads=1, responses=responses)
    sizes = np.bincount(labels)
    assert sizes.min() > 0 and k in (None, len(sizes))
    assert (np.diff(sizes) <= 0).all()
    assert -1.01 <= silhouette <= 1.01


def test_silhouette_equals_scikit_learns():
    vectors, _ = blobs([60, 40, 30], noise=1.5)
    labels, silhouette = cluster(vectors, 4)
    expected = silhouette_score(centred_directions(vectors), labels, metric="cosine")
    assert silhouette == pytest.approx(expected, abs=1e-4)


def test_approximate_search_finds_the_clusters_on_any_number_of_threads(monkeypatch):
    for name, value in ("_EXACT_PAIRS", 0), ("_PIVOTS", 16), ("_SHORTLIST", 48):
        monkeypatch.setattr(nearest, name, value)
    monkeypatch.setattr("hpcdiff.parallel.threads.allowed_cores", lambda: range(3))
    vectors, truth = blobs([20] * 200, noise=0.5)
    alone, together = (cluster(vectors, threads=threads)[0] for threads in (1, 3))
    assert np.array_equal(alone, together)
    assert adjusted_rand_score(truth, alone) > 0.97


@pytest.mark.parametrize(("clusters", "k"), [(3, None), (3, 3), (80, None)])
def test_a_sample_stands_in_only_when_it_can(monkeypatch, clusters, k):
    monkeypatch.setattr(clustering, "_FIRST_SAMPLE", 300)
    vectors, truth = blobs([2400 // clusters] * clusters, noise=0.5)
    assert adjusted_rand_score(truth, cluster(vectors, k)[0]) > 0.99


def test_a_point_does_not_hold_itself_in_a_cluster():
    points = np.eye(9, dtype=np.float32)[[0, 0, 1, 1, 1, 2]]
    points[5] = nearest.directions(points[[5]] + 0.3 * points[[2]])
    with nearest.searching(1, np.random.default_rng(0)) as search:
        moved = Partition(points, np.array([0, 0, 1, 1, 1, 0])).moved(search)
    assert moved.labels.tolist() == [0, 0, 1, 1, 1, 1]


def test_rivals_equal_the_plain_definition():
    rng = np.random.default_rng(1)
    responded, labels = rng.random((50, 30)) < 0.2, rng.integers(0, 4, 50)
    rival, advantage = Responses(csr_array(responded)).rivals(labels)
    for node, row in enumerate(responded):
        scores = np.zeros(4)
        for community in range(4):
            counts = responded[(labels == community) & (np.arange(50) != node)].sum(axis=0)
            expected = counts.sum() * responded.sum(axis=0) / responded.sum()
            scores[community] = np.log1p(counts[row] / (0.5 * expected[row])).sum()
        best = np.delete(scores, labels[node]).max()
        assert scores[rival[node]] == pytest.approx(best, abs=1e-4)
        assert advantage[node] == pytest.approx(best - scores[labels[node]], abs=1e-4)


@given(st.integers(3, 3000), st.integers(1, 30), st.integers(2, 30), st.floats(0, 1))
def test_agreement_equals_scikit_learns(count, first_k, second_k, copied):
    rng = np.random.default_rng(count)
    first = rng.integers(0, first_k, count) ** 2 // first_k
    second = np.where(rng.random(count) < copied, first, rng.integers(0, second_k, count))
    scores = agreement(first, second)
    assert scores["ars"] == pytest.approx(adjusted_rand_score(first, second), abs=1e-9)
    assert scores["ami"] == pytest.approx(adjusted_mutual_info_score(first, second), abs=1e-7)


@pytest.mark.parametrize("k", [0, 11, 2.5])
def test_impossible_k_is_refused(k):
    with pytest.raises(HpcdiffError, match="k must be"):
        cluster(blobs([10])[0], k)


def test_activity_makes_no_cluster_and_erases_none():
    rng, truth = np.random.default_rng(0), np.arange(600) % 3
    vectors = (np.eye(16)[truth] + rng.normal(0, 0.1, (600, 16))).astype(np.float32)
    events = np.rint(rng.lognormal(3 + 2 * (truth == 0), 0.3))
    assert adjusted_rand_score(truth, cluster(vectors, events=events)[0]) == 1
    activity = rng.normal(size=600)
    vectors[:, -1] += activity
    found = [cluster(vectors, 3, events=each)[0] for each in (None, np.exp(5 + activity))]
    assert adjusted_rand_score(truth, found[1]) > 0.9 > adjusted_rand_score(truth, found[0])
