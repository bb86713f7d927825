"""The networks, which map normalised inputs on the grid to outputs on the grid."""
