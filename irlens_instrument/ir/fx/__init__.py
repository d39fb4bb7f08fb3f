"""PyTorch's FX graphs, from Dynamo's output to what Inductor lowers."""
