"""The networks, which map normalised inputs on the grid to outputs on the grid.

- `plain_graphcast` and `plain_weathernext2` are the two networks written to be read. Start there.
- `interface` is all that the rest of the library knows of a network.
- `blocks`, `wiring` and `forward_pass` serve both: MLPs, links, and the encoder and decoder.
- `graphcast` and `weathernext2` are their fast passes, and each one's `_architecture` states
  its sizes, graph, weights and cost. `weathernext2_names` and `_config` are its files' layout.
- `edge_term` computes GraphCast's encoder and decoder edges at a low rank, on large grids.
- `worked` runs a plain network around one place, and keeps every result for `Model.follow`.
- `official` has the sizes of DeepMind's models, and `summary` tabulates any network's blocks.
"""
