"""DINOv2's vision transformer, for inference. Importing `transformers` would take seconds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core.affine import affine

_PATCHES = "embeddings.patch_embeddings.projection"


@dataclass(frozen=True)
class Transformer:
    """`weights` have the names of the published checkpoints. The rest is from config.json."""

    weights: Mapping[str, Tensor]
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    layer_norm_eps: float = 1e-6
    qkv_bias: bool = True
    use_swiglu_ffn: bool = False

    @property
    def patch(self) -> int:
        return self.weights[f"{_PATCHES}.weight"].shape[-1]

    def __call__(self, image: Tensor) -> Tensor:
        """(patch row, patch column, width) for a normalised RGB image of whole patches."""
        patches = image.unfold(1, self.patch, self.patch).unfold(2, self.patch, self.patch)
        grid = patches.shape[1:3]
        x = self._linear(_PATCHES, patches.movedim(0, 2).reshape(grid.numel(), -1))
        x = torch.cat([self.weights["embeddings.cls_token"][0], x]) + self._positions(grid)
        for index in range(self.num_hidden_layers):
            layer = f"encoder.layer.{index}"
            attended = self._attention(f"{layer}.attention", self._norm(f"{layer}.norm1", x))
            x.addcmul_(attended, self.weights[f"{layer}.layer_scale1.lambda1"])
            fed = self._perceptron(f"{layer}.mlp", self._norm(f"{layer}.norm2", x))
            x.addcmul_(fed, self.weights[f"{layer}.layer_scale2.lambda1"])
        return self._norm("layernorm", x[1:]).view(*grid, -1)

    def _positions(self, grid: Sequence[int]) -> Tensor:
        learned = self.weights["embeddings.position_embeddings"][0]
        side = math.isqrt(len(learned) - 1)
        square = learned[1:].view(1, side, side, -1).permute(0, 3, 1, 2)
        return torch.cat([learned[:1], F.interpolate(square, grid, mode="bicubic")[0].flatten(1).T])

    def _attention(self, name: str, x: Tensor) -> Tensor:
        query, key, value = (
            self._linear(f"{name}.attention.{part}", x, self.qkv_bias)
            .view(1, len(x), self.num_attention_heads, -1)
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        heads = F.scaled_dot_product_attention(query, key, value)
        return self._linear(f"{name}.output.dense", heads.transpose(1, 2).reshape(x.shape))

    def _perceptron(self, name: str, x: Tensor) -> Tensor:
        if not self.use_swiglu_ffn:
            return self._linear(f"{name}.fc2", F.gelu(self._linear(f"{name}.fc1", x)))
        gate, value = self._linear(f"{name}.weights_in", x).chunk(2, 1)
        return self._linear(f"{name}.weights_out", F.silu(gate) * value)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return F.layer_norm(x, x.shape[1:], weight, bias, self.layer_norm_eps)

    def _linear(self, name: str, x: Tensor, biased: bool = True) -> Tensor:
        weight = self.weights[f"{name}.weight"].flatten(1)
        bias = self.weights[f"{name}.bias"] if biased else None
        return affine(x.T, weight, bias).T.contiguous()
