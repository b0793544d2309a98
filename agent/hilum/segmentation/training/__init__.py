"""The recipe behind the shipped weights: pack, train, evaluate."""
