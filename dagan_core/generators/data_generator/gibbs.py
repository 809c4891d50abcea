"""A Markov chain over the gaps of a table: the engine of the data generator's warm start, and of completion."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dagan_core.generators.data_generator.mixture import Mixture
from dagan_core.generators.encoding.blocks import Layout
from dagan_core.generators.encoding.levels import MISSING
from dagan_core.generators.mnar import MOST_SEGMENTS
from dagan_core.neural.runtime import choose, normal, uniform
from dagan_core.task import UNLABELLED

# Tuned on the shift benchmark.
OVERSHOOT = 0.7  # over-relaxation (Adler, 1981): correlated gaps mix faster when a draw crosses its mean
SMALLEST_VARIANCE, TILT_STEP = 0.002, 0.2
POOLED_SMOOTHING, TABLE_SMOOTHING, CLASS_SMOOTHING = 2, 4, 30  # rows borrowed from a broader estimate


class Chain:
    """Keeps, for each row, a component and a value for every continuous gap. Discrete gaps are summed out."""

    def __init__(
        self,
        layout: Layout,
        cells: Tensor,
        domains: Tensor,
        labels: Tensor,
        random: torch.Generator,
        start: Tensor | None = None,
    ) -> None:
        """`cells` is (rows, width), and `start` a completion of it. `domains` is 1 for the target's rows."""
        self.layout, self.cells, self.domains, self.labels, self.random = layout, cells, domains, labels, random
        self.gaps = [(column == MISSING).nonzero()[:, 0] for column in cells.T]
        self.first_slots = [domains[rows] * MOST_SEGMENTS for rows in self.gaps]
        self.components = labels.clamp(min=0)
        self.loss = 0.0  # nats a row under its likeliest component, in the last sweep, up to a constant
        start = layout.guess(cells, domains, random) if start is None else start
        # For each block, (rows, columns + 1): the row's place on each line, then a constant 1.
        self.points = [F.pad(layout.positions[block, start[:, block]], (0, 1), value=1.0) for block in layout.blocks]
        self.pairs = [torch.triu_indices(n + 1, n + 1, device=cells.device) for n in map(len, layout.blocks)]
        self.products = [cells.new_empty(pairs.shape[1], len(cells), dtype=torch.float32) for pairs in self.pairs]
        self._multiply()
        # A discrete gap has a slot of its own for each domain, after the slots of the levels.
        levels, discrete = cells[:, layout.discrete], len(layout.sizes)
        gap_slots = len(layout.slot_owner) + domains[:, None] * discrete + torch.arange(discrete, device=cells.device)
        self.slots = torch.where(levels == MISSING, gap_slots, layout.starts + levels)

    def sweep(self, mixture: Mixture) -> Tensor:
        """Redraw every row's component, then its continuous gaps. Returns (rows, components) weights."""
        precisions = [torch.linalg.inv(covariances.double()) for covariances in mixture.covariances]
        forms = [_quadratic_form(*pair) for pair in zip(mixture.means, precisions, strict=True)]
        allowed = torch.arange(UNLABELLED, int(mixture.classes.max()) + 1, device=self.cells.device)[:, None]
        prior = torch.where((allowed == mixture.classes) | (allowed == UNLABELLED), mixture.weights.log(), -1e9)
        scores = prior.index_select(0, self.labels + 1)
        if self.layout.sizes:
            gaps = self._by_column(self._tilted(mixture)).permute(0, 2, 1).flatten(0, 1)
            scores += F.embedding_bag(self.slots, torch.cat([mixture.table.T, gaps]).log(), mode="sum")
        for form, (i, j), products in zip(forms, self.pairs, self.products, strict=True):
            scores.addmm_(products.T, (form[:, i, j] * torch.where(i == j, -0.5, -1.0)).T)
        best = scores.amax(1, keepdim=True)
        weights, self.loss = scores.sub_(best).clamp_(min=-60).exp_(), -best.mean().item()
        self.components = choose(weights, self.random)
        for block, points, form in zip(self.layout.blocks, self.points, forms, strict=True):
            for place, column in enumerate(block.tolist()):
                if len(self.gaps[column]):
                    self._redraw(points, place, column, form[:, place], mixture.tilts[:, column])
        self._multiply()
        return weights

    def estimate(self, mixture: Mixture, smoothing: float) -> Mixture:
        """The mixture that fits the chain's state. `smoothing` scales how much components borrow from one another."""
        size = len(mixture.classes)
        rows = self.components.bincount(minlength=size).float()
        labelled = self.components[self.labels != UNLABELLED].bincount(minlength=size).float()
        gaussians = [self._estimate_gaussians(number, rows, smoothing) for number in range(len(self.points))]
        table, filled = self._estimate_table(mixture, smoothing)
        return Mixture(
            mixture.classes,
            (rows + 1) / (rows + 1).sum(),
            labelled,
            self._estimate_tilts(mixture.tilts, filled),
            table,
            [means for means, _ in gaussians],
            [covariances for _, covariances in gaussians],
        )

    def completed(self, mixture: Mixture) -> Tensor:
        """(rows, width) the cells, with a draw in every gap."""
        layout, cells = self.layout, self.cells.clone()
        for block, points in zip(layout.blocks, self.points, strict=True):
            for place, column in enumerate(block.tolist()):
                cells[self.gaps[column], column] = layout.nearest(column, points[self.gaps[column], place])
        for column, table in zip(layout.discrete.tolist(), self._tilted(mixture).split(layout.sizes, 2), strict=True):
            rows = self.gaps[column]
            cells[rows, column] = choose(table[self.domains[rows], self.components[rows]], self.random)
        return cells

    def _multiply(self) -> None:
        """Refresh the (pairs, rows) products of each block's columns, in which a Gaussian's log-density is linear."""
        for points, products in zip(self.points, self.products, strict=True):
            lines = points.T.contiguous()
            for first, part in enumerate(products.split(list(range(len(lines), 0, -1)))):
                torch.mul(lines[first], lines[first:], out=part)

    def _redraw(self, points: Tensor, place: int, column: int, form: Tensor, tilts: Tensor) -> None:
        """Propose a column's gaps from the rest of their rows, and accept by the selection model (Metropolis)."""
        rows = self.gaps[column]
        current, slopes = points.index_select(0, rows), form.index_select(0, self.components.index_select(0, rows))
        old, precision = current[:, place].contiguous(), slopes[:, place].contiguous()
        offset = torch.linalg.vecdot(current, slopes) / precision
        noise = normal(old.shape, self.random) * ((1 - OVERSHOOT**2) / precision).sqrt()
        new = old - (1 + OVERSHOOT) * offset + noise
        if self.layout.selective[column]:
            before, after = (tilts.take(self._segment_slots(column, line)) for line in (old, new))
            new = torch.where(uniform(old.shape, self.random) < (after - before).exp(), new, old)
        points[:, place].index_copy_(0, rows, new)

    def _segment_slots(self, column: int, line: Tensor) -> Tensor:
        """For each gap of a continuous column, its place in a flat (2, segments) table."""
        slots = self.first_slots[column]
        for cut in self.layout.cuts[column]:  # a few comparisons beat a binary search
            slots = slots + (line > cut)
        return slots

    def _tilted(self, mixture: Mixture) -> Tensor:
        """(2, components, slots) the odds of each discrete level behind a gap of each domain."""
        columns = self.layout.slot_column
        tilts = mixture.tilts[:, columns, self.layout.segments[columns, self.layout.slot_level]]
        return mixture.table * tilts.exp()[:, None]

    def _by_column(self, slots: Tensor) -> Tensor:
        """Sum the last dimension, of slots, within each discrete column."""
        return slots.new_zeros(*slots.shape[:-1], len(self.layout.sizes)).index_add_(-1, self.layout.slot_owner, slots)

    def _estimate_gaussians(self, number: int, rows: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
        (i, j), products, block = self.pairs[number], self.products[number], self.layout.blocks[number]
        sums = products.new_zeros(len(products), len(rows))
        sums = sums.scatter_add_(1, self.components.expand_as(products), products).T.double()
        moments = sums.new_empty(len(rows), len(block) + 1, len(block) + 1)
        moments[:, i, j] = moments[:, j, i] = sums
        means = moments[:, -1, :-1] / rows.clamp(min=1)[:, None]
        scatter = moments[:, :-1, :-1] - rows[:, None, None] * means[:, :, None] * means[:, None]
        pooled = (scatter.sum(0) + POOLED_SMOOTHING * torch.eye(len(block), device=rows.device)) / rows.sum()
        borrowed = smoothing * len(block)
        covariances = (scatter + borrowed * pooled) / (rows + borrowed)[:, None, None]
        return means.float(), (covariances + (self.layout.grain[block] + SMALLEST_VARIANCE).diag()).float()

    def _estimate_table(self, mixture: Mixture, smoothing: float) -> tuple[Tensor, Tensor]:
        """The (components, slots) table, and the (2, slots) levels expected behind each domain's gaps."""
        layout, (size, slots), discrete = self.layout, mixture.table.shape, len(self.layout.sizes)
        counts = (self.components[:, None] * (slots + 2 * discrete) + self.slots).flatten()
        counts = counts.bincount(minlength=size * (slots + 2 * discrete)).view(size, -1).float()
        tilted = self._tilted(mixture)
        gaps = counts[:, slots:].reshape(size, 2, discrete).transpose(0, 1)
        filled = tilted * (gaps / self._by_column(tilted))[..., layout.slot_owner]
        counts = counts[:, :slots] + filled.sum(0)
        by_class = counts.new_zeros(int(mixture.classes.max()) + 1, slots).index_add_(0, mixture.classes, counts)
        by_class += CLASS_SMOOTHING * layout.shares[layout.slot_column, layout.slot_level]
        class_shares = by_class / self._by_column(by_class)[:, layout.slot_owner]
        counts += TABLE_SMOOTHING * smoothing * class_shares[mixture.classes]
        return counts / self._by_column(counts)[:, layout.slot_owner], filled.sum(1)

    def _estimate_tilts(self, tilts: Tensor, filled: Tensor) -> Tensor:
        """One step of proportional fitting, towards gaps that divide among segments as the selection model found."""
        layout, found = self.layout, torch.zeros_like(tilts)
        slots = layout.slot_column * tilts.shape[2] + layout.segments[layout.slot_column, layout.slot_level]
        found.view(2, -1).index_add_(1, slots, filled)
        for block, points in zip(layout.blocks, self.points, strict=True):
            for place, column in enumerate(block.tolist()):
                if layout.selective[column]:
                    slots = self._segment_slots(column, points[:, place].index_select(0, self.gaps[column]))
                    found[:, column] = slots.bincount(minlength=found[:, column].numel()).view(2, -1)
        return layout.adjust_tilts(tilts, found, TILT_STEP)


def _quadratic_form(means: Tensor, precisions: Tensor) -> Tensor:
    """(components, columns + 1, columns + 1) A, such that a Gaussian's log-density at x is -[x 1] A [x 1]' / 2."""
    pull = -precisions @ means.double()[..., None]
    constant = -means.double()[:, None] @ pull - precisions.logdet()[:, None, None]
    return torch.cat([torch.cat([precisions, pull], 2), torch.cat([pull.mT, constant], 2)], 1).float()
