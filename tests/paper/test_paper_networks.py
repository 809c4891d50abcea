from copy import deepcopy

import numpy as np
import pytest
import torch

from dagan_core.neural.runtime import normal, seeded
from dagan_core.paper.adversarial import CLIP, Rows, Translator, WganTrainer
from dagan_core.paper.networks import ColumnLstm, Hyperparameters
from dagan_core.paper.vectors import Vectoriser

NAN = np.nan
CATEGORICAL = np.array([False, True, False, False])
SOURCE = np.array([[1, 0, 10, NAN], [NAN, 2, 20, NAN], [3, NAN, 30, NAN], [900, 1, 40, NAN]])
TARGET = np.array([[2, 1, NAN, NAN], [3, 0, 20, NAN]])
VECTORISER = Vectoriser.fit(np.vstack([SOURCE, TARGET]), CATEGORICAL)


def trainer(design):
    rng = seeded(0)
    translator = Translator(VECTORISER, np.isnan(SOURCE).any(0), design, rng)
    return WganTrainer(translator, *(Rows.of(values, VECTORISER, "cpu") for values in (SOURCE, TARGET)), rng)


def test_vectors_decode_to_the_values_and_a_gap_is_zeros():
    vectors, missing = VECTORISER.encode(SOURCE), np.isnan(SOURCE)
    assert (VECTORISER.decode(vectors)[~missing] == SOURCE[~missing]).all()
    assert (vectors[missing[:, VECTORISER.owner]] == 0).all()
    assert np.abs(vectors).max() <= 1


def test_the_recurrence_is_torchs_lstm_fed_with_its_own_features():
    lstm, condition = ColumnLstm(5, [1, 3], 4, seeded(0)), normal((6, 5), seeded(1))
    cell = torch.nn.LSTMCell(9, 4)
    in_torchs_order = torch.arange(16).view(4, 4)[[0, 1, 3, 2]].flatten()
    weights = {
        "weight_ih": torch.cat([lstm.from_condition.weight, lstm.from_state.weight[:, :4]], 1),
        "weight_hh": lstm.from_state.weight[:, 4:],
        "bias_ih": lstm.from_condition.bias,
        "bias_hh": lstm.from_state.bias,
    }
    cell.load_state_dict({name: rows[in_torchs_order] for name, rows in weights.items()})
    hidden, feature = normal((6, 8), seeded(2)).chunk(2, 1)
    state = hidden, torch.zeros(6, 4)
    for output, layer in zip(lstm(condition, seeded(2)), lstm.outputs, strict=True):
        state = cell(torch.cat([condition, feature], 1), state)
        feature = lstm.feature(state[0]).tanh()
        torch.testing.assert_close(output, layer(feature))


@pytest.mark.parametrize("kind", ["lstm", "mlp"])
def test_the_data_generator_fills_gaps_and_nothing_else(kind):
    wgan = trainer(Hyperparameters(data_generator=kind))
    completed = wgan.translator.data(*wgan.source, wgan.rng)
    observed = wgan.source.observed[:, VECTORISER.owner] > 0
    assert torch.equal(completed[observed], wgan.source.vectors[observed])
    assert sorted(completed[2, VECTORISER.owner == 1].tolist()) == [0, 0, 1]
    assert completed[1, 0] != 0


@pytest.mark.parametrize("kind", ["lstm", "mlp"])
def test_a_step_moves_every_layer_of_both_generators_and_clips_the_critics(kind):
    wgan = trainer(Hyperparameters(data_generator=kind, critic_steps=2))
    before = deepcopy(wgan.translator.state_dict())
    wgan.step()
    assert [name for name, after in wgan.translator.state_dict().items() if torch.equal(after, before[name])] == []
    assert max(weights.abs().max().item() for weights in wgan.critic_weights) == pytest.approx(CLIP)
