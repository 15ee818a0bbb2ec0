import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.errors import InputError, ModelError
from vcb_coffea.tagging.cards import Model, ModelCard
from vcb_coffea.tagging.inference import predict
from vcb_coffea.tagging.inputs import Particles
from vcb_coffea.training import losses, tracks
from vcb_coffea.training.batches import Examples, as_tensors, batches_of
from vcb_coffea.training.loop import Trainer, train_classifier
from vcb_coffea.training.networks import build_network
from vcb_coffea.training.random_jets import random_jets
from vcb_coffea.training.settings import Adversary, DeepSet, Optimisation

TINY = DeepSet(phi_dims=(16,), rho_dims=(16,))


def sets_of_two(features, targets, weights=None, log_ratios=None):
    rows = np.repeat(features, 2, axis=0).astype(np.float32)
    offsets = np.arange(0, len(rows) + 1, 2)
    particles = Particles(rows, np.ones((len(rows), 4), np.float32), offsets)
    weights = np.ones(len(targets), np.float32) if weights is None else weights
    return Examples(particles, np.asarray(targets, dtype=np.int64), weights, log_ratios)


def stream_of(examples, batch_size=64):
    return lambda rng: batches_of(examples, batch_size, rng)


def scores(onnx, examples):
    inputs = {"features": examples.particles.features.shape[1]}
    card = ModelCard(name="test", kind="event", classes=("no", "yes"), inputs=inputs)
    return predict(Model(card, onnx), examples.particles)[:, 1]


@pytest.mark.parametrize("optimiser", ["adamw", "ranger", "muon"])
def test_each_optimiser_learns(optimiser):
    features = np.random.default_rng(0).normal(size=(1000, 3))
    examples = sets_of_two(features, features[:, 0] > features[:, 1])
    settings = Optimisation(optimiser=optimiser, learning_rate=0.05, batch_size=50, epochs=6)
    onnx, history = train_classifier(TINY, 2, examples, settings)
    assert history[-1].loss < history[0].loss
    assert np.mean((scores(onnx, examples) > 0.5) == examples.targets) > 0.93


def test_weights_set_the_class_priors_whatever_their_scale():
    targets = np.arange(1000) % 2
    examples = sets_of_two(np.zeros((1000, 1)), targets, 1e-9 * (1 + 3 * targets))
    onnx, _ = train_classifier(TINY, 2, examples, Optimisation(learning_rate=0.03, epochs=40))
    assert scores(onnx, examples)[0] == pytest.approx(0.8, abs=0.02)


def test_negative_weights_and_diverging_losses_are_errors():
    with pytest.raises(InputError, match="not negative"):
        train_classifier(
            TINY, 2, sets_of_two([[0], [1]], [0, 1], np.array([2, -1])), Optimisation()
        )
    with pytest.raises(ModelError, match="not finite"):
        train_classifier(TINY, 2, sets_of_two([[0], [np.nan]], [0, 1]), Optimisation())


def test_the_best_epoch_on_validation_is_kept():
    features = np.random.default_rng(0).normal(size=(500, 1))
    examples = sets_of_two(features, features[:, 0] > 0)
    opposite = sets_of_two(features, features[:, 0] < 0)
    settings = Optimisation(learning_rate=0.02, batch_size=50, epochs=4)
    onnx, history = train_classifier(TINY, 2, examples, settings, opposite)
    yes = scores(onnx, opposite)
    loss = -np.log(np.where(opposite.targets, yes, 1 - yes)).mean()
    assert loss == pytest.approx(history[0].validation_loss, abs=1e-4)
    assert loss < history[-1].validation_loss


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_a_resumed_training_repeats_an_unbroken_one(tmp_path, optimiser):
    features = np.random.default_rng(0).normal(size=(300, 2))
    stream = stream_of(sets_of_two(features, features[:, 0] > 0))
    settings = Optimisation(optimiser=optimiser, epochs=3)
    whole, broken, resumed = (Trainer(build_network(TINY, 2, 2), settings) for _ in range(3))
    whole.fit(stream, 300)

    def interrupt(epoch):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        broken.fit(stream, 300, checkpoint=tmp_path / "state.pt", report=interrupt)
    reported = []
    resumed.fit(stream, 300, checkpoint=tmp_path / "state.pt", report=reported.append)
    assert [epoch.number for epoch in reported] == [2, 3]
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict())


