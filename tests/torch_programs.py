"""Small programs for `torch.compile`, and what PyTorch itself says of them."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution, self.norm, self.mix = nn.Conv2d(3, 8, 3), nn.LayerNorm(36), nn.Linear(36, 16)

    def forward(self, x):
        features = self.convolution(x).relu().flatten(2)
        mixed = self.mix(self.norm(features))
        scores = mixed @ mixed.mT
        return scores.softmax(-1).square().mean()


def saved_bytes(compiled, *inputs):
    """Runs two steps. Gives the size of each storage that autograd holds between the passes, the smallest first."""
    compiled(*inputs).backward()
    storages = {}

    def pack(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        loss = compiled(*inputs)
    loss.backward()
    return sorted(storages.values())
