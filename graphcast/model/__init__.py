"""The network, its channels and forcings, checkpoints and rollouts."""
