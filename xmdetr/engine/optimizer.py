"""One update: gradients over all micro-batches and ranks, then each weight's rule."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn

from mdetr.weights import Weights
from xmdetr.engine.hardware import cpu_has_bf16
from xmdetr.engine.ranks import Ranks
from xmdetr.engine.stream import Batch, Objective
from xmdetr.engine.widened import WidenedProducts

ADAMW = partial(torch.optim.AdamW, fused=True)
Rule = tuple[Callable[..., torch.optim.Optimizer], float]  # an optimizer and its learning rate


@dataclass(frozen=True)
class Outcome:
    num_samples: int
    values: dict[str, float]  # loss, loss_<term> and grad_norm, the same on every rank


class Optimizer:
    """All gradients live in one buffer, which the ranks add up once an update.

    DistributedDataParallel would need each rank to run the same passes over the same weights.
    Here a rank may have fewer micro-batches than another, or none.
    """

    def __init__(
        self,
        parameters: Mapping[str, nn.Parameter],
        rules: Mapping[str, Rule],
        weight_decay: float,
        clip_max_norm: float,
        ranks: Ranks,
    ) -> None:
        self.parameters, self._clip_max_norm, self._ranks = parameters, clip_max_norm, ranks
        sizes = [parameter.numel() for parameter in parameters.values()]
        self.gradients = torch.zeros(sum(sizes), device=ranks.hardware.device)
        for parameter, part in zip(parameters.values(), self.gradients.split(sizes), strict=True):
            parameter.grad = part.as_strided(parameter.shape, parameter.stride())
        groups = defaultdict(list)
        for name, parameter in parameters.items():
            groups[rules[name]].append(parameter)
        self._rules: list[tuple[torch.optim.Optimizer, float]] = [
            (rule(group, weight_decay=weight_decay), rate) for (rule, rate), group in groups.items()
        ]
        self._states = {
            p: rule.state[p] for rule, _ in self._rules for p in rule.param_groups[0]["params"]
        }

    def compute_gradients(self, objective: Objective, batches: Sequence[Batch]) -> Outcome:
        """Each term is divided by its count over the whole update, however that was split up."""
        names, ranks = list(objective.weights), self._ranks
        local = [sum(batch.counts.get(name, 0) for batch in batches) for name in names]
        local.append(sum(batch.num_samples for batch in batches))
        *counts, num_samples = ranks.sum_(torch.tensor(local)).tolist()
        self.gradients.zero_()
        means = self.gradients.new_zeros(len(names))
        for batch in batches:
            with ranks.hardware.autocast():
                sums = objective(batch)
            terms = {
                name: value / max(1, counts[names.index(name)]) for name, value in sums.items()
            }
            torch.stack([objective.weights[name] * terms[name] for name in terms]).sum().backward()
            means += torch.stack([terms.get(name, means.new_zeros(())).detach() for name in names])
        norm = ranks.sum_(self.gradients).norm()
        if self._clip_max_norm:
            self.gradients *= (self._clip_max_norm / (norm + 1e-6)).clamp(max=1)
        *losses, grad_norm = torch.cat([ranks.sum_(means), norm[None]]).tolist()
        present = {n: x for n, x, count in zip(names, losses, counts, strict=True) if count or x}
        total = sum(objective.weights[name] * loss for name, loss in present.items())
        named = {f"loss_{name}": loss for name, loss in present.items()}
        return Outcome(num_samples, {"loss": total, **named, "grad_norm": grad_norm})

    def step(self, rate_factor: float) -> None:
        # Some rules multiply in bf16, whatever the hardware.
        with WidenedProducts() if self.gradients.is_cpu and not cpu_has_bf16() else nullcontext():
            for rule, rate in self._rules:
                rule.param_groups[0]["lr"] = rate * rate_factor
                rule.step()

    def state_dict(self) -> Weights:
        state = {f"weights/{name}": value.detach() for name, value in self.parameters.items()}
        for name, parameter in self.parameters.items():
            state |= {f"{kind}/{name}": value for kind, value in self._states[parameter].items()}
        return state

    def fits(self, state: Weights) -> bool:
        stored = {key: value.shape for key, value in state.items() if key.startswith("weights/")}
        return stored == {f"weights/{name}": p.shape for name, p in self.parameters.items()}

    @torch.no_grad()
    def load_state_dict(self, state: Weights) -> None:
        for key, value in state.items():
            kind, _, name = key.partition("/")
            parameter = self.parameters[name]
            if kind == "weights":
                parameter.copy_(value)
            elif kind == "step":
                self._states[parameter][kind] = value.to(parameter.device, copy=True)
            elif kind != "best":
                self._states[parameter][kind] = torch.empty_like(parameter).copy_(value)
