"""Record a training step under `torch.compile`, with a graph break in it. Usage: torch_training_step.py [DIR]"""

import sys

import torch

import irlens


@torch.compile
def loss(weights, batch):
    hidden = torch.tanh(batch @ weights)
    if hidden.abs().max() > 0.99:
        hidden = hidden / 2
    return (hidden @ hidden.T).softmax(-1).square().mean()


with irlens.trace(*sys.argv[1:]) as recording:
    loss(torch.randn(64, 64, requires_grad=True), torch.randn(512, 64)).backward()

print(recording.summary())
print(recording.memory(module=2))