def test_the_regression_finds_the_centre_and_the_quantiles():
    rng = np.random.default_rng(0)
    log_ratios = rng.normal(0.2, 0.1, 4000).astype(np.float32)
    log_ratios[::4] = np.nan
    examples = sets_of_two(np.zeros((4000, 1)), np.arange(4000) % 2, log_ratios=log_ratios)
    settings = Optimisation(learning_rate=0.01, epochs=6, decay_fraction=1)
    trainer = Trainer(build_network(TINY, 1, 5), settings, regression_weight=1)
    trainer.fit(stream_of(examples, 200), 4000)
    found = trainer.network.cpu()(*as_tensors(examples.particles.take([0])))[0, 2:]
    assert found.tolist() == pytest.approx([0.2, 0.1, 0.3], abs=0.015)


def test_the_attack_raises_the_loss_by_moving_tracks_within_epsilon():
    network = build_network(DeepSet(track_significance=True), 17, 2).eval()
    features, vectors, mask = as_tensors(random_jets(50, None, np.random.default_rng(0)))

    def loss(x):
        return -network(x, vectors, mask).log_softmax(1)[:, 0]

    features.requires_grad_()
    loss(features).sum().backward()
    shifted = losses.attack(features, features.grad, mask, 0.05)
    features = features.detach()
    is_track = features[:, tracks.CHARGE] != 0
    values, errors = [tracks.D0, tracks.DZ], [tracks.D0_ERROR, tracks.DZ_ERROR]
    others = [column for column in range(17) if column not in values]
    assert torch.equal(shifted[:, others], features[:, others])
    moved = (shifted[:, values].atanh() - features[:, values].atanh()).transpose(1, 2)
    assert (moved[~is_track] == 0).all()
    pulls = moved[is_track] / features[:, errors].transpose(1, 2)[is_track]
    assert float(pulls.square().mean().sqrt()) == pytest.approx(0.05, rel=0.02)
    assert (loss(shifted) > loss(features))[is_track.any(1)].float().mean() > 0.95


def test_adversarial_training_steadies_the_scores():
    jets = random_jets(600, None, np.random.default_rng(0), longest=4)
    targets = (np.add.reduceat(jets.features[:, tracks.D0], jets.offsets[:-1]) > 0).astype(np.int64)
    stream = stream_of(Examples(jets, targets, np.ones(600, np.float32)))

    def sensitivity(adversary):
        settings = Optimisation(learning_rate=0.03, epochs=12)
        trainer = Trainer(build_network(TINY, 17, 2), settings, adversary)
        trainer.fit(stream, 600)
        features, vectors, mask = as_tensors(jets)
        trainer.network.cpu()(features.requires_grad_(), vectors, mask).diff().sum().backward()
        return float(features.grad[:, tracks.D0].abs().mean())

    assert sensitivity(Adversary(epsilon=2, weight=5)) < 0.7 * sensitivity(None)


@given(size=st.integers(0, 300), batch_size=st.integers(2, 64))
def test_a_pass_holds_every_example_once(size, batch_size):
    rng = np.random.default_rng(size)
    jets = random_jets(300, None, rng, longest=5).take(slice(size))
    examples = Examples(jets, np.arange(size), np.ones(size, np.float32))
    batches = list(batches_of(examples, batch_size, rng))
    assert sorted(target for batch in batches for target in batch.targets) == list(range(size))
    for batch in batches:
        assert len(batch) <= batch_size
        np.testing.assert_array_equal(batch.particles.lengths, jets.lengths[batch.targets])
