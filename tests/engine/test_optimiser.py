import torch

from dagan_core.neural.layers import linear
from dagan_core.neural.optimiser import Soap, one_cycle
from dagan_core.neural.runtime import choose, normal, seeded


def test_rotating_solves_an_ill_conditioned_problem_that_adam_does_not():
    def final_loss(rotate):
        random = seeded(0)
        inputs = normal((256, 1), random) + 0.02 * normal((256, 8), random)
        wanted, layer = inputs @ normal((8, 4), random), linear(8, 4, random)
        optimiser = Soap(layer.parameters(), rotate=rotate)
        for step in range(1, 201):
            loss = (layer(inputs) - wanted).square().mean()
            optimiser.step(loss, 0.1 * one_cycle(step / 200))
        return loss.item()

    assert final_loss(True) < final_loss(False) / 10


def test_choices_follow_their_weights_and_never_a_zero():
    drawn = choose(torch.tensor([0.0, 1.0, 0.0, 3.0, 0.0]).repeat(8000, 1), seeded(0))
    assert set(drawn.tolist()) == {1, 3}
    assert abs((drawn == 3).float().mean() - 0.75) < 0.02
