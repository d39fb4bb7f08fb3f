"""Recording `torch.compile`: Dynamo's graphs, autograd, and Inductor's passes, schedule and code."""
