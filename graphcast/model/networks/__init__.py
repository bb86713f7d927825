"""The networks, which map normalised inputs on the grid to outputs on the grid.

- `plain_graphcast` is GraphCast written to be read. Start there.
- `interface` is all that the rest of the library knows of a network.
- `blocks` and `wiring` are parts for any network: MLPs, messages and the grid-mesh links.
- `graphcast_architecture` states GraphCast's sizes, graph, weights and cost, and `graphcast` is its
  fast forward pass.
- `official` has the sizes of DeepMind's models, and `summary` tabulates any network's blocks.
"""
